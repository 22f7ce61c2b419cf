"""Launching what users have."""

import os

import pytest

import ipu_lang
from tests.cli.kernels import APP, DOUBLE, LIBRARY
from tests.cli.kernels import PROJECT as DOUBLING
from tests.debug.dap.client import Refused
from tests.debug.dap.kernels import write

COUNT = """\
{% set n = "lr1" %}
top: INC {{ n }} 1;;
     BLT {{ n }} cr2 top;;
     BKPT;;
"""
HARNESS = """\
import sys, tempfile
from pathlib import Path
from ipu_as.lark_tree import assemble_to_bin_file
from ipu_emu.emulator import run_test

def count(limit):
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "out.bin")
        assemble_to_bin_file((Path(__file__).parent / "kernels/count.asm").read_text(), binary)
        state, _ = run_test(inst_path=binary, setup=lambda s: s.regfile.set_cr(2, limit))
    return state.regfile.get_lr(1)

def test_three():
    assert count(3) == 3

if __name__ == "__main__":
    for limit in sys.argv[1:]:
        print("counted", count(int(limit)))
"""


@pytest.fixture
def harness(tmp_path):
    write(tmp_path, {"kernels/count.asm": COUNT, "harness.py": HARNESS})
    return tmp_path


def test_a_case_runs_to_its_summary(dap, program):
    assert dap.launch(program=program) == {"event": "exited", "exitCode": 0}
    assert "sum.asm, case four" in dap.output() and "all 512 elements match" in dap.output()


def test_a_case_is_chosen_by_name_and_attributes_override_it(dap, project):
    dap.launch(cwd=str(project), case="two", cr={"3": "0x100"}, stopOnEntry=True)
    assert (dap.number("rows"), dap.number("out")) == (2, 256)
    dap.move("continue")
    assert "ran, not checked" in dap.output()


def test_without_debugging_nothing_stops(dap, program):
    dap.break_at(program, 1)
    assert dap.launch(program=program, noDebug=True, stopOnEntry=True)["exitCode"] == 0


def test_define_and_include(dap, tmp_path):
    write(tmp_path, {"a/k.asm": '{% include "inc.inc" %}', "b/inc.inc": "INC lr1 {{ n }}; BKPT;;"})
    dap.catch("halt")
    dap.launch(cwd=str(tmp_path), program="a/k.asm", include=["b"], define={"n": 7})
    assert (dap.number("lr1"), dap.where()) == (7, [("inc.inc", 1), ("k.asm", 1)])


def test_a_binary_with_no_source_shows_its_disassembly(dap, saved):
    binary = saved(ipu_lang.assemble(COUNT).binary, "count.bin")
    dap.launch(program=binary, cwd=binary.removesuffix("count.bin"), stopOnEntry=True)
    source = dap.frames()[0]["source"]
    lines = dap.ask("source", sourceReference=source["sourceReference"])["content"].splitlines()
    assert "INC lr1 1" in lines[dap.line() - 1]
    halt = next(number for number, text in enumerate(lines, 1) if "BKPT" in text)
    dap.ask("setBreakpoints", source=source, breakpoints=[{"line": halt}])
    dap.move("continue")
    dap.ask("setBreakpoints", source=source, breakpoints=[])
    assert dap.number("pc") == 2


def test_a_binary_is_matched_to_its_source_by_its_bytes(dap, tmp_path):
    files = {"src/a.asm": "INC lr2 1;;", "src/b.asm": COUNT, "src/broken.asm": "{% if"}
    write(tmp_path, files | {"build/out.bin": ipu_lang.assemble(COUNT).binary})
    dap.launch(program="build/out.bin", cwd=str(tmp_path), stopOnEntry=True)
    assert (dap.where(), dap.number("n")) == ([("b.asm", 2)], 0)


def test_of_two_equal_sources_the_one_with_a_breakpoint_wins(dap, harness, tmp_path_factory):
    copy = tmp_path_factory.mktemp("elsewhere") / "copy.asm"
    copy.write_text("\n" + COUNT)
    dap.break_at(copy, 5)
    dap.launch(script="harness.py", argv=[1], cwd=str(harness))
    assert dap.where()[0] == ("copy.asm", 5)


