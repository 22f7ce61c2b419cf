"""Running one case as a test, for `ipu test` and pytest."""

from __future__ import annotations

import io
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import click

from ipu_cli.errors import USER_ERRORS, describe
from ipu_cli.output import report
from ipu_cli.output.report import AnnotatedDiagnostic
from ipu_lang.diagnostics import Diagnostic, DiagnosticError, merged
from ipu_lang.project import Case, Region, load_project
from ipu_lang.project.case_lookup import usable_cases_under
from ipu_lang.project.hook import is_unavailable
from ipu_lang.records import record
from ipu_lang.source import Source

if TYPE_CHECKING:
    from ipu_emu.cases import Outcome

Status = Literal["passed", "failed", "error", "unchecked", "updated"]


@record
class CaseResult:
    program: Path
    name: str
    """Empty if `program` is a configuration file whose cases cannot be read."""
    status: Status
    """`error` if the case could not run."""
    message: str = ""
    """In colour."""
    file: str | None = None
    line: int | None = None
    cycles: int | None = None
    seconds: float = 0.0
    output: str = ""
    """What its harness or its hooks printed."""
    warnings: tuple[str, ...] = ()
    """About its data, whether or not it passed."""

    @classmethod
    def of(cls, case: Case, status: Status, message: str = "") -> CaseResult:
        assert case.program
        return cls(case.program, case.name, status, message)

    @property
    def is_failure(self) -> bool:
        return self.status in ("failed", "error")


Trial = Callable[[Case], CaseResult]


class Suite(NamedTuple):
    cases: list[Case]
    broken: list[CaseResult]
    """An error for each configuration file that cannot be read, which spares the others."""


def collect(paths: Sequence[Path]) -> Suite:
    """Find each case once, however the paths overlap. Raises `DiagnosticError`.

    The cases carry their settings, so a file that is saved later changes none of them.
    """
    read = cache(Source.read)
    found = [usable_cases_under(path, read) for path in paths]
    cases = {(c.program, c.name, bool(c.kernel)): c for usable, _ in found for c in usable}
    by_file: dict[Path, list[AnnotatedDiagnostic]] = {}
    for problem in merged(problem for _, problems in found for problem in problems):
        by_file.setdefault(Path(problem.span.source.name), []).append(AnnotatedDiagnostic(problem))
    broken = [_failure(Case("", file), "error", problems) for file, problems in by_file.items()]
    project_of = cache(lambda folder: replace(load_project(folder, read), read=Source.read))
    pinned = [replace(c, project=project_of(c.program.parent)) for c in cases.values() if c.program]
    return Suite(pinned, broken)


def try_case(
    case: Case, engine: str = "auto", check: bool = False, update: Collection[Path] = ()
) -> CaseResult:
    """No mistake of the user's is raised. The goldens in `update` are written, and not judged."""
    started, output = time.perf_counter(), io.StringIO()
    warned: list[str] = []
    recording = warnings.catch_warnings(record=True)
    with redirect_stdout(output), redirect_stderr(output), recording as raised:
        try:
            result = _run(replace(case, check=check or case.check), engine, update, warned)
        except DiagnosticError as error:
            result = _failure(case, "error", [AnnotatedDiagnostic(d) for d in error.diagnostics])
            if is_unavailable(error):
                result = _unchecked(case, f"not run: {error.diagnostics[0].message}")
        except USER_ERRORS as error:
            result = CaseResult.of(case, "error", describe(error))
    for warning in raised:
        place = f"{report.short_path(Path(warning.filename))}:{warning.lineno}: "
        is_ours = warning.category.__module__.startswith("ipu_")
        text = f"{'' if is_ours else place}{warning.message}"
        warned.append(click.unstyle(report.heading("warning", text)))
    result = replace(result, warnings=tuple(warned))
    seconds = time.perf_counter() - started
    return replace(result, seconds=seconds, output=report.printable_lines(output.getvalue()))


def updating(cases: Iterable[Case], engine: str, check: bool) -> Iterator[CaseResult]:
    """One at a time. The first case that names a golden may write it, and the rest must match."""
    from ipu_lang.project.kernel.regions import golden_files

    settled = set[Path]()
    for case in cases:
        goldens = golden_files(case)
        yield try_case(case, engine, check, goldens - settled)
        settled |= goldens


def _run(case: Case, engine: str, update: Collection[Path], warned: list[str]) -> CaseResult:
    # A process that only hands out cases need not wait for NumPy.
    from ipu_cli.output.run_failures import findings
    from ipu_emu.cases import build, run_case, update_goldens
    from ipu_emu.cases.outcome import UNCHECKED

    job = build(case)
    case = job.case
    warned += (click.unstyle(report.render(warning)) for warning in job.data_warnings)
    judged = tuple(region for region in case.expect if region.file not in update)
    if missing := [region for region in judged if region.file and not region.file.exists()]:
        return _failure(case, "failed", [_missing_golden(region) for region in missing])
    outcome = run_case(replace(job, case=replace(case, expect=judged)), engine)
    if outcome.interrupted:  # a debugger was stopped, which must end the other tests too
        raise KeyboardInterrupt
    if excuse := _excuse_for_fault(outcome):
        result = _unchecked(case, f"not run to its end: {excuse}")
    elif found := findings(outcome, engine):
        result = _failure(case, "failed", found)
    elif written := update_goldens(replace(outcome, job=job), update, engine):
        result = CaseResult.of(case, "updated", "; ".join(map(_wrote, written)))
    elif case.checked and not outcome.job.case.unjudged:
        result = CaseResult.of(case, "passed", report.printable("; ".join(case.notes)))
    else:
        ran = outcome.job.case
        reason = "; ".join(ran.notes) if ran.unjudged else "it has no `expect`"
        result = _unchecked(case, f"{UNCHECKED}: {reason}")
    return replace(result, cycles=outcome.cycles)


def _excuse_for_fault(outcome: Outcome) -> str:
    """A library kernel is not to blame for a set-up that only its own harness can give it."""
    case, fault = outcome.job.case, outcome.fault
    if not (fault and case.kernel):
        return ""
    if case.is_improvised:
        return "; ".join(case.notes)
    for name, option in outcome.machine.revision.options.items():
        if option.default is None and name not in case.options and f"`{name}`" in fault.problem:
            return f"{fault.problem}, in `options` of a case of ipu.toml"
    return ""


def _unchecked(case: Case, reason: str) -> CaseResult:
    return CaseResult.of(case, "unchecked", report.printable(reason))


def _failure(case: Case, status: Status, found: Sequence[AnnotatedDiagnostic]) -> CaseResult:
    result = CaseResult.of(case, status, "\n\n".join(report.render(*finding) for finding in found))
    first = found[0].diagnostic
    return replace(result, file=first.file, line=first.line) if first.file else result


def _missing_golden(region: Region) -> AnnotatedDiagnostic:
    from ipu_emu.cases.data_files import generator_hint

    assert region.file and region.span
    problem = f"the golden file {report.short_path(region.file)} does not exist"
    remedy = "make it, or let `ipu test --update` save the program's output"
    if hint := generator_hint(region):
        remedy = f"{hint}, or let `ipu test --update` save the program's output"
    return AnnotatedDiagnostic(Diagnostic("data", problem, region.span, remedy))


def _wrote(region: Region) -> str:
    assert region.file and region.shape is not None
    kind = region.format.name if region.format else region.dtype
    return f"wrote {report.short_path(region.file)}, {kind}{list(region.shape)}"
