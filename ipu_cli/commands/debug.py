"""`ipu debug`."""

from __future__ import annotations

from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ipu_cli.errors import status_of
from ipu_cli.options.run import RunCommand, RunOptions, run_options
from ipu_cli.output import report

if TYPE_CHECKING:
    from ipu_debug.run import Run
    from ipu_debug.terminal.prompt import Prompt
    from ipu_emu.core.stops import Stop


@click.command("debug", cls=RunCommand)
@run_options
def command(launch: RunOptions) -> None:
    """Step through a program, forwards and backwards.

    It takes the options of `ipu run`, and stops before the first bundle; `help` there lists the
    commands. A Python file is run with ARGS, and stops when it first runs the emulator.

    \b
    Examples:
      ipu debug scale.asm --case large --check
      ipu debug my_harness.py --rows 4
    """
    # These need NumPy, which `--help` should not wait for.
    from ipu_debug.sources.find_source import SourceFinder
    from ipu_debug.terminal.console import Console
    from ipu_debug.terminal.prompt import Prompt
    from ipu_debug.terminal.session import TerminalSession

    assert launch.case.program
    folders = [launch.case.program.parent, Path.cwd()]
    session = TerminalSession(Console(), SourceFinder(folders, launch.case.define, launch.include))
    prompt = Prompt(session, stops_on_entry=True)
    status = _debug_script(launch, prompt) if launch.script else _debug_case(launch, prompt)
    click.get_current_context().exit(status)


def _debug_case(launch: RunOptions, prompt: Prompt) -> int:
    from ipu_cli.options.dumps import check_dumps, save_dumps
    from ipu_debug.core.debuggee import debug_case
    from ipu_emu.cases import summary

    job = launch.build()
    prompt.session.breakpoints.caught |= {"halt"}
    here = Path.cwd()

    def front(run: Run) -> Stop:
        check_dumps(launch.dumps, run.machine, job.case)
        with chdir(here):  # a harness runs in its case's folder, which may not be the user's
            return prompt.drive(run)

    outcome = debug_case(job, front, launch.engine)
    if not outcome.interrupted:
        report.echo(report.printable_lines(summary(outcome)))
    save_dumps(launch.dumps, outcome)
    return 0 if outcome.interrupted else status_of(outcome)


def _debug_script(launch: RunOptions, prompt: Prompt) -> int:
    from ipu_debug.core.debuggee import Script, debug_script

    def front(run: Run) -> Stop:
        if launch.engine != "auto":
            run.machine.engine = launch.engine
        return prompt.drive(run)

    assert launch.script
    try:
        return debug_script(Script(launch.script, launch.argv, launch.case.check), front)
    except KeyboardInterrupt:
        if not prompt.has_quit:
            raise
    return 0
