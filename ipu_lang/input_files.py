"""The record of the files that a command reads, for the output guard."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any


@dataclass
class _Record:
    inputs: dict[object, Path] = field(default_factory=dict)
    """By `_identity`."""
    records_opens: bool = False


_commands: list[_Record] = []


@contextmanager
def recording_inputs() -> Iterator[None]:
    """Keep a record for the length of one command."""
    _commands.append(_Record())
    try:
        yield
    finally:
        _commands.pop()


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


def is_input(path: Path) -> bool:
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
