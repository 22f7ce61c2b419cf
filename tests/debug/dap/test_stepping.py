"""Frames, and moving forwards and backwards through macros."""

import numpy as np
import pytest

from tests.debug.dap.client import Refused
from tests.debug.dap.kernels import ENDLESS, X, line, write


def test_step_in_runs_one_bundle_and_shows_each_call(entered):
    assert entered.where() == [("sum.asm", line("start"))]
    entered.move("stepIn")
    assert entered.where() == [("twice", line("twice")), ("sum.asm", line("outer"))]
    assert entered.move("stepIn")["reason"] == "step"
    calls = [("bump", line("bump")), ("twice", line("inner")), ("sum.asm", line("outer"))]
    assert (entered.where(), entered.number("cycle")) == (calls, 2)


def test_each_frame_has_its_arguments_and_loop_variables(entered):
    entered.move("ipu/goToCycle", expression="3")
    scope = "Arguments and loop variables"
    assert entered.view(scope) == {"counter": "1 (lr5)", "times": "2", "turn": "1"}
    assert entered.view(scope, level=1) == {"counter": "1 (lr5)"}
    assert entered.number("counter + times", frameId=entered.frames()[0]["id"]) == 3
    with pytest.raises(Refused, match="`times` is not defined"):
        entered.evaluate("times", frameId=entered.frames()[1]["id"])


def test_step_over_stops_on_the_line_of_each_call(entered):
    stops = []
    for _ in range(5):
        entered.move("next")
        stops.append((*entered.where(), entered.number("cycle")))
    marks = {"outer": 1, "add": 5, "store": 7, "branch": 8}.items()
    assert stops == [(("sum.asm", line(mark)), cycle) for mark, cycle in (*marks, ("add", 9))]


def test_step_in_enters_the_call_and_step_over_then_stays_in_it(entered):
    outer = ("sum.asm", line("outer"))
    entered.move("next")
    entered.evaluate("lr5 = 10", context="repl")
    assert entered.where() == [outer]
    entered.move("stepIn")
    assert (entered.where(), entered.number("cycle")) == ([("twice", line("twice")), outer], 1)
    entered.move("next")
    assert entered.where() == [("twice", line("inner")), outer]
    entered.move("next")
    assert (entered.line(), entered.number("lr5")) == (line("after"), 12)
    entered.move("next", granularity="instruction")
    assert entered.frames()[0]["source"]["name"] == "parts.inc"


def test_a_step_by_instruction_runs_a_bundle_from_the_line_of_a_call(entered):
    entered.move("next")
    entered.move("stepIn", granularity="instruction")
    assert (entered.line(), entered.number("cycle")) == (line("bump"), 2)


def test_step_out_leaves_one_call(entered):
    entered.move("ipu/goToCycle", expression="2")
    entered.move("stepOut")
    assert entered.where() == [("twice", line("after")), ("sum.asm", line("outer"))]
    entered.move("stepOut")
    assert entered.where() == [("sum.asm", line("add"))]


def test_a_breakpoint_ends_a_step_over(entered, program):
    entered.break_at(program, line("bump"))
    entered.move("next")
    assert (entered.move("next")["reason"], entered.line()) == ("breakpoint", line("bump"))


def test_step_back_undoes_registers_and_memory(entered):
    entered.move("ipu/goToCycle", expression="12")
    assert (entered.number("row"), entered.evaluate("y[1, 0]")) == (2, "128.0")
    entered.move("stepBack")
    assert (entered.number("row"), entered.evaluate("y[1, 0]")) == (1, "0.0")
    assert entered.line() == line("store")


def test_nothing_lies_before_the_start(entered):
    assert entered.move("stepBack")["reason"] == "entry"
    entered.move("stepIn")
    assert entered.move("reverseContinue")["reason"] == "entry"
    assert entered.number("cycle") == 0


def test_reverse_continue_meets_the_same_hits(entered, program):
    entered.break_at(program, line("branch"))
    rows = []
    for command in ["continue"] * 3 + ["reverseContinue"] * 2 + ["continue"]:
        assert entered.move(command)["reason"] == "breakpoint"
        rows.append(entered.number("row"))
    assert rows == [1, 2, 3, 2, 1, 2]


def test_the_end_of_a_run_can_be_a_stop_to_go_back_from(entered):
    entered.catch("halt")
    assert entered.move("continue")["text"] == "The run ended after 22 cycles."
    assert entered.line() == line("end")
    entered.move("stepBack")
    assert entered.number("cycle") == 21
    assert entered.move("stepIn")["reason"] == "halt"
    assert entered.move("continue") == {"event": "exited", "exitCode": 0}


