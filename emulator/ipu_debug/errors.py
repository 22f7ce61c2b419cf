"""`DebugError`, and the other exceptions that a user's input can cause."""

import os

from ipu_emu.engines.tiering import EngineError
from ipu_lang.binary.program import BinaryError
from ipu_lang.diagnostics import DiagnosticError
from ipu_lang.project import CaseError


class DebugError(ValueError):
    """A request cannot be carried out. It has changed nothing, and the message says why."""


class OptimizedOutError(DebugError):
    """No register of an optimized program holds the value of a name."""


MISTAKES = (DebugError, DiagnosticError, BinaryError, CaseError, EngineError, OSError)


def message_of(error: Exception) -> str:
    """For one of `MISTAKES`."""
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{os.fsdecode(error.filename)}: {error.strerror}"
    if isinstance(error, DiagnosticError):
        return "\n".join(str(d) if d.file else d.message for d in error.diagnostics)
    return str(error)
