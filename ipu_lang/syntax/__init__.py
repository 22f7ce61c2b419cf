"""The parser of rendered assembly, and its syntax tree."""
