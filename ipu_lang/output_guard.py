"""The output guard, which keeps a command from overwriting its inputs or source files.

Only a declared output is checked when it is written: a user's script or harness runs inside the
command, and writes what it likes, as it would under `python`.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ipu_lang.diagnostics import quoted
from ipu_lang.input_files import is_input, recording_inputs

ASSEMBLY = (".asm", ".j2", ".jinja", ".jinja2", ".inc", ".s")
_HAND_WRITTEN = (
    *ASSEMBLY,
    *(".py", ".pyi", ".ipynb", ".c", ".cpp", ".h", ".sv", ".sh", ".md", ".rst"),
    *(".toml", ".ini", ".cfg", ".yaml", ".yml", ".bzl", ".bazel", "makefile", ".gitignore"),
)


class OutputError(OSError):
    """Writing an output would destroy a file."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{quoted(path.name)} {reason}")


_outputs: list[dict[Path, Collection[str]]] = []
"""For each running command, its outputs, each with the hand-written suffixes it may replace."""


@contextmanager
def guarding() -> Iterator[None]:
    """Keep a record of inputs and outputs for the length of one command."""
    _outputs.append({})
    try:
        with recording_inputs():
            yield
    finally:
        _outputs.pop()


def is_guarding() -> bool:
    return bool(_outputs)


def declare_output(path: Path, may_replace: Collection[str] = ()) -> None:
    """Have `path` checked when it is written. `may_replace` lists hand-written suffixes."""
    if _outputs:
        _outputs[-1][path.absolute()] = may_replace


def check_declared(path: Path | None = None) -> None:
    """Check one path if it is a declared output, or all of them. Raises `OSError`."""
    for output, may_replace in _outputs[-1].items() if _outputs else ():
        if path is None or path.absolute() == output:
            check_output(output, may_replace)


def check_output(path: Path, may_replace: Collection[str] = ()) -> None:
    """Refuse an input, a read-only file and a hand-written one. Raises `OSError`."""
    if path.exists() and not path.is_file():
        return  # a device or a pipe has nothing to lose
    if path.exists() and is_hand_written(path, may_replace):
        raise OutputError(path, "is a source file, and would be overwritten")
    if is_input(path):
        raise OutputError(path, "is an input, and would be overwritten")
    # The mode counts too, as root has access to everything.
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise OutputError(path, "is read-only, so it is not overwritten")
    folder = Path(os.path.realpath(path)).parent
    if folder.is_dir() and not os.access(folder, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))


def is_hand_written(path: Path, but_for: Collection[str] = ()) -> bool:
    """Tell by its name, and by that of the file that it links to."""
    kinds = {(p.suffix or p.name).lower() for p in (path, Path(os.path.realpath(path)))}
    return any(kind in _HAND_WRITTEN and kind not in but_for for kind in kinds)
