"""The output guard, which keeps a command from overwriting its inputs or source files.

Only a declared output is checked when it is written: a user's script or harness runs inside the
command, and writes what it likes, as it would under `python`.
"""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

ASSEMBLY = (".asm", ".j2", ".jinja", ".jinja2", ".inc", ".s")
_HAND_WRITTEN = (
    *ASSEMBLY,
    *(".py", ".pyi", ".ipynb", ".c", ".cpp", ".h", ".sv", ".sh", ".md", ".rst"),
    *(".toml", ".ini", ".cfg", ".yaml", ".yml", ".bzl", ".bazel", "makefile", ".gitignore"),
)


class OutputError(OSError):
    """Writing an output would destroy a file."""

    def __init__(self, path: Path, reason: str) -> None:
        from ipu_lang.diagnostics import quoted  # that module imports this one

        super().__init__(f"{quoted(path.name)} {reason}")


@dataclass
class _Record:
    inputs: dict[object, Path] = field(default_factory=dict)
    """By `_identity`."""
    outputs: dict[Path, Collection[str]] = field(default_factory=dict)
    """Each with the hand-written kinds of file that it may replace."""
    records_opens: bool = False


_commands: list[_Record] = []


@contextmanager
def guarding() -> Iterator[None]:
    """Keep a record of inputs and outputs for the length of one command."""
    _commands.append(_Record())
    try:
        yield
    finally:
        _commands.pop()


def is_guarding() -> bool:
    return bool(_commands)


def record_inputs(paths: Iterable[Path]) -> None:
    """Note files that the command reads, or will."""
    if _commands:
        _commands[-1].inputs.update((_identity(path), path.absolute()) for path in paths)


@contextmanager
def recording_opens(enabled: bool = True) -> Iterator[None]:
    """Note every file that is opened for reading, as users' Python does not tell us of them."""
    if not _commands:
        yield
        return
    _install_audit_hook()
    record = _commands[-1]
    before, record.records_opens = record.records_opens, enabled
    try:
        yield
    finally:
        record.records_opens = before


def declare_output(path: Path, may_replace: Collection[str] = ()) -> None:
    """Have `path` checked when it is written. `may_replace` lists hand-written suffixes."""
    if _commands:
        _commands[-1].outputs[path.absolute()] = may_replace


def check_declared(path: Path | None = None) -> None:
    """Check one path if it is a declared output, or all of them. Raises `OSError`."""
    for output, may_replace in _commands[-1].outputs.items() if _commands else ():
        if path is None or path.absolute() == output:
            check_output(output, may_replace)


def check_output(path: Path, may_replace: Collection[str] = ()) -> None:
    """Refuse an input, a read-only file and a hand-written one. Raises `OSError`."""
    if path.exists() and not path.is_file():
        return  # a device or a pipe has nothing to lose
    if path.exists() and is_hand_written(path, may_replace):
        raise OutputError(path, "is a source file, and would be overwritten")
    if _is_input(path):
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


def _is_input(path: Path) -> bool:
    identity = _identity(path)
    known = _commands[-1].inputs.get(identity) if _commands else None
    return known is not None and _identity(known) == identity  # a deleted file's inode is reused


def _identity(path: Path) -> object:
    """Give a value that all names of a file share, whether they are symbolic or hard links."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    except ValueError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


@cache
def _install_audit_hook() -> None:
    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _commands and _commands[-1].records_opens:
            file, _, flags = arguments
            if not isinstance(file, int) and not flags & (os.O_WRONLY | os.O_CREAT):
                path = Path(os.fsdecode(file))
                if os.path.isfile(path):  # noqa: PTH113 - the method may raise
                    record_inputs([path])

    sys.addaudithook(on_event)
