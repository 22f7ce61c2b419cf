"""The IPU's assembly language. Nothing here prints, exits or needs NumPy.

PYTEST_DONT_REWRITE: pytest would warn that the debugger has imported this before it.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from ipu_lang import pickles
from ipu_lang.diagnostics import AssemblyError, Diagnostic

if TYPE_CHECKING:
    from ipu_lang.api import assemble, check
    from ipu_lang.binary.disassembler import disassemble
    from ipu_lang.binary.program import BinaryError, Program
    from ipu_lang.loader import load_program

__all__ = [
    "AssemblyError",
    "BinaryError",
    "Diagnostic",
    "Program",
    "assemble",
    "check",
    "disassemble",
    "load_program",
]

# Imported on first use, so that running a binary does not wait for the parser.
_MODULES = {
    "assemble": "api",
    "check": "api",
    "disassemble": "binary.disassembler",
    "load_program": "loader",
    "BinaryError": "binary.program",
    "Program": "binary.program",
}

pickles.install()


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
