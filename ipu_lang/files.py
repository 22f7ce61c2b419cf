"""Atomic file writes."""

from __future__ import annotations

import errno
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from ipu_lang.output_guard import check_declared
from ipu_lang.source import DecodedFile, Source, StrPath


def rewrite(source: Source, text: str) -> None:
    """Save new text over the file that `source` was read from, in its encoding and line ends.

    Raises `OSError`, also if the file has changed since, or if saving would lose a character.
    """
    assert source.path
    write_whole(source.path, _as_saved(source, text))


def rewrite_all(texts: Mapping[Source, str]) -> None:
    """`rewrite` several files. If one fails, or the run is interrupted, none stays changed."""
    new = {source.path: _as_saved(source, text) for source, text in texts.items() if source.path}
    old = {path: path.read_bytes() for path in new}
    try:
        # Every new file is on the disk before the first takes its place.
        with ExitStack() as stack:
            for path, data in new.items():
                file = stack.enter_context(replacing(path))
                file.write(data)
                file.flush()
    except BaseException:
        for path, data in old.items():
            if path.read_bytes() != data:
                write_whole(path, data)
        raise


def _as_saved(source: Source, text: str) -> bytes:
    assert source.path
    name = os.fspath(source.path)
    saved = DecodedFile.of(source.path.read_bytes())
    if Source.of(saved.text).text != source.text:
        raise OSError(errno.EAGAIN, "the file changed while it was being processed", name)
    if not os.access(name, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), name)
    if saved.encoding == "cp1252" and "\0" in saved.text:  # damaged UTF-16, or no text at all
        raise OSError(errno.EILSEQ, f"the file is not valid {saved.encoding}", name)
    try:
        return encoded_like(saved, text)
    except UnicodeError:
        raise OSError(errno.EILSEQ, f"the new text does not fit {saved.encoding}", name) from None


def encoded_like(saved: DecodedFile, text: str) -> bytes:
    """Encode new text with a file's encoding and line ends. Raises `UnicodeError`."""
    return saved.encode(_with_line_ends(text, saved.text))


def _with_line_ends(text: str, model: str) -> str:
    """Each line keeps its own end if no line came or went; else all get the commonest."""
    ends, lines = re.findall(r"\r\n?|\n", model), text.split("\n")
    if len(ends) == len(lines) - 1:
        return "".join(line + end for line, end in zip(lines, [*ends, ""], strict=True))
    return max(("\n", "\r\n", "\r"), key=ends.count).join(lines)


def write_whole(path: StrPath, data: bytes | bytearray | memoryview | str) -> None:
    with replacing(path) as file:
        file.write(data.encode() if isinstance(data, str) else data)


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends well.

    Raises `OSError`, also if `path` is a command's output that the guard refuses.
    """
    target, name = Path(path), Path(path).absolute()
    check_declared(name)
    if target.exists() and not target.is_file():  # a device or a pipe cannot be replaced
        with _errors_naming(path, target), target.open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(target))
    temporary = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}")
    with _errors_naming(path, temporary):
        try:
            with temporary.open("xb") as file:
                yield file
            check_declared(name)  # the command may have read it since
            # On Windows the mode is the read-only flag, which would keep us from cleaning up.
            if target.exists() and sys.platform != "win32":
                shutil.copymode(target, temporary)
            _move_over(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)


def _move_over(temporary: Path, target: Path) -> None:
    try:
        temporary.replace(target)
    except PermissionError:
        # Windows does not replace a file that another process has open, but may let us write it.
        if sys.platform != "win32" or not target.exists():
            raise
        old = target.read_bytes()
        try:
            _overwrite(target, temporary.read_bytes())
        except BaseException:
            _overwrite(target, old)
            raise


def _overwrite(path: Path, data: bytes) -> None:
    """Truncate last, so that the old contents still fit if the disk is full."""
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()


@contextmanager
def _errors_naming(path: StrPath, written: Path) -> Iterator[None]:
    """Put `path` in the error of a failed write, which names no file or the temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, os.fspath(written)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
