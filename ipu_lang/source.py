"""Source files, their encodings, and spans of their text."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_right
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from ipu_lang.input_files import record_inputs
from ipu_lang.records import record

StrPath = str | PathLike[str]

MAX_SIZE = 8_000_000
"""The most characters in a source file, in its expansion, or in one value of a template."""

_MARK_SIZES = {"utf_8": 3, "utf_16": 2, "utf_32": 4, "latin_1": 0}
"""The encodings that are read. Latin-1 takes any bytes, and stands for Windows-1252."""

_ENCODING_OF_MARK = {
    b"": "utf-8",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
}
"""For writing back in the same byte order, which `charset_normalizer` does not report."""

# Where it differs from Latin-1. Python's codec would lose the five bytes that it leaves unassigned.
_WINDOWS_1252 = {c: bytes([c]).decode("cp1252", "ignore") or chr(c) for c in range(0x80, 0xA0)}


@record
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


@record(slots=True)
class Span:
    """Characters `start` up to `end` of a source."""

    source: Source
    start: int
    end: int

    def __hash__(self) -> int:
        return hash((self.start, self.end))

    def __getstate__(self) -> list[object]:
        return [self.source, self.start, self.end]

    def __setstate__(self, state: list[Any]) -> None:
        self.source, self.start, self.end = state  # type: ignore[misc]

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


@record
class DecodedFile:
    """A file's text, and how it is stored: UTF-8, marked UTF-16 or UTF-32, or else Windows-1252."""

    text: str
    encoding: str
    mark: bytes

    @classmethod
    def of(cls, data: bytes) -> DecodedFile:
        from charset_normalizer import from_bytes

        # Code is not prose, so no sample of it is scored: the first encoding that fits wins.
        match = from_bytes(
            data, steps=1, chunk_size=0, cp_isolation=list(_MARK_SIZES), preemptive_behaviour=False
        ).best()
        assert match is not None  # any bytes are Latin-1
        text = str(match)
        if match.encoding == "latin_1":
            # A marked UTF-8 file ends up here once an editor has added Windows-1252 to it.
            body = text.removeprefix(codecs.BOM_UTF8.decode("latin-1"))
            return cls(body.translate(_WINDOWS_1252), "cp1252", data[: len(text) - len(body)])
        mark = data[: _MARK_SIZES[match.encoding]] if match.bom else b""
        return cls(text, _ENCODING_OF_MARK[mark], mark)

    def encode(self, text: str) -> bytes:
        """Encode new text as this file was. Raises `UnicodeError`."""
        if self.encoding == "cp1252":
            latin = text.translate({ord(c): code for code, c in _WINDOWS_1252.items()})
            return self.mark + latin.encode("latin-1")
        return self.mark + text.encode(self.encoding)


def decode(data: bytes) -> str:
    return DecodedFile.of(data).text


NOWHERE = Source("").span(0)
"""The span of a problem that has no source location."""
