"""Every kind of breakpoint, with faults and the findings of the run-time checks."""

import pytest

from tests.debug.dap.client import Refused
from tests.debug.dap.kernels import ENDLESS, line, write


def hits(dap, expression="cycle", **attributes):
    """The value of an expression at each stop of a whole run."""
    values, stop = [], dap.launch(**attributes) if attributes else dap.move("continue")
    while stop["event"] == "stopped":
        values.append(dap.number(expression))
        stop = dap.move("continue")
    return values


@pytest.mark.parametrize(
    ("file", "mark", "bound", "cycles"),
    [
        ("sum.asm", "start", "start", [0]),
        ("sum.asm", "bump", "bump", [2, 3]),
        ("sum.asm", "inner", "inner", [2]),
        ("sum.asm", "outer", "outer", [1]),
        ("sum.asm", "second", "second", [7, 11, 15, 19]),
        ("sum.asm", "comment", "add", [5, 9, 13, 17]),
        ("parts.inc", "multiply", "multiply", [6, 10, 14, 18]),
    ],
)
def test_where_a_line_binds(dap, project, program, file, mark, bound, cycles):
    dap.launch(program=program, stopOnEntry=True)
    (breakpoint,) = dap.break_at(project / file, line(mark))
    assert (breakpoint["verified"], breakpoint["line"]) == (True, line(bound))
    assert hits(dap, program=program) == cycles


def test_a_bad_breakpoint_says_why_and_spoils_no_other(entered, program):
    beyond, condition, count, good = entered.break_at(
        program,
        line("beyond"),
        {"line": line("bump"), "condition": "lr1 =="},
        {"line": line("bump"), "hitCondition": "often"},
        line("end"),
    )
    assert "line 22 produces no code" in beyond["message"]
    assert "is not an expression" in condition["message"]
    assert "is not a valid hit count" in count["message"]
    assert [b["verified"] for b in (beyond, condition, count)] == [False] * 3
    assert entered.move("continue")["hitBreakpointIds"] == [good["id"]]


def test_the_lines_that_can_have_a_breakpoint(entered, program):
    source = {"path": program}
    body = entered.ask("breakpointLocations", source=source, line=line("start"), endLine=99)
    marks = ("start", "outer", "add", "store", "second", "branch", "end")
    assert body["breakpoints"] == [{"line": line(mark)} for mark in marks]


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({"condition": "row == 2"}, [2]),
        ({"condition": "1 < lr1 and rows - row > 0"}, [2, 3]),
        ({"condition": "r_acc[0] > 200"}, [3, 4]),
        ({"condition": "cycle >= 16"}, [3, 4]),
        ({"hitCondition": "3"}, [3]),
        ({"hitCondition": "% 2"}, [2, 4]),
        ({"hitCondition": "< 3"}, [1, 2]),
        ({"condition": "row != 2", "hitCondition": ">= 2"}, [3, 4]),
    ],
)
def test_conditions_and_hit_counts(dap, program, settings, rows):
    dap.break_at(program, {"line": line("branch"), **settings})
    assert hits(dap, "row", program=program) == rows


def test_a_condition_sees_the_variables_of_each_expansion(dap, program):
    dap.break_at(program, {"line": line("bump"), "condition": "turn == 1"})
    assert hits(dap, program=program) == [3]


def test_a_condition_that_fails_stops_and_says_so(dap, program):
    dap.break_at(program, {"line": line("branch"), "condition": "rowz == 1"})
    assert "`rowz` is not defined; did you mean" in dap.launch(program=program)["text"]


def test_a_hit_count_is_the_same_after_going_back(dap, program):
    dap.break_at(program, {"line": line("branch"), "hitCondition": "3"})
    dap.launch(program=program)
    dap.move("ipu/goToCycle", expression="1")
    assert hits(dap, "row") == [3]


def test_a_logpoint_prints_and_goes_on(dap, program):
    dap.break_at(program, {"line": line("branch"), "logMessage": "{{{row}}} {r_acc[:2]} {nil}"})
    assert hits(dap, program=program) == []
    assert "{2} [128.0, 130.0] <`nil` is not defined" in dap.output()


