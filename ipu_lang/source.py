"""Text as its author wrote it, and places in that text."""

from __future__ import annotations

import codecs
import math
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

from ipu_lang.output_guard import record_inputs

StrPath = str | PathLike[str]

MAX_SIZE = 8_000_000
"""The most characters in a source file, in its expansion, or in one value of a template."""

_ENCODINGS = ["utf_32", "utf_16", "utf_8", "latin_1"]
"""In order of preference. Latin-1 takes any bytes, and stands for Windows-1252."""

# Where it differs from Latin-1. Python's codec would lose the five bytes that it leaves unassigned.
_WINDOWS_1252 = {c: bytes([c]).decode("cp1252", "ignore") or chr(c) for c in range(0x80, 0xA0)}


@dataclass(frozen=True, repr=False)
class Source:
    """The text of one file, with LF line ends and no byte-order mark.

    Dropping those changes no line or column, so positions hold for the file as it was saved.
    """

    text: str
    path: Path | None = None

    @classmethod
    def of(cls, text: str, path: StrPath | None = None) -> Source:
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        return cls(text, None if path is None else Path(path))

    @classmethod
    def read(cls, path: StrPath) -> Source:
        """Read a file in any encoding that editors save. Raises `OSError`."""
        with Path(path).open("rb") as file:
            record_inputs([Path(path)])
            # Enough to exceed the limit in every encoding, without reading a huge file whole.
            return cls.of(decode(file.read(4 * MAX_SIZE + 8)), path)

    @property
    def name(self) -> str:
        return "<source>" if self.path is None else str(self.path)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        """The 1-based line and column of an offset."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def offset(self, line: int, column: int) -> int:
        """The offset of a 1-based position, which is clamped to its line."""
        span = self.line_span(line)
        return min(span.start + max(column, 1) - 1, span.end)

    def line_span(self, line: int) -> Span:
        """A 1-based line without its line end; empty past the end of the text."""
        if line > len(self.line_starts):
            return self.span(len(self.text))
        start = self.line_starts[max(line, 1) - 1]
        end = self.text.find("\n", start)
        return Span(self, start, len(self.text) if end < 0 else end)

    def span(self, start: int, end: int | None = None) -> Span:
        return Span(self, start, start if end is None else end)

    def __repr__(self) -> str:
        return f"Source({self.name!r})"


@dataclass(frozen=True, slots=True)
class Span:
    """Characters `start` up to `end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.position(self.start)[1]

    @property
    def end_line(self) -> int:
        return self.source.position(self.end)[0]

    @property
    def end_column(self) -> int:
        return self.source.position(self.end)[1]

    def __contains__(self, other: Span) -> bool:
        return self.start <= other.start and other.end <= self.end and self.source == other.source

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Encoding:
    """How a file's text is stored: UTF-8, UTF-16 or UTF-32 with a mark, or else Windows-1252."""

    name: str
    mark: bytes = b""

    @classmethod
    def of(cls, data: bytes) -> Encoding:
        from charset_normalizer import from_bytes

        # No threshold: a comment may hold any characters, however unlike prose they are.
        matches = from_bytes(
            data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
        )
        name = min((n for m in matches for n in m.could_be_from_charset), key=_ENCODINGS.index)
        if name in ("utf_16", "utf_32"):  # the mark is kept, and with it the byte order
            mark = data[: len("".encode(name))]
            return cls(name.replace("_", "-") + ("-le" if mark[0] == 0xFF else "-be"), mark)
        mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        return cls("utf-8" if name == "utf_8" else "cp1252", mark)

    def decode(self, data: bytes) -> str:
        data = data.removeprefix(self.mark)
        if self.name == "cp1252":
            return data.decode("latin-1").translate(_WINDOWS_1252)
        return data.decode(self.name)

    def encode(self, text: str) -> bytes:
        """Raises `UnicodeError`."""
        if self.name == "cp1252":
            latin = text.translate({ord(c): code for code, c in _WINDOWS_1252.items()})
            return self.mark + latin.encode("latin-1")
        return self.mark + text.encode(self.name)


def decode(data: bytes) -> str:
    # ASCII needs no detection, and so a short command need not import the library.
    return data.decode() if data.isascii() else Encoding.of(data).decode(data)


NOWHERE = Source("").span(0)
"""The place of a problem that no text is to blame for."""
