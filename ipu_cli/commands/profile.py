"""`ipu profile`."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ipu_cli.errors import WRONG_PROGRAM, status_of
from ipu_cli.options.common import OUTPUT
from ipu_cli.options.run import RunCommand, RunOptions, run_options
from ipu_cli.output import report
from ipu_lang.files import write_whole

if TYPE_CHECKING:
    from ipu_emu.cases import Job, Outcome
    from ipu_emu.profiling.report import Report


@click.command("profile", cls=RunCommand)
@run_options
@click.option("--html", type=OUTPUT, metavar="OUT", help="Also write the profile as one web page.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of tables.")
@click.option(
    "--precision", is_flag=True, help="Run fp32 beside NX8, and show what each store loses."
)
@click.option("--strict", is_flag=True, help="Exit with status 1 if the audit of [tables] fails.")
@click.option(
    "--top",
    type=click.IntRange(min=0),
    default=10,
    metavar="N",
    help="The maximum rows in each list, or 0 for all. Default: 10.",
)
def command(
    launch: RunOptions, html: Path | None, as_json: bool, precision: bool, strict: bool, top: int
) -> None:
    """Run a program, and show where its cycles went.

    It takes the options of `ipu run`. After a fault or Ctrl-C, the profile is of the cycles up to
    there.

    \b
    Examples:
      ipu profile scale.asm --case large
      ipu profile scale.asm --html profile.html
      ipu profile scale.asm --format e4 --precision
    """
    # These need NumPy, which `--help` should not wait for.
    from ipu_cli.options.dumps import save_dumps
    from ipu_cli.output.run_failures import findings

    if launch.script:
        raise click.UsageError(
            "profile the .asm or .bin, and name its harness with --app; "
            "`ipu run` shows the profile of a Python file's graphs"
        )
    with redirect_stdout(sys.stderr) if as_json else nullcontext():  # a harness may print
        outcome, reports = _run(launch, precision)
    problems = [report.render(*finding) for finding in findings(outcome, launch.engine)]
    audits = [audit for each in reports for audit in each.audits]
    problems += (report.render(problem) for audit in audits for problem in audit.problems)
    for problem in problems:
        report.echo(problem + "\n", err=True)
    if as_json:
        click.echo(json.dumps(_as_json(reports, outcome)))
    else:
        from ipu_cli.output.profile_table import tables

        report.echo("\n\n\n".join(tables(each, top) for each in reports))
    if html:
        from ipu_emu.profiling.html_report import page

        write_whole(html, page(reports, [*map(click.unstyle, problems)]).encode(errors="replace"))
        report.echo(f"wrote {report.short_path(html)}", err=True)
    save_dumps(launch.dumps, outcome)
    status = status_of(outcome)
    if strict and not all(audit.passed for audit in audits):
        status = status or WRONG_PROGRAM
    click.get_current_context().exit(status)


def _run(launch: RunOptions, precision: bool) -> tuple[Outcome, list[Report]]:
    from ipu_cli.options.dumps import dump_validator
    from ipu_cli.output.progress import PROGRESS
    from ipu_emu.profiling.report import report_case

    job = launch.build()
    if precision:
        _require_nx8(job)
    drivers = [PROGRESS, dump_validator(launch.dumps, job.case)]
    outcome, reports = report_case(job, launch.engine, drivers, precision=precision)
    notes = [warning for warning in reports[0].profile.warnings if warning not in job.case.notes]
    if precision and not any(each.precision for each in reports):
        notes.append("no precision is measured, as the harness ran nothing in NX8")
    for note in notes:
        report.echo(report.heading("note", note), err=True)
    return outcome, reports


def _require_nx8(job: Job) -> None:
    revision, case = job.program.revision, job.case
    scaled = [mode.name for mode in revision.modes.values() if mode.scaled]
    purpose = "--precision compares NX8 with fp32"
    if not scaled:
        raise click.UsageError(f"{purpose}, and revision {revision.name} has no NX8")
    if case.mode and case.mode not in scaled:
        remedy = "--format, such as e4" if case.kernel else f"--mode {scaled[0]} and NX8 data"
        raise click.UsageError(
            f"{purpose}, but this run is in {case.mode}; choose an NX8 case, or give {remedy}"
        )


def _as_json(reports: Sequence[Report], outcome: Outcome) -> dict[str, object]:
    from ipu_emu.profiling.json_report import as_json

    first, *others = map(as_json, reports)
    fault = outcome.fault and report.fault_as_json(outcome.fault)
    return {**first, "status": outcome.status, "fault": fault, "other_programs": others}
