"""`ipu equiv`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ipu_cli.errors import WRONG_PROGRAM
from ipu_cli.options.common import FILE, keep_option, optimizer_options
from ipu_cli.options.run import overridden, set_up_options
from ipu_cli.output import comparisons, report
from ipu_lang.diagnostics import quoted
from ipu_lang.loader import is_machine_code, load_program
from ipu_lang.paths import absolute
from ipu_lang.project import Case, cases_for
from ipu_lang.project.case_lookup import cases_named
from ipu_lang.source import Source

if TYPE_CHECKING:
    from ipu_emu.cases import Job
    from ipu_emu.core.machine import Machine
    from ipu_emu.equivalence import Comparison


@click.command("equiv")
@click.argument("a", type=FILE)
@click.argument("b", type=FILE)
@set_up_options
@keep_option
@click.option("--json", "as_json", is_flag=True, help="Print the verdicts as a JSON list.")
def command(
    a: Path,
    b: Path,
    case_name: str | None,
    include: tuple[Path, ...],
    engine: str,
    keep: tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Check that two programs compute the same.

    They must leave the same XMEM, row metadata, flags and mask. Each case of A, or else of B, gives
    the CRs and LRs for one verdict. `proved` holds for all data. `tested` means the same bits on
    the case's data and on seeded data. `different` comes with a witness, and exits with status 1.
    -O applies to B alone.

    \b
    Examples:
      ipu equiv plain.asm tuned.asm
      ipu equiv scale.asm scale.asm -O --cr 5=3
    """
    cases = cases_for(a) or cases_for(b)
    if case_name is not None:
        cases = cases_named([case_name], cases, a)
    names = (report.short_path(a), report.short_path(b))
    results = []
    for case in cases or [Case(folder=Path.cwd())]:
        comparison = _compare(case, absolute(a), absolute(b), flags, include, keep, engine)
        name = case.name if cases else None
        results.append((name, comparison))
        if not as_json:
            report.echo(comparisons.describe(name, comparison, names))
    if as_json:
        click.echo(json.dumps([comparisons.as_json(*result) for result in results]))
    if not all(comparison.agrees for _, comparison in results):
        click.get_current_context().exit(WRONG_PROGRAM)


def _compare(
    case: Case,
    a: Path,
    b: Path,
    flags: Mapping[str, Any],
    include: Sequence[Path],
    keep: Sequence[str],
    engine: str,
) -> Comparison:
    from ipu_emu.cases import build  # `--help` should not wait for NumPy
    from ipu_emu.equivalence import compare_jobs

    case, isa = overridden(case, flags), flags["isa"]
    job = build(replace(_for_program(case, a), optimize=False), isa, include)
    for note in job.case.notes:
        report.echo(report.heading("note", note), err=True)
    if job.stages:
        return _compare_stages(job, a, b, case.optimize, include, keep, engine)
    options = optimizer_options(job.program, keep)
    own = [overridden(other, flags) for other in cases_for(b) if other.name == case.name]
    if own and (other := build(own[0], isa, include)).program.revision is not job.program.revision:
        return compare_jobs(job, other, keep=options.keep, engine=engine)
    other_case = _for_program(case, b)
    program = load_program(b, isa=isa, include=include, case=other_case, optimize=case.optimize)
    if program.revision is not job.program.revision:
        raise click.UsageError(
            f"{report.short_path(a)} is of revision {job.program.isa} and {report.short_path(b)} "
            f"of {program.isa}, whose CRs differ; give both a case named {quoted(case.name)}"
        )
    return compare_jobs(job, program, keep=options.keep, engine=engine)


def _compare_stages(
    job: Job,
    a: Path,
    b: Path,
    optimize: bool | None,
    include: Sequence[Path],
    keep: Sequence[str],
    engine: str,
) -> Comparison:
    """Run both programs in place of each stage that runs either."""
    from ipu_emu.equivalence import compare, compare_stages, with_program

    def compare_stage(stage: Job, start: Machine) -> Comparison | None:
        if stage.case.program not in (a, b):
            return None
        first, second = (
            load_program(path, include=include, case=_for_program(stage.case, path), optimize=own)
            for path, own in ((a, False), (b, optimize))
        )
        return compare(
            with_program(start, first),
            with_program(start, second),
            keep=optimizer_options(first, keep).keep,
            max_cycles=stage.max_cycles,
        )

    return compare_stages(job, compare_stage, engine)


def _for_program(case: Case, program: Path) -> Case:
    """Lend a case to a program. One that is no template takes no defines."""
    from ipu_lang.templates import is_template

    if program == case.program:
        return case
    takes_defines = not is_machine_code(program) and is_template(Source.read(program))
    define = case.define if takes_defines or case.kernel else {}
    return replace(case, program=program, define=define, isa=None)
