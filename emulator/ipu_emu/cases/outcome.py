"""The outcome of a case, and its summary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np

from ipu_emu.cases.compare import RegionVerdict
from ipu_emu.cases.job import Job
from ipu_emu.cases.regions import read_region
from ipu_emu.core.faults import Fault
from ipu_emu.core.machine import Machine
from ipu_lang.diagnostics import counted
from ipu_lang.project import Case
from ipu_lang.records import record

if TYPE_CHECKING:
    from ipu_emu.checking import Finding

Status = Literal["passed", "failed", "unchecked", "interrupted"]

UNCHECKED = "ran, not checked"
_SHOWN = 6


@record
class Outcome:
    job: Job
    machine: Machine
    cycles: int
    counters: Counter[str]
    fault: Fault | None = None
    interrupted: bool = False
    verdicts: tuple[RegionVerdict, ...] = ()
    """Empty unless the run finished."""
    findings: tuple[Finding, ...] = ()
    """Those of the run-time checks."""
    stages: tuple[Job, ...] = ()
    """The job of each run in turn: the case's own, or its stages. A harness gives none."""

    @property
    def finished(self) -> bool:
        return not (self.fault or self.interrupted)

    @property
    def status(self) -> Status:
        if self.interrupted:
            return "interrupted"
        if self.fault or self.findings or not all(verdict.passed for verdict in self.verdicts):
            return "failed"
        return "passed" if self.verdicts and self.job.case.checked else "unchecked"


def summary(outcome: Outcome) -> str:
    """A table whose last line is the result. A fault and a mismatch have more to say themselves."""
    rows = list(_rows(outcome))
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:<{width}}  {text}" for label, text in rows)


def _rows(outcome: Outcome) -> Iterator[tuple[str, str]]:
    job, machine, counters = outcome.job, outcome.machine, outcome.counters
    assert job.case.program

    def share(counter: str) -> str:
        cycles = counters[counter]
        return f"{counted(cycles, 'cycle')} ({cycles / max(outcome.cycles, 1):.1%})"

    yield "program", job.case.program.name + (f", case {job.case.name}" if job.case.span else "")
    reason = job.isa_reason if job.isa_reason == "detected" else f"from {job.isa_reason}"
    yield "revision", f"{job.program.isa} ({reason}), mode {machine.mode.name}{_formats(job.case)}"
    if job.stages:
        yield "stages", ", ".join(s.case.program.name for s in outcome.stages if s.case.program)
    yield "cycles", f"{outcome.cycles:,}"
    yield "multiplier", share("mult_active_cycles")
    yield "accumulator", share("acc_active_cycles")
    yield "idle", share("idle_cycles") + (", past the last bundle" * bool(counters["idle_cycles"]))
    yield "XMEM", ", ".join(counted(counters[f"xmem_{kind}s"], kind) for kind in ("read", "write"))
    if machine.flags:
        yield "flags", ", ".join(sorted(machine.flags))
    if job.case.check:
        yield "checks", ", ".join(dict.fromkeys(f.code for f in outcome.findings)) or "no findings"
    yield from ((verdict.region.name, verdict.headline) for verdict in outcome.verdicts)
    for region in job.case.unjudged if outcome.finished else ():
        values = read_region(machine, region)
        first = " ".join(f"{value:.6g}" for value in values.flat[:_SHOWN])
        extent = f"from {np.min(values):.6g} to {np.max(values):.6g}"
        yield (
            region.name,
            f"{list(values.shape)} {extent}: {first}{' ...' * (values.size > _SHOWN)}",
        )
    if outcome.fault:
        yield "result", f"failed: {outcome.fault.kind} fault"
    else:
        yield "result", UNCHECKED if outcome.status == "unchecked" else outcome.status


def _formats(case: Case) -> str:
    """The mode does not tell which of the NX8 formats the arrays have."""
    formats = (region.format for region in (*case.load, *case.expect, *case.unjudged))
    names = dict.fromkeys(form.name for form in formats if form and form.is_nx8)
    return f", format {' and '.join(names)}" if names else ""
