"""Both engines against C and NumPy, `auto` against both, start-up, memory and run-time checks.

Except against C, each timing has a new process, and includes loading LLVM and translating.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from benchmarks.processes import REPEATS, best, in_new_process, timed
from benchmarks.workloads import KERNELS, MAC_LOOPS, c_loop, machine_for, prepare, run_for
from ipu_emu.checking import check_next_run

Row = tuple[str, str, str]

CYCLES = 5_000_000
TURNS = 10
INTERPRETED_CYCLES = 100_000


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        prepare(folder := Path(name))
        for measure in (_against_c, _against_numpy, _auto, _start_up, _memory, _checks):
            yield from measure(folder)


def _against_c(folder: Path) -> Iterator[Row]:
    rates = {}
    for name in (*MAC_LOOPS, *KERNELS):
        # Where a process's buffers happen to lie changes either rate by up to a fifth.
        pairs = [in_new_process(_native_and_c_rates, folder, name) for _ in range(REPEATS)]
        rates[name], in_c = map(median, zip(*pairs, strict=True))
        cycles = INTERPRETED_CYCLES
        interpreter = cycles / in_new_process(_seconds, folder, name, "interpreter", cycles)
        shown = (
            f"{rates[name] / 1e6:.0f}M; C {in_c / 1e6:.0f}M; interpreter {interpreter / 1e6:.2f}M"
        )
        measure = f"`{name}`: native against C (cycles a second)"
        yield measure, f"{rates[name] / in_c:.2f} ({shown})", "0.7"
    ratio = rates["matmul_nx8"] / rates["matmul_fp32"]
    yield "`matmul_nx8` against `matmul_fp32`, in cycles a second", f"{ratio:.2f}", "0.5"


def _against_numpy(folder: Path) -> Iterator[Row]:
    cycles = 5 * INTERPRETED_CYCLES
    for name in MAC_LOOPS:
        ratio = best(_numpy_seconds, name, cycles) / best(
            _seconds, folder, name, "interpreter", cycles
        )
        yield f"`{name}`: interpreter against three NumPy calls a cycle", f"{ratio:.2f}", "0.2"


def _auto(folder: Path) -> Iterator[Row]:
    lengths = [factor * 10**power for power in range(2, 5) for factor in (1, 3)]
    for name in ("mac_int8", "conv3x3", "matmul_nx8"):
        ratios = {}
        for cycles in (*lengths, 10**5, 10**6, 10**7):
            # By a million cycles the interpreter has long lost.
            engines = ["native", *["interpreter"] * (cycles < 10**6)]
            better = min(best(_seconds, folder, name, engine, cycles) for engine in engines)
            ratios[cycles] = best(_seconds, folder, name, "auto", cycles) / better
        worst = max(ratios, key=ratios.__getitem__)
        yield (
            f"`{name}`: `auto` against the better engine, worst of 10^2 to 10^7 cycles",
            f"{ratios[worst]:.2f} x (at {worst:,})",
            "2.5 x",
        )


def _start_up(folder: Path) -> Iterator[Row]:
    def seconds(*arguments: str | Path) -> float:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    program = folder / "examples/fully_connected/fully_connected.asm"
    pairs = [
        (seconds("-m", "ipu_lang", "run", program), seconds("-c", "import numpy")) for _ in range(9)
    ]
    run, numpy = map(min, zip(*pairs, strict=True))
    measure = "`ipu run` of the fully-connected example, against importing NumPy"
    yield measure, f"{run / numpy:.1f} x ({run:.2f} s)", "2.5 x"


def _memory(folder: Path) -> Iterator[Row]:
    short, long = (in_new_process(_megabytes, folder, 10**power) for power in (6, 9))
    yield "memory after 10^6 cycles and after 10^9", f"{short:.0f} MB, {long:.0f} MB", "the same"


def _checks(folder: Path) -> Iterator[Row]:
    ratios = {
        name: best(_checked_seconds, folder, name, True)
        / best(_checked_seconds, folder, name, False)
        for name in KERNELS
    }
    worst = max(ratios, key=ratios.__getitem__)
    measure = "`--check` on the interpreter against the plain interpreter, worst kernel"
    yield measure, f"{ratios[worst]:.1f} x (`{worst}`)", "5 x"


# ---- Each of these runs in a process of its own


def _seconds(folder: Path, name: str, engine: str, cycles: int) -> float:
    machine = machine_for(folder, name, engine, cycles)
    return timed(lambda: run_for(machine, cycles))


def _native_and_c_rates(folder: Path, name: str) -> tuple[float, float]:
    """Take turns, as the machine's speed drifts."""
    emulated, machine = (machine_for(folder, name, "native", CYCLES) for _ in range(2))
    assert emulated.run(2 * CYCLES).reason == "halted"
    one_pass, passes = c_loop(folder, name, machine), max(CYCLES // emulated.cycles, 1)
    running, native, in_c = machine_for(folder, name, "native", 10**9), [], []
    for _ in range(TURNS):
        native.append(timed(lambda: run_for(running, running.cycles + CYCLES)))
        in_c.append(timed(lambda: [one_pass() for _ in range(passes)]))
    # The first two rows are the softmax's constant and its scratch row.
    assert machine.read(1024, 1 << 22) == emulated.read(1024, 1 << 22), f"{name} differs in C"
    return CYCLES / min(native), passes * emulated.cycles / min(in_c)


def _numpy_seconds(name: str, cycles: int) -> float:
    element, lane = (np.int8, np.int32) if name == "mac_int8" else (np.float32, np.float32)
    rows, factors = list(np.ones((128, 128), element)), np.ones(128, lane)
    ring, products, acc = (np.zeros(128, lane) for _ in range(3))

    def loop() -> None:
        for cycle in range(cycles):
            np.copyto(ring, rows[cycle & 127])
            np.multiply(ring, factors, out=products)
            np.add(acc, products, out=acc)

    return timed(loop)


def _megabytes(folder: Path, cycles: int) -> float:
    run_for(machine_for(folder, "matmul_int8", "auto"), cycles)
    return float(psutil.Process().memory_info().rss) / 1e6


def _checked_seconds(folder: Path, name: str, checked: bool) -> float:
    machine = machine_for(folder, name, "interpreter")
    if checked:
        check_next_run(machine)
    return timed(lambda: machine.run(INTERPRETED_CYCLES))
