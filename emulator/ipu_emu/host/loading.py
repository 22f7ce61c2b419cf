"""Program loading for the host API, which accepts non-canonical words too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from ipu_lang.binary.detection import detect_revision
from ipu_lang.binary.program import BinaryError, Program, split_words
from ipu_lang.isa import HOST_DEFAULT, REVISIONS, revision_from_environment
from ipu_lang.loader import load_program
from ipu_lang.project import settings_for
from ipu_lang.source import Source, StrPath

_TEXT_SUFFIXES = (".asm", ".j2", ".mem")


def read_program(path: StrPath, isa: str | None = None) -> Program:
    """Read an `.asm`, a `.mem`, or a binary of any name. `isa` is the revision to expect.

    Raises `OSError`, `BinaryError` or `AssemblyError`.
    """
    path = Path(path)
    if path.suffix.lower() in _TEXT_SUFFIXES:
        return load_program(path, isa=isa)
    try:
        return program_from_binary(path.read_bytes(), isa or _configured(path))
    except BinaryError as error:
        raise BinaryError(f"{path}: {error}") from None


def program_from_binary(data: bytes, isa: str | None = None) -> Program:
    readings = {
        name: split_words(data, revision.word_bytes)
        for name, revision in REVISIONS.items()
        if len(data) % revision.word_bytes == 0
    }
    return Program.from_binary(data, _revision(readings, isa))


def program_from_words(words: Sequence[int], isa: str | None = None) -> Program:
    readings = {
        name: words
        for name, revision in REVISIONS.items()
        if all(0 <= word < 1 << 8 * revision.word_bytes for word in words)
    }
    return Program.from_words(words, _revision(readings, isa) or HOST_DEFAULT)


def _configured(path: Path) -> str | None:
    return settings_for(Source("", path)).isa


def _revision(readings: Mapping[str, Sequence[int]], isa: str | None) -> str | None:
    configured = revision_from_environment()
    expected = isa or (configured if configured in readings else None)
    return detect_revision(readings, strict=False, expected=expected)
