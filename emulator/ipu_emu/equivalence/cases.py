"""Comparing two programs from the state in which a case starts them."""

from __future__ import annotations

import copy
import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import replace

from ipu_emu.cases import Job, run_case
from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.faults import Fault
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_emu.equivalence.checker import Comparison, Verdict, compare, with_program
from ipu_lang.binary.program import Program

_SEVERITY: Sequence[Verdict] = ("proved", "tested", "unchecked", "different")
_MAX_RUNS = 16
"""Of a harness that runs its program more often, only the first runs are compared."""


def compare_jobs(
    job: Job,
    other: Job | Program,
    *,
    keep: Sequence[str] = (),
    within: Sequence[range] | None = None,
    engine: str = "auto",
) -> Comparison:
    """Compare each run of a job's program with the other's, and return the weakest verdict.

    A `Program` starts from the same state. A `Job`, which may be of another revision, sets up its
    own. For a kernel that has stages, see `compare_stages`.
    """
    starts, fault = starting_states(job, engine)
    if isinstance(other, Job):
        others, _ = starting_states(other, engine)
    else:
        others = [with_program(start, other) for start in starts]
    comparisons = [
        compare(first, second, keep=keep, within=within, max_cycles=job.max_cycles)
        for first, second in zip(starts, others, strict=False)
    ]
    unchecked = Comparison("unchecked", "the case never starts the program", fault=fault)
    return weakest(comparisons or [unchecked])


def compare_stages(
    job: Job, compare_stage: Callable[[Job, Machine], Comparison | None], engine: str = "auto"
) -> Comparison:
    """Return the weakest verdict on the stages of a kernel.

    `compare_stage` gets a stage's job and the machine that it starts on, and gives None to skip it.
    """
    stages: list[Job] = []
    comparisons: list[Comparison] = []

    def visit(machine: Machine) -> None:
        if len(comparisons) < _MAX_RUNS and (found := compare_stage(stages[-1], machine)):
            comparisons.append(found)

    fault = _visit_starts(job, engine, visit, stages.append)
    unchecked = Comparison("unchecked", "no stage of the case runs this program", fault=fault)
    return weakest(comparisons or [unchecked])


def weakest(comparisons: Iterable[Comparison]) -> Comparison:
    return max(comparisons, key=lambda comparison: _SEVERITY.index(comparison.verdict))


def starting_states(job: Job, engine: str) -> tuple[list[Machine], Fault | None]:
    starts: list[Machine] = []

    def visit(machine: Machine) -> None:
        if machine.program == job.program and len(starts) < _MAX_RUNS:
            starts.append(copy.copy(machine))

    return starts, _visit_starts(job, engine, visit)


def _visit_starts(
    job: Job,
    engine: str,
    visit: Callable[[Machine], None],
    on_start: Callable[[Job], None] = lambda _: None,
) -> Fault | None:
    """Run the case, as a harness or a stage may prepare a run from the one before it."""

    def drive(machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
        visit(machine)
        return run_next(machine, max_cycles)

    plain = replace(job, case=replace(job.case, check=False))
    drivers = [Driver(Layer.OBSERVE, drive)]
    with redirect_stdout(io.StringIO()):
        return run_case(plain, engine, judged=False, drivers=drivers, on_start=on_start).fault
