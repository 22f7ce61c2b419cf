"""Faults, mismatches and findings of a run, as diagnostics."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ipu_cli.output import report
from ipu_cli.output.comparisons import ALIASING_REMEDY
from ipu_cli.output.report import AnnotatedDiagnostic
from ipu_emu.cases import Job, LastWriter, Outcome, RegionVerdict, last_stores
from ipu_emu.cases.setup_hints import suspects
from ipu_emu.core.driver import installed
from ipu_emu.core.faults import Fault
from ipu_emu.core.machine import Machine
from ipu_emu.core.source_locations import origin_of, placed
from ipu_lang.diagnostics import Diagnostic
from ipu_lang.source import NOWHERE


def findings(outcome: Outcome, engine: str = "auto") -> list[AnnotatedDiagnostic]:
    checks = [AnnotatedDiagnostic(finding.diagnostic) for finding in outcome.findings]
    found = checks + _of_the_end(outcome, engine)
    if found and not outcome.interrupted:
        odd = (f"note: {suspect}" for suspect in suspects(outcome.job, outcome.machine))
        notes = [*found[-1].notes, *odd, *_broken_assumption(outcome.job, engine)]
        found[-1] = found[-1]._replace(notes=notes)
    return found


def _broken_assumption(job: Job, engine: str) -> list[str]:
    """Say so if an optimized program fails because its loads passed a store."""
    if job.unoptimized in (None, job.program):
        return []
    from ipu_emu.equivalence import compare_jobs

    assert job.unoptimized
    aliasing = compare_jobs(
        replace(job, program=job.unoptimized), job.program, engine=engine
    ).aliasing
    return [f"note: {aliasing}; {ALIASING_REMEDY}"] if aliasing else []


def _of_the_end(outcome: Outcome, engine: str) -> list[AnnotatedDiagnostic]:
    """A mismatch costs a second run, which watches for the stores of the wrong elements."""
    if outcome.fault:
        return [_fault(outcome.fault, outcome.machine)]
    if outcome.interrupted:
        return [_interruption(outcome)]
    failed = [verdict for verdict in outcome.verdicts if not verdict.passed]
    if not failed:
        return []
    from ipu_cli.output.format_notes import conflict_finder, format_notes  # slow to import

    addresses = [difference.address for verdict in failed for difference in verdict.first]
    conflicts = conflict_finder(outcome)
    with installed(conflicts.driver):
        stores = last_stores(outcome.job, addresses, engine)
    *others, last = (_mismatch(verdict, stores) for verdict in failed)
    return [*others, last._replace(notes=[*last.notes, *format_notes(outcome, conflicts.found)])]


def _fault(fault: Fault, machine: Machine) -> AnnotatedDiagnostic:
    code = f"{fault.kind} {fault.number}" if fault.number else fault.kind
    span, related = placed(fault.origin)
    doing = f", in `{fault.instruction}`" if fault.instruction else ""
    notes = [f"at cycle {fault.cycle}, bundle {fault.pc}{doing}"]
    if fault.kind == machine.revision.cycle_limit.kind:
        notes += [*_counters(machine), "if the run needs more cycles, raise --max-cycles"]
    return AnnotatedDiagnostic(
        Diagnostic(code, fault.problem, span, fault.values, related=related), notes
    )


def _interruption(outcome: Outcome) -> AnnotatedDiagnostic:
    machine = outcome.machine
    span, related = placed(origin_of(machine, machine.pc))
    problem = f"interrupted at cycle {machine.cycles}, bundle {machine.pc}"
    diagnostic = Diagnostic("", problem, span, severity="warning", related=related)
    return AnnotatedDiagnostic(diagnostic, _counters(machine))


def _counters(machine: Machine) -> list[str]:
    registers = ", ".join(f"lr{i} = {value}" for i, value in enumerate(machine.lr) if value)
    return [registers] if registers else []


def _mismatch(verdict: RegionVerdict, stores: Mapping[int, LastWriter]) -> AnnotatedDiagnostic:
    region, first = verdict.region, verdict.first[0]
    element = f"{region.name}{list(first.index)}"
    store = stores.get(first.address)
    span, related = placed(store.origin if store else None, region.span or NOWHERE)
    if store is None:
        label = f"the program never stored {element}"
    else:
        label = f"bundle {store.bundle} stored {element} at cycle {store.cycle}"
    problem = f"{region.name}: {verdict.headline}"
    diagnostic = Diagnostic("mismatch", problem, span, label, related=related)
    return AnnotatedDiagnostic(diagnostic, list(_differences(verdict, stores)))


def _differences(verdict: RegionVerdict, stores: Mapping[int, LastWriter]) -> Iterator[str]:
    """Each names its store only if that is not the one shown above them."""
    blames = [_blame(stores.get(difference.address)) for difference in verdict.first]
    for line, blame in zip(verdict.lines(), blames, strict=True):
        yield line if blame == blames[0] else f"{line}; {blame}"
    if more := verdict.wrong - len(verdict.first):
        yield f"and {more} more; the largest error is {verdict.largest_error:.6g}"


def _blame(store: LastWriter | None) -> str:
    if store is None:
        return "never stored"
    place = report.place(store.origin.span) if store.origin else f"bundle {store.bundle}"
    return f"stored by {place}"