def test_a_condition_is_met_far_into_a_run(dap, saved):
    dap.break_at(saved(ENDLESS), {"line": 2, "condition": "lr1 == 3000000"})
    dap.launch(program=saved(ENDLESS))
    assert dap.number("cycle") == 5_999_999


def test_labels_and_macros_are_function_breakpoints(entered):
    names = [{"name": "top"}, {"name": "bump"}, {"name": "tap"}]
    top, _, unknown = entered.ask("setFunctionBreakpoints", breakpoints=names)["breakpoints"]
    assert (top["line"], top["source"]["name"]) == (line("load"), "parts.inc")
    assert "did you mean `top`" in unknown["message"]
    assert entered.move("continue")["reason"] == "function breakpoint"
    assert (entered.number("cycle"), hits(entered)) == (2, [5, 9, 13, 17])


def test_instruction_breakpoints(entered):
    wanted = [{"instructionReference": "0x1", "offset": 2}, {"instructionReference": "0x99"}]
    good, bad = entered.ask("setInstructionBreakpoints", breakpoints=wanted)["breakpoints"]
    assert (good["verified"], bad["verified"]) == (True, False)
    assert entered.move("continue")["reason"] == "instruction breakpoint"
    assert entered.frames()[0]["instructionPointerReference"] == "0x3"


@pytest.mark.parametrize(
    ("name", "settings", "cycles"),
    [
        ("lr5", {}, [3, 4]),
        ("r_acc[3]", {}, [7, 11, 15, 19]),
        ("r_cyclic[128:]", {}, []),
        ("xmem[0x83ff:0x8401]", {}, [12, 16]),
        ("y[3]", {}, [20]),
        ("row", {"condition": "row > 2"}, [16, 20]),
        ("row", {"hitCondition": "2"}, [8]),
    ],
)
def test_a_data_breakpoint_stops_after_the_write(entered, name, settings, cycles):
    entered.watch(name, **settings)
    assert hits(entered) == cycles


def test_a_data_breakpoint_going_backwards_stops_before_the_write(entered):
    entered.move("ipu/goToCycle", expression="21")
    entered.watch("y[1]")
    stop = entered.move("reverseContinue")
    assert (stop["reason"], stop["text"]) == ("data breakpoint", "This bundle writes y[1].")
    assert (entered.number("cycle"), entered.evaluate("y[1, 0]")) == (11, "0.0")


def test_data_breakpoints_from_a_variable_and_from_an_address(entered):
    reference = entered.reference("LR registers")
    asked = [
        {"variablesReference": reference, "name": "lr9"},
        {"name": "0x8600", "asAddress": True, "bytes": 4},
    ]
    wanted = [{"dataId": entered.ask("dataBreakpointInfo", **a)["dataId"]} for a in asked]
    entered.ask("setDataBreakpoints", breakpoints=wanted)
    assert hits(entered) == [2, 5, 20]
    entered.ask("restart")
    entered.stop()
    assert entered.ask("dataBreakpointInfo", name="cycle")["dataId"] is None


BREAKS = "top: INC lr1 1; BREAK.IFEQ lr1 2;;\nBLT lr1 cr2 top;;\nBREAK;;\nBKPT;;\n"


def test_break_instructions_stop_until_the_client_says_otherwise(dap, saved):
    assert hits(dap, "lr1", program=saved(BREAKS), cr={"2": 5}) == [2, 5]
    dap.catch("fault")
    assert hits(dap, "lr1", program=saved(BREAKS), cr={"2": 5}) == []


FAULTY = "INC lr1 1;;\nINC lr2 7;\nLDR_MULT_REG r0 lr1 cr2;;\nBKPT;;\n"


def test_a_fault_stops_before_its_bundle_at_its_instruction(dap, saved):
    assert dap.launch(program=saved(FAULTY), cr={"2": 16383})["reason"] == "exception"
    info = dap.ask("exceptionInfo", threadId=1)
    assert info["exceptionId"] == "xmem-range"
    assert "kernel.asm:3, PC 1, cycle 1" in info["description"]
    assert "lr1 = 1, cr2 = 16383" in info["description"]
    assert (dap.line(), dap.number("lr2")) == (3, 0)
    assert dap.view("Current bundle", "load")["base: cr2"] == "16383 (old)"
    assert dap.move("continue") == {"event": "exited", "exitCode": 1}


