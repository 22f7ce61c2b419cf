"""`debug_prompt` in an application's run."""

import io
import re
import subprocess
import sys
from functools import partial

import pytest

import ipu_lang
from ipu_emu import EmulatorError, debug_prompt, run_test


def passed(out, inp):
    return partial(debug_prompt, out=out, inp=inp)


def wrapped(out, inp):
    return lambda state, cycle: debug_prompt(state, cycle, out=out, inp=inp)


both_ways = pytest.mark.parametrize("callback", [passed, wrapped])


def run(callback, *commands, program="breaks.asm", **settings):
    """The state, the cycles, the address of each stop, and all that was printed."""
    out, inp = io.StringIO(), io.StringIO("".join(f"{line}\n" for line in commands))
    state, cycles = run_test(inst_path=program, debug_callback=callback(out, inp), **settings)
    stops = [int(pc) for pc in re.findall(r"Break at PC=(\d+)", out.getvalue())]
    return state, cycles, stops, out.getvalue()


@both_ways
def test_the_prompt_stops_at_each_break(callback):
    state, cycles, stops, _ = run(callback, "c", "c", "c")
    assert (state.regfile.get_lr(2), cycles, stops) == (9, 14, [2, 2, 2])
    assert state.stats.total_cycles == 14
    assert not state.machine.records_pages


@both_ways
@pytest.mark.parametrize("ending", [["quit"], [], ["set pc 5000", "c"]])
def test_an_early_end_still_tears_down(callback, ending):
    ended = []
    state, cycles, stops, _ = run(callback, "c", *ending, teardown=ended.append)
    assert (ended, state.is_halted, cycles, stops) == ([state], True, 6, [2, 2])


@both_ways
def test_an_edit_changes_the_run(callback):
    state, cycles, stops, _ = run(callback, "set lr1 0", "c")
    assert (state.regfile.get_lr(2), cycles, stops) == (3, 6, [2])


@both_ways
def test_breakpoints_work(callback):
    state, cycles, stops, text = run(callback, "break 6 if lr2 > 3", *["c"] * 5)
    assert (state.is_halted, cycles, stops) == (True, 14, [2, 2, 4, 2, 4])
    assert "Breakpoint 1.\nAt breaks.asm:6 (cycle 8, bundle 4)" in text


@both_ways
def test_breaks_can_be_passed_over(callback):
    assert run(callback, "catch break off", "c")[1:3] == (14, [2])


def test_a_step_is_one_bundle_unless_the_host_makes_it():
    assert run(passed, "step", "step")[2] == [2, 3, 4]
    assert run(wrapped, "step", "step")[2] == [2, 4, 1]


def test_a_step_over_the_last_bundle_stops_at_the_end():
    _, cycles, stops, _ = run(passed, "c", "c", "until 7", "step", "back", "step", "step")
    assert (cycles, stops[3:]) == (14, [5, 1024, 5, 1024])


def test_stepping_back_is_limited_to_the_recorded_history():
    assert run(passed, "c", "reverse", "reverse")[2] == [2, 2, 2, 0]
    assert run(wrapped, "step 2", "back", "back", "back")[2] == [2, 4, 3, 2, 2]


@pytest.mark.parametrize("commands", [[], ["c"], ["back", "c", "quit"]])
def test_a_fault_can_be_looked_at_and_is_still_raised(commands):
    out = io.StringIO()
    callback = passed(out, io.StringIO("\n".join(["lr1", *commands])))
    with pytest.raises(EmulatorError, match=r"faulty\.asm:3"):
        run_test(inst_path="faulty.asm", debug_callback=callback)
    assert "Fault xmem-range" in out.getvalue()
    assert "lr1 = -1" in out.getvalue()


@both_ways
def test_the_cycle_limit_holds(callback):
    with pytest.raises(RuntimeError, match="Exceeded 8 cycles"):
        run(callback, "c", "c", "c", max_cycles=8)


@both_ways
def test_a_binary_is_shown_as_the_source_that_gives_its_bytes(folder, callback):
    (folder / "built.bin").write_bytes(ipu_lang.load_program("breaks.asm").binary)
    assert " ->   4      break; incr lr2 1;;" in run(callback, program="built.bin")[3]


def test_streams_that_cannot_be_read_end_the_run():
    state, _ = run_test(inst_path="breaks.asm", debug_callback=debug_prompt)  # pytest holds stdin
    assert (state.is_halted, state.regfile.get_lr(2)) == (True, 1)


@pytest.mark.slow
def test_the_runner_of_a_new_application(folder):
    def python(*arguments, **options):
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout

    python("ipu_lang", "new", "demo")
    kernel = folder / "demo/src/ipu_apps/demo/demo.asm"
    kernel.write_text(kernel.read_text().replace("BKPT", "BREAK;; BKPT"))
    typed = "row\nwriter r_acc\ncatch break off\nc\n"
    text = python("ipu_apps.demo", cwd=folder / "demo/src", input=typed)
    assert "row = 64" in text
    assert "ACC.ADD.FIRST;;" in text
    assert text.endswith("Finished in 453 cycles\n")
