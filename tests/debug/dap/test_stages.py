"""Debugging a library kernel whose hook runs several programs."""

from tests.conftest import ROOT

KERNEL = ROOT / "examples/library/kernels/reduce/sum_of_squares"


def test_a_breakpoint_in_a_later_stage_is_reached(dap):
    program = str(KERNEL / "sum.asm")
    dap.launch(program=program, stopOnEntry=True)
    assert dap.frames()[0]["source"]["name"] == "square.asm"
    dap.break_at(program, 7)
    assert dap.move("continue")["reason"] == "breakpoint"
    assert (dap.frames()[0]["source"]["name"], dap.line()) == ("sum.asm", 7)


def test_a_breakpoint_is_verified_before_its_stage_is_loaded(dap):
    dap.launch(program=str(KERNEL / "square.asm"), stopOnEntry=True)
    (breakpoint,) = dap.break_at(KERNEL / "sum.asm", 6)
    assert (breakpoint["verified"], breakpoint["line"]) == (True, 7)