def test_a_fault_can_be_repaired(dap, saved):
    dap.launch(program=saved(FAULTY), cr={"2": 16383})
    dap.evaluate("lr1 = 0", context="repl")
    with pytest.raises(Refused, match="did not stop for a fault"):
        dap.ask("exceptionInfo", threadId=1)
    assert dap.move("continue") == {"event": "exited", "exitCode": 0}


def test_a_fault_that_is_not_caught_ends_the_run(dap, saved):
    dap.catch()
    assert dap.launch(program=saved(FAULTY), cr={"2": 16383})["exitCode"] == 1
    assert "error[xmem-range]" in dap.output()


def test_the_limit_on_cycles_is_a_fault(dap, saved):
    assert "Exceeded 500 cycles" in dap.launch(program=saved(ENDLESS), max_cycles=500)["text"]
    dap.move("stepBack")
    assert dap.number("cycle") == 499


# ---- The run-time checks

UNDEFINED = """\
LDR_CYCLIC_MULT_REG lr0 cr0 lr0;;
MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST;;
STR_ACC_REG lr0 cr2;;
INC lr1 2; MULT.RC.VS lr1 0 lr0 cr15; ACC.ADD.FIRST;;
INC lr2 1;
STR_ACC_REG lr0 cr3;;
BKPT;;
"""


@pytest.fixture
def checked(tmp_path, saved):
    write(tmp_path, {"x.bin": bytes(range(128))})
    load = [{"file": str(tmp_path / "x.bin"), "address": 0}]
    return {"program": saved(UNDEFINED), "cr": {"2": 64, "3": 128}, "load": load, "check": True}


def test_a_finding_stops_like_a_fault_but_the_run_goes_on(dap, checked):
    assert dap.launch(**checked)["reason"] == "exception"
    info = dap.ask("exceptionInfo", threadId=1)
    assert info["exceptionId"] == "undefined-lane"
    assert "lane 126 depends on r_cyclic[128]" in info["description"]
    assert (dap.line(), dap.number("lr2")) == (6, 0)
    assert dap.move("continue") == {"event": "exited", "exitCode": 1}
    assert "cycles       6\n" in dap.output()


def test_a_replay_meets_the_same_finding_and_makes_no_other(dap, checked):
    """A checker that saw the first store again would find undefined lanes and an unread result."""
    dap.catch("finding", "halt")
    first = dap.launch(**checked)
    dap.move("ipu/goToCycle", expression="2")
    assert dap.move("continue") == first
    assert dap.move("continue")["reason"] == "halt"
    assert dap.move("reverseContinue") == first
    assert dap.move("reverseContinue")["reason"] == "entry"
    dap.catch()
    dap.events.clear()
    assert dap.move("continue")["exitCode"] == 1
    assert dap.output().count("depends on") == 1 and "overwritten" not in dap.output()


def test_the_checks_go_on_beyond_a_replay(dap, checked):
    dap.break_at(checked["program"], 4)
    dap.launch(**checked)
    dap.break_at(checked["program"])
    dap.move("reverseContinue")
    assert "undefined-lane" in dap.move("continue")["description"]


def test_an_edit_of_the_past_switches_the_checks_off(dap, checked):
    dap.launch(**checked)
    dap.move("stepBack")
    dap.evaluate("lr1 = -2", context="repl")
    assert "The run-time checks are off" in dap.output()
    assert dap.move("continue") == {"event": "exited", "exitCode": 0}


def test_the_checks_are_off_by_default(dap, checked):
    assert dap.launch(**checked | {"check": False})["exitCode"] == 0


def test_the_checks_in_a_script(dap, checked, saved):
    call = f"ipu_emu.run({checked['program']!r}, xmem={{0: bytes(128)}}, cr={{2: 64, 3: 128}})"
    script = saved(f"import ipu_emu\n{call}\n", "main.py")
    assert "undefined-lane" in dap.launch(script=script, check=True)["description"]
    assert dap.move("continue")["exitCode"] == 1
    dap.events.clear()
    assert dap.launch(script=script, check=True, noDebug=True)["exitCode"] == 1
    assert "undefined-lane" in dap.output()
