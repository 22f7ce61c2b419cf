"""`ipu profile`."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ipu_cli.errors import status_of
from ipu_cli.options.common import OUTPUT
from ipu_cli.options.run import RunCommand, RunOptions, run_options
from ipu_cli.output import report
from ipu_lang.files import write_whole

if TYPE_CHECKING:
    from ipu_emu.cases import Outcome
    from ipu_emu.profiling import Profile
    from ipu_emu.profiling.advice import Suggestion


@click.command("profile", cls=RunCommand)
@run_options
@click.option("--html", type=OUTPUT, metavar="OUT", help="Also write the profile as one web page.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of tables.")
@click.option(
    "--top",
    type=click.IntRange(min=0),
    default=10,
    metavar="N",
    help="The maximum rows in each list, or 0 for all. Default: 10.",
)
def command(launch: RunOptions, html: Path | None, as_json: bool, top: int) -> None:
    """Run a program, and show where its cycles went.

    It takes the options of `ipu run`. After a fault or Ctrl-C, the profile is of the cycles up to
    there.

    \b
    Examples:
      ipu profile scale.asm --case large
      ipu profile scale.asm --html profile.html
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
        outcome, profiles = _run(launch)
    for warning in next(iter(profiles)).warnings:
        if warning not in outcome.job.case.notes:
            report.echo(report.heading("note", warning), err=True)
    problems = [report.render(*finding) for finding in findings(outcome, launch.engine)]
    for problem in problems:
        report.echo(problem + "\n", err=True)
    if as_json:
        click.echo(json.dumps(_as_json(profiles, outcome)))
    else:
        from ipu_cli.output.profile_table import tables

        report.echo("\n\n\n".join(tables(*pair, top) for pair in profiles.items()))
    if html:
        from ipu_emu.profiling.html_report import page

        write_whole(html, page(profiles, [*map(click.unstyle, problems)]).encode(errors="replace"))
        report.echo(f"wrote {report.short_path(html)}", err=True)
    save_dumps(launch.dumps, outcome)
    click.get_current_context().exit(status_of(outcome))


def _run(launch: RunOptions) -> tuple[Outcome, dict[Profile, list[Suggestion]]]:
    from ipu_cli.options.dumps import dump_validator
    from ipu_cli.output.progress import PROGRESS
    from ipu_emu.profiling import profile_case
    from ipu_emu.profiling.advice import advise

    job = launch.build()
    drivers = [PROGRESS, dump_validator(launch.dumps, job.case)]
    outcome, profiles = profile_case(job, launch.engine, drivers)
    return outcome, {profile: advise(profile, outcome) for profile in profiles}


def _as_json(profiles: Mapping[Profile, list[Suggestion]], outcome: Outcome) -> dict[str, object]:
    from ipu_emu.profiling.json_report import as_json

    first, *others = (as_json(*pair) for pair in profiles.items())
    fault = outcome.fault and report.fault_as_json(outcome.fault)
    return {**first, "status": outcome.status, "fault": fault, "other_programs": others}
