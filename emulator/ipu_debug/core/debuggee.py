"""The debuggee, a case or a Python program, and how its runs reach a front end."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ipu_debug.run import Run, regions_of, run_of_tile
from ipu_emu.cases import Job, Outcome, run_case
from ipu_emu.checking import Finding, check_next_run
from ipu_emu.core import driver
from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_emu.user_code.importing import run_as_main
from ipu_emu.user_code.stacks import callers

if TYPE_CHECKING:
    from ipu_graph.runtime.debug_hooks import TileRun

Front = Callable[[Run], Stop]
"""Takes a run to its end, on the thread that started it.

It gives the `Debugger.outcome`, or `Stop("interrupt")` to abandon the debuggee.
"""
Together = Callable[[Sequence[Run]], Sequence[Stop]]
"""A front that takes all tiles of a graph's step at once, so that any of them can be moved."""

_RUNNERS = (__name__, run_as_main.__module__, "runpy")


@dataclass(frozen=True)
class Script:
    """A Python program that uses the emulator."""

    target: Path | str
    """A file, or the name of a module."""
    argv: tuple[str, ...] = ()
    check: bool = False
    """Whether `debug_script` switches the run-time checks on."""


def debug_case(job: Job, front: Front, engine: str = "auto") -> Outcome:
    """As `run_case`, with each run given to `front`."""
    front = _in_process(os.getpid(), front)
    started: list[Job] = []
    # Outputs are due only after the last stage, and only a run tells which that is.
    last = len(run_case(job, engine, judged=False).stages) if job.stages else 0

    def drive(machine: Machine, max_cycles: int, _: Runner) -> Stop:
        arrays = regions_of(machine, job.case)
        case = replace(job.case, expect=()) if len(started) < last else job.case
        return front(Run(machine, max_cycles, case, callers=callers(), arrays=arrays))

    return run_case(job, engine, drivers=[Driver(Layer.EXECUTE, drive)], on_start=started.append)


def debug_script(script: Script, front: Front, together: Together | None = None) -> int:
    """As `run_script`, with each run given to `front`. A finding makes it fail.

    Tiles are never checked, as their padding is undefined by design.
    """
    from ipu_graph.runtime.debug_hooks import intercepted  # a case need not wait for it

    findings: list[Finding] = []
    process, inherited_test = os.getpid(), _pytest_test()
    front = _in_process(process, front)

    def test() -> str | None:
        return None if _pytest_test() == inherited_test else _pytest_test()

    def launch(tiles: Sequence[TileRun]) -> Sequence[Stop]:
        outer = callers()
        runs = [run_of_tile(tile, outer, test()) for tile in tiles]
        return together(runs) if together and os.getpid() == process else _in_turn(front, runs)

    def drive(machine: Machine, max_cycles: int, _: Runner) -> Stop:
        found = check_next_run(machine).findings if script.check else []
        known = len(found)
        stop = front(Run(machine, max_cycles, callers=callers(), test=test()))
        findings.extend(found[known:])
        return stop

    with driver.installed(Driver(Layer.EXECUTE, drive)), intercepted(launch):
        status = run_script(script)
    for finding in findings:
        print(finding.diagnostic, file=sys.stderr)
    return status or int(bool(findings))


def _pytest_test() -> str | None:
    """Read the id of the running test. In the variable, its phase follows it."""
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0] or None


def _in_process(process: int, front: Front) -> Front:
    """A forked child inherits the driver, but neither the front's threads nor its user."""
    return lambda run: front(run) if os.getpid() == process else run.machine.run(run.max_cycles)


def _in_turn(front: Front, runs: Sequence[Run]) -> list[Stop]:
    stops: list[Stop] = []
    for run in runs:
        is_abandoned = stops and stops[-1].reason == "interrupt"
        stops.append(stops[-1] if is_abandoned else front(run))
    return stops


def run_script(script: Script) -> int:
    """Run it as `python` would, and give its exit status. It can then be run afresh."""
    return run_as_main(script.target, script.argv, _print_traceback)


def _print_traceback(error: Exception) -> int:
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals.get("__name__") in _RUNNERS:
        trace = trace.tb_next
    traceback.print_exception(type(error), error, trace)
    return 1