def test_a_step_passes_the_empty_cells_after_a_program(dap, saved):
    dap.catch("halt")
    dap.launch(program=saved("INC lr1 1;;\nINC lr1 2;;\n"), stopOnEntry=True)
    dap.move("stepIn")
    assert (dap.move("stepIn")["reason"], dap.number("cycle"), dap.line()) == ("halt", 1024, 2)
    dap.move("stepBack")
    assert (dap.number("cycle"), dap.number("lr1")) == (1, 1)


def test_an_edit_drops_the_future_and_keeps_the_past(entered):
    entered.move("ipu/goToCycle", expression="13")
    entered.move("ipu/goToCycle", expression="9")
    entered.evaluate("x[1] = 0", context="repl")
    entered.move("ipu/goToCycle", expression="13")
    assert entered.evaluate("y[1, 5]") == "5.0"
    entered.move("ipu/goToCycle", expression="8")
    assert entered.evaluate("x[1, 5]") == "133.0"
    entered.move("ipu/goToCycle", expression="13")
    assert entered.evaluate("y[1, 5]") == "5.0"


def test_restart_reads_the_files_again_and_forgets_edits(entered, project):
    entered.evaluate("lr7 = 5", context="repl")
    write(project, {"x.npy": X + 1})
    entered.ask("restart")
    assert entered.stop()["reason"] == "entry"
    assert (entered.number("lr7"), entered.evaluate("x[0, 0]")) == (0, "1.0")


@pytest.mark.parametrize(
    ("expression", "mark", "cycle"),
    [
        ("lr5", "bump", 3),
        ("row", "store", 19),
        ("r_acc[7]", "multiply", 18),
        ("y[1, 3]", "second", 11),
        ("0x8400", "second", 15),
    ],
)
def test_go_to_the_write(entered, expression, mark, cycle):
    entered.move("ipu/goToCycle", expression="21")
    assert (
        f"wrote {expression} last" in entered.move("ipu/goToWrite", expression=expression)["text"]
    )
    assert (entered.line(), entered.number("cycle")) == (line(mark), cycle)


def test_go_to_the_write_stays_if_there_was_none(entered):
    entered.evaluate(":cycle 21", context="repl")
    entered.stop()
    entered.evaluate(":write r_cyclic[128]", context="repl")
    entered.stop()
    assert entered.number("cycle") == 21
    assert "No bundle has written r_cyclic[128]" in entered.output()
    with pytest.raises(Refused, match="is not a register, lane or memory"):
        entered.move("ipu/goToWrite", expression="1.5")


def test_a_wrong_result_stops_at_the_store_that_left_it(dap, project, program):
    wrong = X.cumsum(axis=0)
    wrong[2:, 9] += 1
    write(project, {"y.npy": wrong})
    dap.catch("mismatch")
    stop = dap.launch(program=program)
    assert stop["reason"] == "exception"
    assert "2 of 512 elements differ; the first is y[2, 9], row 66 lane 9" in stop["text"]
    assert (dap.line(), dap.number("cycle")) == (line("second"), 15)
    assert dap.move("continue") == {"event": "exited", "exitCode": 1}


def test_go_to_the_mismatch(dap, project, program):
    dap.launch(program=program, stopOnEntry=True)
    assert "Every result is as expected" in dap.move("ipu/goToMismatch")["text"]
    write(project, {"y.npy": np.vstack([X.cumsum(axis=0), X[:1] + 1])})
    dap.launch(program=program, stopOnEntry=True)
    assert "No bundle stored it" in dap.move("ipu/goToMismatch")["text"]
    dap.launch(program=program, case="two", stopOnEntry=True)
    with pytest.raises(Refused, match="the case has no `expect`"):
        dap.move("ipu/goToMismatch")


def test_an_endless_loop_can_be_paused_and_run_backwards(dap, saved):
    dap.start(program=saved(ENDLESS), max_cycles=10**15)
    dap.break_at(saved(ENDLESS), {"line": 1, "logMessage": "far", "hitCondition": "200000"})
    dap.wait_for_output("far")
    with pytest.raises(Refused, match="pause it first"):
        dap.move("stepIn")
    assert dap.move("pause")["reason"] == "pause"
    cycle = dap.number("cycle")
    assert dap.number("lr1") == (cycle + 1) // 2
    dap.move("stepBack")
    assert (dap.number("cycle"), dap.number("lr1")) == (cycle - 1, cycle // 2)
    dap.move("ipu/goToCycle", expression="2000")
    assert dap.number("lr1") == 1000
