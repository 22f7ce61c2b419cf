"""What is debugged, a case or a Python program, and how its runs reach a front."""

from __future__ import annotations

import os
import runpy
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ipu_debug.runs import Caller, Run, regions_of, run_of_tile
from ipu_emu import driver
from ipu_emu.cases import Job, Outcome, run_case
from ipu_emu.checking import Finding, check_next_run
from ipu_emu.machine import Machine
from ipu_emu.stops import Stop

if TYPE_CHECKING:
    from ipu_graph.launches import TileRun

Front = Callable[[Run], Stop]
"""Takes a run to its end, on the thread that started it.

It gives the `Debugger.outcome`, or `Stop("interrupt")` to abandon the debuggee.
"""
Together = Callable[[Sequence[Run]], Sequence[Stop]]
"""A front that takes all tiles of a graph's step at once, so that any of them can be moved."""

_OURS = frozenset({"ipu_lang", "ipu_emu", "ipu_graph", "ipu_debug", "ipu_cli", "ipu_as"})
_MAX_CALLERS = 20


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

    def drive(machine: Machine, max_cycles: int) -> Stop:
        arrays = regions_of(machine, job.case)
        return front(Run(machine, max_cycles, job.case, callers=callers(), arrays=arrays))

    with driver.installed(drive):
        return run_case(job, engine)


def debug_script(script: Script, front: Front, together: Together | None = None) -> int:
    """As `run_script`, with each run given to `front`. A finding makes it fail.

    Tiles are never checked, as their padding is undefined by design.
    """
    from ipu_graph.launches import intercepted  # a case need not wait for it

    findings: list[Finding] = []

    def launch(tiles: Sequence[TileRun]) -> Sequence[Stop]:
        outer = callers()
        runs = [run_of_tile(tile, outer) for tile in tiles]
        return together(runs) if together else _in_turn(front, runs)

    def drive(machine: Machine, max_cycles: int) -> Stop:
        found = check_next_run(machine).findings if script.check else []
        known = len(found)
        stop = front(Run(machine, max_cycles, callers=callers()))
        findings.extend(found[known:])
        return stop

    with driver.installed(drive), intercepted(launch):
        status = run_script(script)
    for finding in findings:
        print(finding.diagnostic, file=sys.stderr)
    return status or int(bool(findings))


def _in_turn(front: Front, runs: Sequence[Run]) -> list[Stop]:
    stops: list[Stop] = []
    for run in runs:
        is_abandoned = stops and stops[-1].reason == "interrupt"
        stops.append(stops[-1] if is_abandoned else front(run))
    return stops


def run_script(script: Script) -> int:
    """Run it as `python` would, and give its exit status. It can then be run afresh."""
    target = script.target
    folder = target.parent if isinstance(target, Path) else Path.cwd()
    try:
        with _as_main(folder, [str(target), *script.argv]):
            if isinstance(target, Path):
                runpy.run_path(str(target), run_name="__main__")
            else:
                runpy.run_module(target, run_name="__main__", alter_sys=True)
    except SystemExit as exit:
        if isinstance(exit.code, int | None):
            return exit.code or 0
        print(exit.code, file=sys.stderr)
        return 1
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            trace = trace.tb_next
        traceback.print_exception(type(error), error, trace)
        return 1
    return 0


@contextmanager
def _as_main(folder: Path, argv: list[str]) -> Iterator[None]:
    path, arguments, known = sys.path[:], sys.argv, set(sys.modules)
    sys.path.insert(0, str(folder))
    sys.argv = argv
    try:
        yield
    finally:
        sys.path[:], sys.argv = path, arguments
        for name in sys.modules.keys() - known:
            file = getattr(sys.modules[name], "__file__", None)
            if isinstance(file, str) and file.endswith(".py") and _is_the_users(name, file):
                del sys.modules[name]


def callers() -> tuple[Caller, ...]:
    """The user's own lines of Python on this thread's stack, innermost first."""
    found = (
        Caller(frame.f_code.co_qualname, Path(frame.f_code.co_filename).absolute(), line)
        for frame, line in traceback.walk_stack(sys._getframe())
        if _is_the_users(frame.f_globals.get("__name__") or "", frame.f_code.co_filename)
        and frame.f_code.co_filename.endswith(".py")
        and getattr(frame.f_globals.get("__spec__"), "parent", "") not in _OURS
    )
    return tuple(islice(found, _MAX_CALLERS))


def _is_the_users(module: str, file: str) -> bool:
    ours = module.partition(".")[0] in _OURS or module == "ipu_apps.base"
    return not (ours or file.startswith(_LIBRARIES) or f"{os.sep}site-packages{os.sep}" in file)


_LIBRARIES = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
