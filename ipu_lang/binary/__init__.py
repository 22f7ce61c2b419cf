"""Machine code: its file formats, and the disassembler."""
