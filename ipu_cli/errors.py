"""Conversion of a user's error to a message and an exit status."""

from __future__ import annotations

import errno
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ipu_cli.output import report
from ipu_lang.binary.program import BinaryError
from ipu_lang.diagnostics import DiagnosticError
from ipu_lang.project import CaseError

if TYPE_CHECKING:
    from ipu_emu.cases import Outcome

WRONG_PROGRAM = 1
WRONG_CALL = 2
INTERRUPTED = 130
BROKEN_PIPE = 141

USER_ERRORS = (DiagnosticError, BinaryError, CaseError, OSError, MemoryError)


class NotRun(DiagnosticError):
    """A case needs Python that cannot be run here, which is no failure."""


def status_of(outcome: Outcome) -> int:
    return {"failed": WRONG_PROGRAM, "interrupted": INTERRUPTED}.get(outcome.status, 0)


def explain(error: BaseException) -> int | None:
    """Tell the user, and give the exit status. None for our own bug, which keeps its traceback."""
    if isinstance(error, KeyboardInterrupt):
        report.echo("interrupted", err=True)
        return INTERRUPTED
    if not isinstance(error, USER_ERRORS):
        return None
    _drop_unwritable_output()
    if isinstance(error, NotRun):
        report.show(replace(found, severity="warning") for found in error.diagnostics)
        report.echo(report.heading("note", "the case is not run, so it is unchecked"), err=True)
        return 0
    if _is_broken_pipe(error):
        return BROKEN_PIPE
    report.echo(describe(error), err=True)
    if isinstance(error, DiagnosticError):
        # A setting that no file holds came from an option.
        return WRONG_PROGRAM if error.diagnostics[0].file else WRONG_CALL
    return WRONG_PROGRAM if isinstance(error, BinaryError) else WRONG_CALL


def describe(error: Exception) -> str:
    """The message for one of `USER_ERRORS`."""
    if isinstance(error, DiagnosticError):
        return "\n\n".join(map(report.render, error.diagnostics))
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return report.heading("error", "there is not enough memory")
    if isinstance(error, OSError) and error.strerror:
        name = report.short_path(os.fsdecode(error.filename)) if error.filename else "output"
        return report.heading("error", f"{name}: {error.strerror}")
    return report.heading("error", str(error).removeprefix(f"{Path.cwd()}{os.sep}"))


def _is_broken_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError):  # its C library has no EPIPE here
        return error.errno in (errno.EINVAL, errno.EPIPE) and not error.filename
    return isinstance(error, BrokenPipeError)


def _drop_unwritable_output() -> None:
    """Python would try again on exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
