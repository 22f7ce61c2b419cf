"""A stop is about one instruction of its bundle."""

import pytest

import ipu_lang
from tests.conftest import ROOT
from tests.debug.dap.client import Refused

CONV = ROOT / "examples/kernels/conv3x3.asm"
SHADOW = """\
{% set zero, row, other = "lr0", "lr1", "lr2" %}
{% macro load(row) -%}
    LDR_CYCLIC_MULT_REG {{ row }} cr0 {{ zero }}
{%- endmacro %}
    INC {{ row }} 3; INC {{ other }} 7;;
    INC lr5 1; {{ load(other) }};;
    BKPT;;
"""
TWO_STORES = """\
    INC lr1 1;
    STR_ACC_REG lr0 cr2;
    STR_POST_AAQ_REG lr0 cr3;;
    INC lr2 1;;
    BKPT;;
"""


@pytest.fixture
def conv(saved):
    return saved(CONV.read_text(), CONV.name)


def conv_line(text):
    return next(n for n, line in enumerate(CONV.read_text().splitlines(), 1) if text in line)


def test_step_into_enters_a_call_that_is_not_first_in_its_bundle(dap, conv):
    dap.break_at(conv, conv_line("DEC {{ x }} 129"))
    dap.launch(program=conv)
    cycle = dap.number("cycle")
    dap.move("stepIn")
    caller = ("conv3x3.asm", conv_line("multiply(up)"))
    assert dap.where() == [("multiply", conv_line("MULT.RC.VE")), caller]
    assert (dap.number("shift"), dap.number("cycle")) == (1, cycle)
    dap.move("stepIn")
    assert (dap.line(), dap.number("cycle")) == (conv_line("{{ step }}"), cycle + 1)
    dap.move("next")
    assert dap.number("cycle") == cycle + 2


def test_a_condition_has_the_arguments_of_its_own_call(dap, conv):
    dap.break_at(conv, {"line": conv_line("MULT.RC.VE"), "condition": "shift == -1"})
    assert "text" not in dap.launch(program=conv)
    assert dap.view("Arguments and loop variables") == {"shift": "-1 (lr7)"}


def test_an_argument_hides_an_alias_only_inside_its_macro(dap, saved):
    dap.break_at(program := saved(SHADOW), {"line": 3, "condition": "row == 7"})
    dap.launch(program=program)
    assert [dap.number("row", frameId=frame["id"]) for frame in dap.frames()] == [7, 3]


def test_a_callers_argument_does_not_hide_an_alias(dap, saved):
    source = """{% set row = "lr1" %}{% macro inner() %}
    INC {{ row }} 1;;
{% endmacro %}{% macro outer(row) %}{{ inner() }}{% endmacro %}
    INC lr1 3;; {{ outer("lr2") }} BKPT;;"""
    dap.break_at(program := saved(source), 2)
    dap.launch(program=program)
    assert [dap.number("row", frameId=frame["id"]) for frame in dap.frames()] == [3, 0, 3]


def test_each_call_in_one_bundle_is_tested_and_logged(dap, saved):
    program = saved("""{% macro bump(counter, by) %}
    INC {{ counter }} {{ by }}
{% endmacro %}
{{ bump("lr1", 1) }};
{{ bump("lr2", 2) }};;
BKPT;;""")
    dap.break_at(program, {"line": 2, "condition": "by == 2"}, {"line": 2, "logMessage": "by {by}"})
    dap.launch(program=program)
    assert dap.where() == [("bump", 2), ("kernel.asm", 5)]
    assert "by 1\nby 2\n" in dap.output()


def test_the_other_instructions_are_step_in_targets(dap, saved):
    dap.break_at(program := saved(SHADOW), 6)
    dap.launch(program=program)
    (target,) = dap.ask("stepInTargets", frameId=dap.frames()[0]["id"])["targets"]
    assert target["label"] == "LDR_CYCLIC_MULT_REG (load, line 3)"
    dap.move("stepIn", targetId=target["id"])
    assert (dap.line(), dap.number("cycle"), dap.number("row")) == (3, 1, 7)
    with pytest.raises(Refused, match="no step-in target 3"):
        dap.move("stepIn", targetId=3)


@pytest.mark.parametrize(("watched", "line"), [("row(8)", 2), ("row(16)", 3), ("lr1", 1)])
def test_a_data_breakpoint_shows_the_writer(dap, saved, watched, line):
    dap.launch(program=saved(TWO_STORES), cr={"2": 8, "3": 16}, mode="fp32", stopOnEntry=True)
    dap.watch(watched)
    assert f"line {line}." in dap.move("continue")["text"]
    assert (dap.where(), dap.number("cycle")) == ([("kernel.asm (has run)", line)], 1)
    dap.move("next")
    assert (dap.line(), dap.number("cycle")) == (4, 1)
    dap.move("reverseContinue")
    assert (dap.where(), dap.number("cycle")) == ([("kernel.asm", line)], 0)


def test_a_breakpoint_right_after_a_watched_write_is_not_lost(dap, saved):
    dap.break_at(program := saved(TWO_STORES), 4)
    dap.launch(program=program, cr={"2": 8, "3": 16}, stopOnEntry=True)
    dap.watch("lr1")
    assert [dap.move("continue")["reason"] for _ in range(2)] == ["data breakpoint", "breakpoint"]


def test_a_fault_in_machine_code_shows_its_instruction(dap, saved, tmp_path):
    source = "DEC lr1 1;\nLDR_MULT_REG r0 lr1 cr0;;\nBKPT;;\n"
    saved(source)
    saved(ipu_lang.assemble(source).binary, "kernel.bin")
    assert dap.launch(program=str(tmp_path / "kernel.bin"))["reason"] == "exception"
    assert dap.where() == [("kernel.asm", 2)]


def test_a_lane_that_was_never_written_gets_an_answer_in_place(dap, saved):
    dap.break_at(program := saved(SHADOW), 3)
    dap.launch(program=program)
    stop = dap.move("ipu/goToWrite", expression="r_acc[5]")
    assert stop["text"] == "No bundle has written r_acc[5] since the run began."
    assert dap.line() == 3
    stop = dap.move("ipu/goToWrite", expression="row", frameId=dap.frames()[1]["id"])
    assert stop["text"].endswith("from 0 to 3.")
