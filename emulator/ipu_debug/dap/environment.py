"""A launch's `env`, applied to the adapter's own process, in which the debuggee runs."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from ipu_debug.errors import DebugError
from ipu_lang.diagnostics import quoted

_undo = ExitStack()


def set_environment(variables: Mapping[str, str]) -> None:
    """Replace those of the previous launch. Raises `DebugError`, with nothing changed."""
    for name in variables:
        if not name or "=" in name or "\0" in name:
            raise DebugError(f"{quoted(name)} is not a valid environment variable name")
    _undo.close()
    for name, value in variables.items():
        _undo.callback(_restore, name, os.environ.get(name))
        os.environ[name] = value
    # Python reads this variable only as it starts.
    for folder in reversed(variables.get("PYTHONPATH", "").split(os.pathsep)):
        if folder:
            sys.path.insert(0, entry := str(Path(folder).absolute()))
            _undo.callback(_remove_from_path, entry)


def _restore(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _remove_from_path(entry: str) -> None:
    with suppress(ValueError):
        sys.path.remove(entry)
