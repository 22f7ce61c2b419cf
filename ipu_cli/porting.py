"""Checking planned ports by running their cases, and the result for each file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from ipu_emu.cases import Job
from ipu_emu.core.machine import Machine
from ipu_emu.equivalence import Comparison
from ipu_emu.equivalence.ports import compare_port, compare_starts, harness_starts, job_of
from ipu_lang.diagnostics import Diagnostic, DiagnosticError, errors, quoted
from ipu_lang.porting.allocation import Host
from ipu_lang.porting.api import Includers, Plan, plan_ports
from ipu_lang.porting.draft import note
from ipu_lang.porting.port import Port, PortedProgram
from ipu_lang.project import Case, cases_for
from ipu_lang.records import record
from ipu_lang.source import NOWHERE, Source

Result = Literal["up-to-date", "checked", "unchecked", "needs-work"]
_WEAKEST_LAST: Sequence[Result] = ("checked", "unchecked", "needs-work")


@record
class CaseCheck:
    case: Case
    comparison: Comparison | None = None
    obstacle: str = ""
    """Why the case gives no verdict."""


@dataclass
class FileResult:
    source: Source
    result: Result
    reason: str = ""
    notes: list[Diagnostic] = field(default_factory=list)
    checks: list[CaseCheck] = field(default_factory=list)
    port: Port | None = None
    program: PortedProgram | None = None
    """None for an included file."""


def port_files(
    sources: Sequence[Source], isa: str, includers: Includers
) -> tuple[Plan, list[FileResult]]:
    """Port and check files in memory."""
    checker = _Checker()
    planned = partial(plan_ports, isa=isa, includers=includers, run_harness=checker.run_harness)
    plan = planned(sources)
    results = [FileResult(source, "up-to-date") for source in plan.current]
    results += (FileResult(s, "needs-work", notes=notes) for s, notes in plan.refused.items())
    for port in plan.ports:
        own = checker.results(port)
        if any(check.comparison and check.comparison.witness for r in own for check in r.checks):
            (strict,) = planned([program.source for program in port.programs], is_strict=True).ports
            own = checker.results(strict) if strict.texts != port.texts else own
        results += own
    return plan, sorted(results, key=lambda result: result.source.name)


class _Checker:
    def __init__(self) -> None:
        self.starts: dict[tuple[Path | None, str], list[Machine]] = {}
        """For each case with a harness, the states from which that ran the old program."""

    def run_harness(self, case: Case) -> Host | None:
        key = (case.program, case.name)
        if key not in self.starts:
            try:
                self.starts[key] = harness_starts(job_of(case))
            except (DiagnosticError, OSError):
                return None  # the check runs it again, and reports why
        first = next(iter(self.starts[key]), None)
        return Host(case.name, first.mode.name, _crs(first)) if first else None

    def results(self, port: Port) -> list[FileResult]:
        """Give each program its result, and each included file the weakest of them."""
        results = [FileResult(p.source, "needs-work", port=port, program=p) for p in port.programs]
        for result in () if port.needs_work else results:
            self._check(port, result)
        weakest = max((result.result for result in results), key=_WEAKEST_LAST.index)
        programs = {program.source for program in port.programs}
        reason = f"with {', '.join(sorted(source.path.name for source in programs if source.path))}"
        changed = (s for s, text in port.texts.items() if s not in programs and text != s.text)
        results += (FileResult(source, weakest, reason, port=port) for source in changed)
        by_path = {result.source.path: result for result in results}
        for diagnostic in port.notes:
            by_path.get(diagnostic.span.source.path, results[0]).notes.append(diagnostic)
        for result in results if weakest == "needs-work" else ():
            result.result = weakest
            if not errors(result.notes):
                result.reason = "it is ported together with a file that needs work"
        return results

    def _check(self, port: Port, result: FileResult) -> None:
        assert result.program
        for case in result.program.cases:
            try:
                check = self._check_case(port, result.program, case, result.notes)
            except (DiagnosticError, OSError) as error:
                obstacle = f"the case {quoted(case.name)} cannot run: {_cause(error)}"
                check = CaseCheck(case, obstacle=obstacle)
            result.checks.append(check)
        obstacles = [check.obstacle for check in result.checks if check.obstacle]
        if errors(result.notes):
            result.result = "needs-work"
        elif obstacles or not result.checks:
            result.result, result.reason = "unchecked", next(iter(obstacles), "it has no case")
        else:
            result.result = "checked"

    def _check_case(
        self, port: Port, program: PortedProgram, case: Case, notes: list[Diagnostic]
    ) -> CaseCheck:
        assert case.program
        host, name = program.hosts.get(case.name), f"the case {quoted(case.name)}"
        if host and host.mode in port.rules.modes:
            new_mode = port.rules.new_mode(host.mode)
            return CaseCheck(case, obstacle=f"{name} is in {host.mode}, which {new_mode} replaces")
        read = port.reader(Source.read)
        after = job_of(next(c for c in cases_for(case.program, read) if c.name == case.name), read)
        if starts := self.starts.get((case.program, case.name)):
            if len({tuple(_crs(start)[cr] for cr in program.converted) for start in starts}) > 1:
                return CaseCheck(case, obstacle=f"the harness of {name} changes a CR between runs")
            comparison, outside = (
                compare_starts(starts, after, program.changed_crs[case.name]),
                None,
            )
            notes += _harness_errors(after)
        else:
            comparison, outside = compare_port(job_of(case), after)
        if comparison.verdict == "unchecked":
            cause = comparison.fault.problem if comparison.fault else comparison.detail
            return CaseCheck(case, comparison, f"{name} did not finish before the port: {cause}")
        notes += _differences(port, case, comparison)
        for diagnostic in _differences(port, case, outside) if outside else ():
            problem = f"outside its declared outputs, {diagnostic.problem}"
            notes.append(replace(diagnostic, problem=problem, remedy="", severity="warning"))
        return CaseCheck(case, comparison)


def _crs(machine: Machine) -> dict[int, int]:
    return dict(enumerate(machine.view("cr").cast("I")))


def _cause(error: Exception) -> str:
    return error.diagnostics[0].message if isinstance(error, DiagnosticError) else str(error)


def _harness_errors(job: Job) -> Iterator[Diagnostic]:
    try:
        harness_starts(job)
    except (DiagnosticError, OSError) as error:
        span = error.diagnostics[0].span if isinstance(error, DiagnosticError) else NOWHERE
        problem = f"the harness must change, as it fails on {job.program.isa}"
        yield note(span, problem, _cause(error), "warning")


def _differences(port: Port, case: Case, comparison: Comparison) -> Iterator[Diagnostic]:
    if (witness := comparison.witness) is None:
        return
    before, after = witness.sides
    origin = before.origin or after.origin
    assert case.span
    problem = (
        f"the case {quoted(case.name)} differs in {witness.place}, {comparison.detail}: "
        f"{before.value} before the port, and {after.value} after"
    )
    remedy = port.rules.store_note if after.value == "0.0" else "port this part by hand"
    yield note(origin.span if origin else case.span, problem, remedy)
