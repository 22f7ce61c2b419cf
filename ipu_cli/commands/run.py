"""`ipu run`."""

from __future__ import annotations

import json
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ipu_cli.errors import USER_ERRORS, NotRun, describe, status_of
from ipu_cli.options.common import OUTPUT
from ipu_cli.options.run import RunCommand, RunOptions, run_options
from ipu_cli.output import report
from ipu_lang.diagnostics import DiagnosticError

if TYPE_CHECKING:
    from ipu_emu.cases import Outcome


_KEYS = ("isa", "mode", "case", "cycles", "stats", "lr", "flags", "fault", "findings", "expect")


class _Run(RunCommand):
    """With `--json`, a mistake is a result too."""

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except USER_ERRORS as error:
            if ctx.params["as_json"]:
                click.echo(json.dumps(_mistake_as_json(error)))
            raise


@click.command("run", cls=_Run)
@run_options
@click.option("--trace", type=OUTPUT, help="Write the commit trace: a JSON line for each cycle.")
@click.option(
    "--trace-limit",
    type=click.IntRange(min=1),
    default=1000,
    metavar="MB",
    help="End the trace at this size; the run continues. Default: 1000.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def command(launch: RunOptions, trace: Path | None, trace_limit: int, as_json: bool) -> None:
    """Run a program, and compare XMEM with what its case expects.

    PROGRAM is an .asm, a .bin or a .mem. Options override its case in ipu.toml or kernel.toml.
    A Python file is run with ARGS, and then the profile of its graphs is printed; --trace, given
    before the file, saves that as a Chrome trace.

    An ADDRESS counts bytes, in any base, or is `row=N`, or the name of an array of the case. A FILE
    is an .npy array, raw bytes, or `FILE.py:FUNCTION`. TYPE is an element type such as int32, or a
    format such as e4. --load and --expect also take an entry as ipu.toml writes it, in braces.
    A list in --param, --cr or --lr, or commas in --mode or --format, give one run for each.

    \b
    Examples:
      ipu run scale.asm --case large -D rows=64
      ipu run scale.asm --cr 2=4 --load x.npy@0 --dump y.npy@0x8000:512:int32
    """
    if launch.script:
        if launch.case.check:
            raise click.UsageError("a Python file takes no --check; use graph.compile(check=True)")
        if as_json:
            raise click.UsageError("a Python file takes no --json; --trace saves its profile")
        from ipu_cli.commands.run_script import run_profiled
        from ipu_cli.options.tracing import tracing_graphs

        with tracing_graphs(trace, trace_limit):
            run_profiled(launch.script, launch.argv, launch.engine)
        return
    # These need NumPy, which `--help` should not wait for.
    from ipu_cli.options.dumps import dump_validator, save_dumps
    from ipu_cli.output.progress import PROGRESS
    from ipu_cli.output.run_failures import findings
    from ipu_emu.cases import run_case, summary

    job = launch.build()
    drivers = [PROGRESS, dump_validator(launch.dumps, job.case)]
    with ExitStack() as stack:
        if as_json:
            stack.enter_context(redirect_stdout(sys.stderr))  # a harness may print
        if trace:
            from ipu_cli.options.tracing import tracing_cycles

            tracing = tracing_cycles(trace, trace_limit, job.program.revision)
            drivers.append(stack.enter_context(tracing))
        outcome = run_case(job, launch.engine, drivers=drivers)
    for finding in findings(outcome, launch.engine):
        report.echo(report.render(*finding) + "\n", err=True)
    if not as_json:
        report.echo(report.printable_lines(summary(outcome)))
    save_dumps(launch.dumps, outcome)
    if as_json:  # last, so that no mistake can add a second object
        click.echo(json.dumps(_as_json(outcome)))
    click.get_current_context().exit(status_of(outcome))


def _as_json(outcome: Outcome) -> dict[str, object]:
    machine = outcome.machine
    return {
        "isa": machine.revision.name,
        "mode": machine.mode.name,
        "case": outcome.job.case.name if outcome.job.case.span else None,
        "status": outcome.status,
        "cycles": outcome.cycles,
        "stats": {"total_cycles": outcome.cycles, **outcome.counters},
        "lr": list(machine.lr),
        "flags": sorted(machine.flags),
        "fault": outcome.fault and report.fault_as_json(outcome.fault),
        "findings": [
            {**report.as_json(f.diagnostic), "pc": f.pc, "cycle": f.cycle} for f in outcome.findings
        ],
        "expect": [
            {"name": v.region.name, "count": v.count, "wrong": v.wrong} for v in outcome.verdicts
        ],
    }


def _mistake_as_json(error: Exception) -> dict[str, object]:
    diagnostics = error.diagnostics if isinstance(error, DiagnosticError) else ()
    return {
        **dict.fromkeys(_KEYS),
        "status": "unchecked" if isinstance(error, NotRun) else "error",
        "message": click.unstyle(describe(error)),
        "diagnostics": [report.as_json(diagnostic) for diagnostic in diagnostics],
    }