def test_an_application_class_is_debugged(dap, tmp_path):
    write(tmp_path, DOUBLING | {"app.py": APP})
    dap.break_at(tmp_path / "double.asm", 7)
    settings = {"app": "app:App", "args": {"inputs_path": "x.npy"}}
    dap.launch(program="double.asm", cwd=str(tmp_path), **settings)
    assert "setting up" in dap.output()
    assert (dap.line(), dap.evaluate("r_acc[3]")) == (7, "3.0")
    dap.move("continue")
    assert dap.move("continue")["exitCode"] == 0


def test_an_application_that_raises(dap, tmp_path):
    write(tmp_path, {"double.asm": DOUBLE, "app.py": APP})
    assert dap.launch(program="double.asm", cwd=str(tmp_path), app="app:App")["exitCode"] == 1
    assert "app.py:8" in dap.output() and "Traceback" not in dap.output()


@pytest.mark.parametrize(("case", "result"), [(None, "ran, not checked"), ("mine", "passed")])
def test_a_case_of_a_library_kernel_is_debugged(dap, tmp_path, case, result):
    write(tmp_path, LIBRARY)
    program = tmp_path / "kernels/eltwise/copy/copy.asm"
    dap.break_at(program, 3)
    dap.launch(program=str(program), case=case)
    assert dap.view("Machine")["revision"] == "2026.10"
    assert dap.number("cr.y") == dap.number("cr3") == 1
    assert dap.number("all(r_cyclic[:100] == x)") == 1
    dap.move("continue")
    assert dap.output().rstrip().endswith(result)


@pytest.mark.parametrize(
    "target", [{"script": "harness.py"}, {"program": "harness.py"}, {"module": "harness"}]
)
def test_each_run_of_an_unchanged_script_is_debugged(dap, harness, target):
    dap.break_at(harness / "kernels/count.asm", 4)
    dap.launch(cwd=str(harness), argv=["2", "5"], **target)
    assert dap.where() == [("count.asm", 4), ("count", 10), ("<module>", 18)]
    dap.evaluate("n = 40", context="repl")
    dap.move("continue")
    assert (dap.output(), dap.number("n")) == ("counted 40\n", 5)
    assert dap.move("continue")["exitCode"] == 0


def test_a_step_and_a_hit_count_carry_over_to_the_next_run(dap, harness):
    dap.break_at(harness / "kernels/count.asm", {"line": 3, "hitCondition": "3"})
    dap.launch(cwd=str(harness), script="harness.py", argv=["2", "1", "7"])
    assert (dap.number("cr2"), dap.number("n")) == (1, 1)
    dap.move("next")
    assert dap.move("next")["reason"] == "step"
    assert (dap.number("cr2"), dap.number("cycle")) == (7, 0)


def test_a_kernel_in_a_pytest_test_is_debugged(dap, harness):
    dap.break_at(harness / "kernels/count.asm", 4)
    argv = ["harness.py::test_three", "-p", "no:cacheprovider"]
    dap.launch(module="pytest", argv=argv, cwd=str(harness))
    frames = ["count.asm", "count", "test_three", "harness.py::test_three"]
    assert [name for name, _ in dap.where()] == frames
    assert dap.move("continue")["exitCode"] == 0
    assert "1 passed" in dap.output()


def test_a_fault_and_the_summary_come_in_whole_lines(dap, saved):
    dap.launch(program=saved("SET lr0 cr1; INC lr0 1;;"), noDebug=True)
    pieces = [event["body"]["output"] for event in dap.events if event["event"] == "output"]
    assert "error[lr-conflict]" in dap.output()
    assert all(piece.endswith("\n") for piece in pieces)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no child inherits the debugger")
def test_a_forked_worker_runs_undisturbed(dap, saved):
    text = """\
import multiprocessing, ipu_emu, ipu_lang

def cycles(source):
    return ipu_emu.run(ipu_lang.assemble(source)).cycles

with multiprocessing.get_context("fork").Pool(1) as pool:
    print("cycles:", pool.map(cycles, ["BKPT;;", "BREAK;; BKPT;;"]))
"""
    assert dap.launch(script=saved(text, "main.py"))["exitCode"] == 0
    assert "cycles: [1, 2]" in dap.output()


