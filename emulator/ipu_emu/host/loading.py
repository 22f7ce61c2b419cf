"""Program loading for the host API, which accepts non-canonical words too."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ipu_lang.binary.program import BinaryError, Program
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.isa.encoding import decode_slot, is_canonical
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
    readings = {}
    for name in _candidates(isa):
        if len(data) % REVISIONS[name].word_bytes == 0:
            with suppress(BinaryError):
                readings[name] = program = Program.from_binary(data, name)
                if _is_canonical(program):
                    return program
    return _likeliest(readings, isa) or Program.from_binary(data, isa or _fitting(len(data)))


def program_from_words(words: Sequence[int], isa: str | None = None) -> Program:
    readings = {}
    for name in _candidates(isa):
        with suppress(BinaryError):
            readings[name] = program = Program.from_words(words, name)
            if program.words == tuple(words) and _is_canonical(program):
                return program
    return _likeliest(readings, isa) or Program.from_words(words, _candidates(isa)[0])


def _configured(path: Path) -> str | None:
    return settings_for(Source("", path)).isa


def _candidates(isa: str | None) -> list[str]:
    first = isa or os.environ.get("IPU_ISA")
    return sorted(REVISIONS, key=lambda name: name != first)


def _fitting(size: int) -> str | None:
    return next((name for name, r in REVISIONS.items() if size % r.word_bytes == 0), None)


def _is_canonical(program: Program) -> bool:
    return all(is_canonical(program.revision, word) for word in set(program.words))


def _likeliest(readings: Mapping[str, Program], isa: str | None) -> Program | None:
    """Of the readings of hand-made words, the one that looks most like an assembler's."""
    if isa:
        return readings.get(isa)
    return max(readings.values(), key=_share_assembled, default=None)


def _share_assembled(program: Program) -> tuple[float, float]:
    """Of its words, and of its slots."""
    revision, words = program.revision, program.words
    whole = sum(is_canonical(revision, word) for word in words)
    slots = sum(_slots_assembled(revision, word) for word in words) / len(revision.slots)
    return whole / len(words), slots / len(words)


def _slots_assembled(revision: Revision, word: int) -> int:
    operations = (decode_slot(revision, slot, word) for slot in revision.slots)
    return sum(
        o is not None and o.bits == o.slot.bits.get(word) << o.slot.bits.low for o in operations
    )
