"""`ipu optimize`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ipu_cli.errors import WRONG_PROGRAM
from ipu_cli.options.common import (
    FILE,
    OUTPUT,
    case_option,
    defined_case,
    keep_option,
    optimizer_options,
    source_options,
)
from ipu_cli.options.output_paths import check_outputs
from ipu_cli.output import comparisons, report
from ipu_cli.output.loop_table import loop_as_json, loop_lines
from ipu_lang.diagnostics import DiagnosticError, counted
from ipu_lang.files import write_whole
from ipu_lang.loader import load_program
from ipu_lang.project import Case, cases_for

if TYPE_CHECKING:
    from ipu_emu.cases import Job
    from ipu_emu.core.machine import Machine
    from ipu_emu.equivalence import Comparison
    from ipu_lang.optimizer.api import Optimized

_CYCLES_WITHOUT_A_CASE = 10**6


@click.command("optimize")
@click.argument("program", type=FILE)
@click.option("-o", "--output", type=OUTPUT, help="The .asm file to write. Default: stdout.")
@case_option
@source_options
@keep_option
@click.option(
    "--may-alias",
    is_flag=True,
    help="Allow for a loop that loads, through one base CR, what it stored through another.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report and the result as JSON.")
def command(
    program: Path,
    output: Path | None,
    case_name: str | None,
    isa: str | None,
    define: Mapping[str, object],
    include: Sequence[Path],
    keep: tuple[str, ...],
    may_alias: bool,
    as_json: bool,
) -> None:
    """Pack a program's bundles and pipeline its loops.

    PROGRAM is an .asm, a .bin or a .mem. The result is plain assembly, for the defines of one
    case. It is checked as by `ipu equiv` on each case that assembles to the same code, and is not
    written if one differs.
    """
    from ipu_lang.optimizer.api import optimize

    case = defined_case(program, case_name, define)
    if output and output.suffix.lower() in (".bin", ".mem"):
        raise click.UsageError("this writes assembly; for machine code, use `ipu assemble -O`")
    check_outputs([output], case.files, are_sources=True)
    source = load_program(program, isa=isa, include=include, case=case, optimize=False)
    result = optimize(source, optimizer_options(source, keep, may_alias))
    report.show(result.warnings)
    cases = [defined_case(program, other.name, define) for other in cases_for(program)]
    verdicts = list(_check(result, cases or [case], isa, include))
    is_wrong = any(comparison.verdict == "different" for _, comparison in verdicts)
    if output and not is_wrong:
        write_whole(output, result.assembly.text)
    if as_json:
        click.echo(json.dumps(_as_json(result, verdicts, is_wrong)))
    else:
        if not (output or is_wrong):
            click.echo(result.assembly.text, nl=False)
        names = (report.short_path(program), "optimized")
        lines = [*loop_lines(result.loops), *(comparisons.describe(*v, names) for v in verdicts)]
        before, after = len(source.words), counted(len(result.program.words), "bundle")
        if output and not is_wrong:
            lines.append(f"{report.short_path(output)}: {before} -> {after}")
        for line in lines:
            report.echo(line, err=not output)
    if is_wrong:
        report.echo(report.heading("error", "the result differs, so nothing is written"), err=True)
        click.get_current_context().exit(WRONG_PROGRAM)


def _check(
    result: Optimized, cases: Sequence[Case], isa: str | None, include: Sequence[Path]
) -> Iterator[tuple[str | None, Comparison]]:
    from ipu_emu.cases import build
    from ipu_emu.equivalence import Comparison, compare, compare_jobs, compare_stages, with_program

    keep = result.options.keep

    def compare_stage(stage: Job, start: Machine) -> Comparison | None:
        if stage.program.words != result.source.words:
            return None
        optimized = with_program(start, result.program)
        return compare(start, optimized, keep=keep, max_cycles=stage.max_cycles)

    for case in cases:
        name = case.name if case.span or case.kernel else None
        limit = case.max_cycles or (None if name else _CYCLES_WITHOUT_A_CASE)
        try:
            job = build(replace(case, optimize=False, max_cycles=limit), isa, include)
            if job.stages:
                comparison = compare_stages(job, compare_stage)
            elif job.program.words == result.source.words:
                comparison = compare_jobs(job, result.program, keep=keep)
            else:
                continue
        except DiagnosticError as error:  # missing data need not keep the author from the result
            comparison = Comparison("unchecked", report.printable(error.diagnostics[0].problem))
        if name is None and comparison.agrees:
            comparison = replace(comparison, detail="with every CR at reset, as there is no case")
        elif name is None and comparison.verdict == "unchecked":
            comparison = Comparison("unchecked", "there is no case to check the result on")
        yield name, comparison


def _as_json(
    result: Optimized, verdicts: Sequence[tuple[str | None, Comparison]], is_wrong: bool
) -> dict[str, object]:
    return {
        "isa": result.program.isa,
        "bundles": [len(result.source.words), len(result.program.words)],
        "loops": [loop_as_json(loop) for loop in result.loops],
        "cases": [comparisons.as_json(*verdict) for verdict in verdicts],
        "warnings": [report.as_json(warning) for warning in result.warnings],
        "assembly": None if is_wrong else result.assembly.text,
    }
