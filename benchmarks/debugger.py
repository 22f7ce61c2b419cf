"""The debugger's speed and memory, as an editor sees them: through the adapter's process."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

import ipu_emu
import ipu_lang
from tests.debug.dap.client import Adapter

CYCLES = 10**8
STORING = """\
top: INC lr2 1;;
row: INC lr1 1; LDR_CYCLIC_MULT_REG lr1 cr0 lr0;
     MULT.RC.VE lr0 cr1 0 lr0 cr15; ACC.ADD; STR_ACC_REG lr1 cr0; BLT lr1 cr2 row;;
     SET lr1 cr0; B top;;
     BKPT;;
"""
"""Stores in every cycle, and never halts. With `CR`, it goes over nearly all 8 MiB of XMEM."""
CR = {2: 16_000}


def rows() -> list[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as folder, Adapter() as dap:
        program = Path(folder, "storing.asm")
        program.write_text(STORING, encoding="utf-8")
        pairs = [(_debugged(dap, program), _plain()) for _ in range(3)]
        debugged, plain = map(min, zip(*pairs, strict=True))
        back = max(_milliseconds(lambda: dap.move("stepBack")) for _ in range(20))
        forward = max(_milliseconds(lambda: dap.move("stepIn")) for _ in range(10))
        _enter(dap, program, 10 * CYCLES)
        pause = max(_pause(dap) for _ in range(10))
    return [
        (
            "continue past breakpoints, against a plain run",
            f"{debugged / plain:.2f} times",
            "2 times",
        ),
        ("slowest step forward, 10^8 cycles into a run", f"{forward:.0f} ms", "100 ms"),
        ("slowest step back, 10^8 cycles into a run", f"{back:.0f} ms", "100 ms"),
        ("slowest pause in an endless loop", f"{pause:.0f} ms", "200 ms"),
        ("history for 10^9 cycles that store", f"{_history_megabytes():.0f} MB", "512 MB"),
    ]


def _plain() -> float:
    program, start = ipu_lang.assemble(STORING), time.process_time()
    result = ipu_emu.run(program, "fp32", cr=CR, max_cycles=CYCLES, engine="native")
    assert result.cycles == CYCLES
    return time.process_time() - start


def _debugged(dap: Adapter, program: Path) -> float:
    """With a breakpoint on a cold line, a false condition on the hot one, and a watchpoint."""
    _enter(dap, program, CYCLES)
    dap.break_at(program, 5, {"line": 2, "condition": "lr1 < 0"})
    dap.watch("row(16383)")
    times = psutil.Process(dap.process.pid).cpu_times
    start = sum(times()[:2])
    dap.move("continue")
    assert dap.number("cycle") == CYCLES
    return sum(times()[:2]) - start


def _pause(dap: Adapter) -> float:
    dap.ask("continue", threadId=1)
    time.sleep(0.15)
    return _milliseconds(lambda: dap.move("pause"))


def _history_megabytes() -> float:
    """The most that a new adapter grows by, which includes XMEM itself and LLVM."""
    with tempfile.TemporaryDirectory() as folder, Adapter() as dap:
        program = Path(folder, "storing.asm")
        program.write_text(STORING, encoding="utf-8")
        _enter(dap, program, 10 * CYCLES)
        memory = psutil.Process(dap.process.pid).memory_info
        sizes = [memory().rss]
        dap.ask("continue", threadId=1)
        while dap.number("cycle") < 10 * CYCLES:
            time.sleep(0.1)
            sizes.append(memory().rss)
    return (max(sizes) - sizes[0]) / 1e6


def _enter(dap: Adapter, program: Path, max_cycles: int) -> None:
    dap.launch(program=str(program), mode="fp32", cr=CR, max_cycles=max_cycles, stopOnEntry=True)


def _milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


if __name__ == "__main__":
    for row in rows():
        print("{:<50}{:>14}{:>14}".format(*row))
