"""`ipu run` of a Python file."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from ipu_cli import report
from ipu_emu import driver
from ipu_emu.machine import Machine
from ipu_emu.stops import Stop
from ipu_emu.user_code.importing import run_as_main
from ipu_emu.user_code.stacks import blamed
from ipu_graph import profile
from ipu_lang.diagnostics import DiagnosticError
from ipu_lang.source import NOWHERE


def run_profiled(script: Path, argv: Sequence[str], engine: str, trace: Path | None) -> None:
    """As `python` would run it, and then the profile of the graphs that it called."""
    trace = trace and trace.absolute()  # the script may change folder

    def drive(machine: Machine, max_cycles: int) -> Stop:
        machine.engine = engine
        return machine.run(max_cycles)

    with nullcontext() if engine == "auto" else driver.installed(drive), profile() as recorded:
        try:
            run_as_main(script, argv)
        except SystemExit as exit:
            if exit.code:
                raise
        except (DiagnosticError, BrokenPipeError):
            raise
        except Exception as error:
            raise DiagnosticError([blamed("python", error, NOWHERE)]) from error
    if recorded.entries:
        report.echo(str(recorded))
    if trace:
        recorded.save(trace)
