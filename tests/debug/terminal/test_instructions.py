"""The prompt follows one instruction of a bundle."""

from tests.debug.dap.test_instructions import SHADOW
from tests.debug.dap.test_optimized import PLAIN, STORE


def test_an_instruction_can_be_selected(debug, folder):
    (folder / "shadow.asm").write_text(SHADOW)
    session = debug("shadow.asm", "next", "row", "instruction", "instruction 1", "row")
    _, outer, listed, selected, inner = session.replies
    assert listed == "> 0  INC (shadow.asm, line 6)\n  1  LDR_CYCLIC_MULT_REG (load, line 3)"
    assert selected.startswith("At shadow.asm:3 in load (cycle 1, bundle 1)")
    assert (outer, inner) == ("row = 3", "row = 7")
    assert "the last is 1" in debug("shadow.asm", "instruction 2").last


def test_an_optimized_program_shows_its_passes(debug, folder):
    (folder / "plain.asm").write_text(PLAIN)
    session = debug("plain.asm -O --cr 2=5 --cr 3=64", f"b {STORE} if out == 3", "c", "p row")
    assert f"At plain.asm:{STORE} " in session.replies[1]
    assert "pass n-1" in session.replies[1]
    assert "`row` is optimized out" in session.last
