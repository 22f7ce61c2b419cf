"""What went wrong in a run, at the source line that is to blame."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ipu_cli import report
from ipu_cli.report import Finding
from ipu_emu.cases import Outcome, Store, Verdict, last_stores
from ipu_emu.cases.suspects import suspects
from ipu_emu.faults import Fault
from ipu_emu.machine import Machine
from ipu_emu.origins import origin_of, placed
from ipu_lang.diagnostics import Diagnostic
from ipu_lang.source import NOWHERE


def findings(outcome: Outcome, engine: str = "auto") -> list[Finding]:
    checks = [Finding(finding.diagnostic) for finding in outcome.findings]
    found = checks + _of_the_end(outcome, engine)
    if found and not outcome.interrupted:
        odd = (f"note: {suspect}" for suspect in suspects(outcome.job, outcome.machine))
        found[-1] = found[-1]._replace(notes=[*found[-1].notes, *odd])
    return found


def _of_the_end(outcome: Outcome, engine: str) -> list[Finding]:
    """A mismatch costs a second run, which watches for the stores of the wrong elements."""
    if outcome.fault:
        return [_fault(outcome.fault, outcome.machine)]
    if outcome.interrupted:
        return [_interruption(outcome)]
    failed = [verdict for verdict in outcome.verdicts if not verdict.passed]
    addresses = [difference.address for verdict in failed for difference in verdict.first]
    stores = last_stores(outcome.job, addresses, engine) if failed else {}
    return [_mismatch(verdict, stores) for verdict in failed]


def _fault(fault: Fault, machine: Machine) -> Finding:
    code = f"{fault.kind} {fault.number}" if fault.number else fault.kind
    span, related = placed(fault.origin)
    doing = f", in `{fault.instruction}`" if fault.instruction else ""
    notes = [f"at cycle {fault.cycle}, bundle {fault.pc}{doing}"]
    if fault.kind == machine.revision.cycle_limit.kind:
        notes += [*_counters(machine), "if the run is only long, allow more with --max-cycles"]
    return Finding(Diagnostic(code, fault.problem, span, fault.values, related=related), notes)


def _interruption(outcome: Outcome) -> Finding:
    machine = outcome.machine
    span, related = placed(origin_of(machine, machine.pc))
    problem = f"interrupted at cycle {machine.cycles}, bundle {machine.pc}"
    diagnostic = Diagnostic("", problem, span, severity="warning", related=related)
    return Finding(diagnostic, _counters(machine))


def _counters(machine: Machine) -> list[str]:
    registers = ", ".join(f"lr{i} = {value}" for i, value in enumerate(machine.lr) if value)
    return [registers] if registers else []


def _mismatch(verdict: Verdict, stores: Mapping[int, Store]) -> Finding:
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
    return Finding(diagnostic, list(_differences(verdict, stores)))


def _differences(verdict: Verdict, stores: Mapping[int, Store]) -> Iterator[str]:
    """Each names its store only if that is not the one shown above them."""
    blames = [_blame(stores.get(difference.address)) for difference in verdict.first]
    for line, blame in zip(verdict.lines(), blames, strict=True):
        yield line if blame == blames[0] else f"{line}; {blame}"
    if more := verdict.wrong - len(verdict.first):
        yield f"and {more} more; the largest error is {verdict.largest_error:.6g}"


def _blame(store: Store | None) -> str:
    if store is None:
        return "never stored"
    place = report.place(store.origin.span) if store.origin else f"bundle {store.bundle}"
    return f"stored by {place}"
