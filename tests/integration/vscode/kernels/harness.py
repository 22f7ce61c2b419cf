from pathlib import Path

import ipu_emu
import ipu_lang

program = ipu_lang.assemble(Path(__file__).with_name("count.asm").read_text())
print(f"it took {ipu_emu.run(program).cycles} cycles")
