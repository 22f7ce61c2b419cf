"""`Program`: machine code, and the `.bin` and `.mem` formats."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ipu_lang.binary.detection import detect_revision
from ipu_lang.diagnostics import quoted
from ipu_lang.isa import REVISIONS, Revision, revision_named
from ipu_lang.isa.operands import parse_number

if TYPE_CHECKING:
    from ipu_lang.assembler.listing import Listing


class BinaryError(ValueError):
    """Machine code cannot be read."""


@dataclass(frozen=True)
class Program:
    revision: Revision
    words: tuple[int, ...] = field(repr=False)
    listing: Listing | None = field(default=None, compare=False, repr=False)
    """The source of each bundle, if the program was assembled from one."""
    hardware: bool = False
    """Whether its files leave out the slots that only simulation has."""

    def __post_init__(self) -> None:
        if len(self.words) > self.revision.capacity:
            limit = self.revision.capacity
            raise BinaryError(
                f"the program has {len(self.words)} bundles, and the limit is {limit}"
            )

    def __deepcopy__(self, memo: object) -> Program:
        return self

    @property
    def isa(self) -> str:
        return self.revision.name

    @cached_property
    def binary(self) -> bytes:
        """The contents of its `.bin` file."""
        size = (self.hardware and self.revision.hardware_word_bytes) or self.revision.word_bytes
        return b"".join(word.to_bytes(size, "little") for word in self._file_words)

    @property
    def mem(self) -> str:
        """The contents of its `.mem` file."""
        return "".join(f"0x0{word:x}\n" for word in self._file_words)

    @property
    def _file_words(self) -> list[int]:
        low = min(s.bits.low for s in self.revision.slots if s.hardware or not self.hardware)
        return [word >> low for word in self.words]

    @classmethod
    def from_words(cls, words: Sequence[int], isa: str | None = None) -> Program:
        """Raises `BinaryError`, also when `isa` is None and the words do not tell it."""
        revision = revision_named(isa) if isa else _detect(dict.fromkeys(REVISIONS, words))
        for address, word in enumerate(words):
            if not 0 <= word < 1 << 8 * revision.word_bytes:
                raise BinaryError(
                    f"bundle {address} is not a valid word of revision {revision.name}"
                )
        return cls(revision, tuple(word % (1 << revision.word_bits) for word in words))

    @classmethod
    def from_binary(cls, data: bytes, isa: str | None = None) -> Program:
        sizes = {name: revision_named(name).word_bytes for name in ([isa] if isa else REVISIONS)}
        readings = {
            name: split_words(data, size) for name, size in sizes.items() if len(data) % size == 0
        }
        if not readings:
            size = " or ".join(map(str, sorted(set(sizes.values()))))
            raise BinaryError(
                f"{len(data)} bytes are not a whole number of {size}-byte bundles; "
                "the file is truncated, is for the hardware target, or is not a program"
            )
        isa = isa or _detect(readings).name
        return cls.from_words(readings[isa], isa)

    @classmethod
    def from_mem(cls, text: str, isa: str | None = None) -> Program:
        words = []
        for number, line in enumerate(text.splitlines(), start=1):
            if line := line.strip():
                word = parse_number(line)
                if word is None and "\0" in text:
                    raise BinaryError("this is not the text of a `.mem`; it may be a `.bin`")
                if word is None:
                    raise BinaryError(f"line {number}: {quoted(line)} is not a number")
                words.append(word)
        return cls.from_words(words, isa)


def split_words(data: bytes, size: int) -> list[int]:
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]


def _detect(readings: Mapping[str, Sequence[int]]) -> Revision:
    if not any(readings.values()):
        raise BinaryError("the program is empty")
    if name := detect_revision(readings):
        return REVISIONS[name]
    raise BinaryError(
        "no revision's assembler writes these words for the emulator; if they are a program for "
        f"it, name its revision with --isa or IPU_ISA ({', '.join(sorted(REVISIONS))})"
    )
