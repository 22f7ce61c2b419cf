"""Sources that change during a run, or that are not those of the machine code."""

import pytest

import ipu_lang
from tests.debug.dap.client import Adapter

COUNT = "INC lr1 1;;\nINC lr1 2;;\nBKPT;;\n"


def test_an_edit_is_reported_once_and_a_restart_clears_it(dap, saved):
    dap.launch(program=(program := saved(COUNT)), stopOnEntry=True)
    assert dap.ask("ipu/sourceFiles") == {"paths": [program]}
    saved("\n" + COUNT)
    dap.move("stepIn")
    assert dap.wait("ipu/staleSource")["message"].startswith("kernel.asm has changed since")
    (breakpoint,) = dap.break_at(program, 3)
    assert not breakpoint["verified"]
    assert dap.output().count("has changed") == 1
    dap.launch(program=program)
    assert dap.wait("breakpoint")["breakpoint"]["verified"]
    assert (dap.line(), dap.number("lr1")) == (3, 1)


@pytest.mark.slow
def test_a_breakpoint_in_a_source_that_differs_from_the_binary_says_so(dap, saved, tmp_path):
    saved(ipu_lang.assemble(COUNT).binary, "kernel.bin")
    dap.break_at(saved(COUNT.replace("2", "3")), 2)
    assert dap.launch(program=str(tmp_path / "kernel.bin"))["event"] == "exited"
    *_, last = (e["body"]["breakpoint"] for e in dap.events if e["event"] == "breakpoint")
    assert not last["verified"]
    assert last["message"] == dap.wait("ipu/staleSource")["message"]
    assert last["message"].startswith("kernel.asm does not assemble to the machine code")


def test_a_failed_restart_is_no_error_response_to_vs_code(saved):
    with Adapter(clientID="vscode") as dap:
        dap.launch(program=saved(COUNT), stopOnEntry=True)
        dap.move("stepIn")
        saved("BKTP;;")
        assert dap.move("restart")["reason"] == "step"
        assert "BKTP" in dap.wait("ipu/restartFailed")["message"]
        assert dap.number("lr1") == 1
        saved(COUNT)
        assert dap.move("restart")["reason"] == "entry"
