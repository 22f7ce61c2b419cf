"""What the optimizer gains on real and on plain kernels, and how long it takes."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import ipu_emu
import ipu_lang
from ipu_emu import cases
from ipu_emu.core.machine import Machine
from ipu_lang.optimizer.api import optimize
from ipu_lang.project import Case, cases_under

ROOT = Path(__file__).parent.parent
REAL_PROGRAMS = ROOT.parent / "shared/data/real-programs.jsonl"
PLAIN = Path(__file__).with_name("plain")

Row = tuple[str, str, str]

# Four bundles for each tap, as in the unrolled convolutions that authors write.
UNROLLED = """
    SET lr0 cr0;; LDR_MULT_REG r0 lr0 cr2;;
top:
{% for tap in range(taps) %}
    ADD lr1 lr2 cr{{ 8 + tap % 5 }};; LDR_CYCLIC_MULT_REG lr1 cr3 lr0;; INC lr3 {{ 1 + tap % 7 }};;
    MULT.RC.VE lr0 lr3 {{ tap % 8 }} lr0 cr15; ACC.ADD;;
{% endfor %}
    STR_ACC_REG lr2 cr4; INC lr2 1; BLT lr2 cr5 top;; BKPT;;
"""


def rows() -> Iterator[Row]:
    yield from _real_programs()
    with TemporaryDirectory() as folder:
        yield from _plain_kernels(Path(folder))
        yield _starter_kernel(Path(folder))
    for bundles, target in ((100, "2 s"), (600, "15 s"), (1000, "")):
        command = [sys.executable, "-m", "benchmarks.optimizer", str(bundles)]
        seconds = float(subprocess.check_output(command, cwd=ROOT))
        yield f"time to optimize {bundles:,} bundles, in a new process", f"{seconds:.2f} s", target


def _real_programs() -> Iterator[Row]:
    name = "speed-up of real programs, geometric mean"
    if not REAL_PROGRAMS.exists():
        yield name, "needs ../shared", "1.55"
        return
    speed_ups, limits = [], []
    for record in map(json.loads, REAL_PROGRAMS.read_text("utf-8").splitlines()):
        source = ipu_lang.Program.from_binary(bytes.fromhex(record["binary"]), record["isa"])
        cr, lr = ({int(n): value for n, value in record[bank].items()} for bank in ("cr", "lr"))
        result = ipu_emu.run(optimize(source).program, record["mode"], cr=cr, lr=lr)
        assert result.fault is None
        speed_ups.append(record["cycles"] / result.cycles)
        limits.append(record["cycles"] / record["floor"])
    mean, limit = geometric_mean(speed_ups), geometric_mean(limits)
    yield name, f"{mean:.2f} (the slots allow {limit:.2f})", "1.55"
    yield f"the least speed-up of those {len(speed_ups)}", f"{min(speed_ups):.2f}", "1"


def _plain_kernels(folder: Path) -> Iterator[Row]:
    examples = shutil.copytree(ROOT / "examples/kernels", folder / "kernels")
    subprocess.run([sys.executable, examples / "prepare.py"], check=True)
    for case in {case.program: case for case in cases_under(examples)}.values():
        assert case.program
        name = case.program.name
        if not (PLAIN / name).exists():
            machine = _run(case, optimized=True)
            use = machine.counters["mult_active_cycles"] / machine.cycles
            yield f"`{name}`, written plainly: multiplier use", f"{use:.1%}", "90%"
            continue
        by_hand = _run(case, optimized=False).cycles
        shutil.copy(PLAIN / name, case.program)
        plain, optimized = (_run(case, optimized=flag).cycles for flag in (False, True))
        result = f"{optimized / by_hand:.3f} ({plain:,} to {optimized:,}; by hand {by_hand:,})"
        yield f"plain `{name}`, optimized: cycles against the hand-tuned one", result, "1.1"


def _starter_kernel(folder: Path) -> Row:
    command = [sys.executable, "-m", "ipu_lang", "new", folder / "starter"]
    subprocess.run(command, check=True, capture_output=True)
    case = cases_under(folder / "starter")[0]
    plain, optimized = (_run(case, optimized=flag).cycles for flag in (False, True))
    return "the `ipu new` kernel: cycles", f"{optimized} (from {plain})", "70"


def _run(case: Case, *, optimized: bool) -> Machine:
    outcome = cases.run_case(cases.build(replace(case, optimize=optimized)))
    assert outcome.status == "passed", cases.summary(outcome)
    return outcome.machine


def _seconds_for(bundles: int) -> float:
    program = ipu_lang.assemble(UNROLLED, define={"taps": bundles // 4 - 1})
    started = time.process_time()
    result = optimize(program)
    seconds = time.process_time() - started
    assert result.loops[0].after == result.loops[0].bound
    return seconds


if __name__ == "__main__":
    print(_seconds_for(int(sys.argv[1])))