def test_pytest_with_warnings_as_errors(dap, saved):
    """pytest warns of each package of a plugin's wheel that is imported before it starts."""
    text = """\
import pytest

def test_it():
    pytest.register_assert_rewrite("ipu_cli", "ipu_debug", "ipu_emu", "ipu_graph", "ipu_lang")
"""
    argv = [str(saved(text, "test_it.py")), "-p", "no:cacheprovider", "-W", "error"]
    assert dap.launch(module="pytest", argv=argv)["exitCode"] == 0, dap.output()


def test_a_source_that_exists_only_in_a_script(dap, saved):
    text = "import ipu_emu, ipu_lang\nipu_emu.run(ipu_lang.assemble('NOP;;\\nBREAK;; # here'))"
    dap.launch(script=saved(text, "main.py"))
    source = dap.frames()[0]["source"]
    assert dap.ask("source", source=source, sourceReference=0)["content"].endswith("# here")
    assert dap.line() == 2


def test_the_output_and_the_status_of_a_script(dap, saved):
    text = """\
import os, subprocess, sys
print("é", os.environ["IPU_TEST_WORD"], repr(sys.stdin.read()))
subprocess.run([sys.executable, "-c", "print('Content-Length: 5')"])
sys.exit(3)
"""
    assert dap.launch(script=saved(text, "main.py"), env={"IPU_TEST_WORD": "x"})["exitCode"] == 3
    assert dap.output().splitlines() == ["é x ''", "Content-Length: 5"]
    assert dap.launch(script=saved("raise KeyError(5)", "main.py"))["exitCode"] == 1
    assert dap.output().endswith("KeyError: 5\n") and "runpy" not in dap.output()


def test_runs_on_several_threads_of_a_script(dap, harness):
    text = """\
from concurrent.futures import ThreadPoolExecutor
from harness import count
print(list(ThreadPoolExecutor(3).map(count, [1, 2, 3])))
"""
    write(harness, {"main.py": text})
    dap.break_at(harness / "kernels/count.asm", 4)
    stop, counts = dap.launch(script="main.py", cwd=str(harness)), []
    while stop["event"] == "stopped":
        counts.append(dap.number("n"))
        stop = dap.move("continue")
    assert (sorted(counts), dap.output()) == ([1, 2, 3], "[1, 2, 3]\n")


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({}, "nothing to debug"),
        ({"program": "none.asm"}, "none.asm: there is no such file"),
        ({"script": "none.py"}, "none.py: there is no such file"),
        ({"program": "sum.asm", "case": "fuor"}, "did you mean `four`"),
        ({"program": "sum.asm", "mode": "fp33"}, "fp33"),
        ({"program": "sum.asm", "cr": {"1": 5}}, "cr1 is fixed at 1"),
        ({"program": "sum.asm", "stopOnEntry": "yes"}, "true or false"),
        ({"program": "sum.asm", "load": [{"file": "none.npy", "address": 0}]}, "none.npy"),
        ({"program": "x.npy"}, "x.npy"),
        ({"script": "sum.asm", "module": "m"}, "only one of"),
        ({"program": "bad.asm"}, r"(?s)^bad.asm:1:1.*INX.*\nbad.asm:2:5.*lr16"),
    ],
)
def test_an_invalid_launch_is_refused(dap, project, attributes, message):
    write(project, {"bad.asm": "INX lr1 1;;\nINC lr16 1;;"})
    with pytest.raises(Refused, match=message):
        dap.start(cwd=str(project), **attributes)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ 'x' * 10**9 }}", "8 MB"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "64"),
        ("{% for _ in range(1025) %}BKPT;;{% endfor %}", "1024"),
        ("{% include '../secret.inc' %}", "secret.inc"),
        ("{{ ''.__class__ }}", "__class__"),
        pytest.param(
            "{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}",
            "5 s",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_limits_on_a_source(dap, saved, source, message):
    saved("BKPT;;", "secret.inc")
    with pytest.raises(Refused, match=message):
        dap.start(program=saved(source, "in/kernel.asm"))


def test_a_misspelt_attribute_is_pointed_out(dap, program):
    dap.launch(program=program, stopOnEntyr=True, __sessionId="1")
    assert "`stopOnEntyr` is unknown; did you mean `stopOnEntry`?" in dap.output()
