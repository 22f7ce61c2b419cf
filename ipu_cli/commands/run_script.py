"""`ipu run` of a Python file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from ipu_cli.errors import WRONG_PROGRAM, explain
from ipu_cli.output import report
from ipu_emu.core import driver
from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_emu.user_code.importing import run_as_main
from ipu_emu.user_code.stacks import blamed
from ipu_graph import profile
from ipu_lang.diagnostics import DiagnosticError
from ipu_lang.source import NOWHERE


def run_profiled(script: Path, argv: Sequence[str], engine: str) -> None:
    """Run it as `python` would, and then print the profile of the graphs that it called."""

    def drive(machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
        machine.engine = engine
        return run_next(machine, max_cycles)

    drivers = [] if engine == "auto" else [Driver(Layer.SET_UP, drive)]
    with driver.installed(*drivers), profile() as recorded:
        status = run_as_main(script, argv, _report)
    if status:
        click.get_current_context().exit(status)
    if recorded.entries:
        report.echo(str(recorded))


def _report(error: Exception) -> int:
    if isinstance(error, DiagnosticError | BrokenPipeError):
        return explain(error) or WRONG_PROGRAM
    explain(DiagnosticError([blamed("python", error, NOWHERE)]))
    return WRONG_PROGRAM
