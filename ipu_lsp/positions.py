"""Conversion between spans and LSP URIs and positions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from ipu_lang.diagnostics import Edit
from ipu_lang.paths import absolute, file_key
from ipu_lang.source import Source, Span

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


@dataclass(frozen=True)
class OpenBuffer:
    """One version of a file that the client has open."""

    uri: str
    version: int
    source: Source
    mark: str
    """A byte-order mark, which the client counts and the source has lost."""
    line_end: str

    @classmethod
    def of(cls, uri: str, version: int, text: str) -> OpenBuffer:
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        line_end = "\r\n" if "\r\n" in text else "\n"
        return cls(uri, version, Source.of(text, path_of(uri)), mark, line_end)


def path_of(uri: str) -> Path | None:
    """None for a buffer that is no file, such as one that was never saved."""
    path = to_fs_path(uri)
    if path and path[1:2] == ":":  # pygls lowers a drive letter, which Windows writes as a capital
        path = path[0].upper() + path[1:]
    return absolute(Path(path)) if path and Path(path).name and "\0" not in path else None


@dataclass(frozen=True)
class Positions:
    encoding: str
    buffers: Iterable[OpenBuffer]
    """The one that a request is about is last, as only it can stand for a source with no path."""

    def offset(self, source: Source, position: types.Position) -> int:
        line = source.line_span(position.line + 1)
        mark = self._mark(line)
        codec, size = _CODECS[self.encoding]
        units = (mark + line.text).encode(codec, "replace")[: position.character * size]
        return line.start + max(len(units.decode(codec, "ignore")) - len(mark), 0)

    def span(self, source: Source, where: types.Range) -> Span:
        return source.span(self.offset(source, where.start), self.offset(source, where.end))

    def spliced(self, buffer: OpenBuffer, where: types.Range, new: str) -> str:
        """The client's text once it has replaced a range."""
        span, text = self.span(buffer.source, where), buffer.source.text
        before, after = (
            part.replace("\n", buffer.line_end) for part in (text[: span.start], text[span.end :])
        )
        keeps_mark = where.start != types.Position(0, 0)
        return buffer.mark * keeps_mark + before + new + after

    def position(self, source: Source, offset: int) -> types.Position:
        line, column = source.position(offset)
        if source.text.isascii() and not self._mark(source.span(offset - column + 1)):
            return types.Position(line - 1, column - 1)
        before = source.span(offset - column + 1, offset)
        return types.Position(line - 1, self.units(self._mark(before) + before.text))

    def units(self, text: str) -> int:
        codec, size = _CODECS[self.encoding]
        return len(text) if text.isascii() else len(text.encode(codec, "replace")) // size

    def range(self, span: Span) -> types.Range:
        start, end = (self.position(span.source, offset) for offset in (span.start, span.end))
        return types.Range(start, end)

    def uri(self, path: Path | None) -> str:
        """As the client wrote it, if the file is open: clients escape a path in different ways."""
        buffer = self._buffer(path)
        return buffer.uri if buffer else absolute(path or Path()).as_uri()

    def location(self, span: Span) -> types.Location:
        return types.Location(self.uri(span.source.path), self.range(span))

    def text_edit(self, edit: Edit) -> types.TextEdit:
        buffer = self._buffer(edit.span.source.path)
        text = edit.text.replace("\n", buffer.line_end) if buffer else edit.text
        return types.TextEdit(self.range(edit.span), text)

    def workspace_edit(self, edits: Iterable[Edit]) -> types.WorkspaceEdit:
        changes: dict[str, list[types.TextEdit]] = defaultdict(list)
        for edit in edits:
            changes[self.uri(edit.span.source.path)].append(self.text_edit(edit))
        return types.WorkspaceEdit(changes=dict(changes))

    def _mark(self, line: Span) -> str:
        buffer = self._buffer(line.source.path) if line.start == 0 else None
        return buffer.mark if buffer and buffer.source == line.source else ""

    def _buffer(self, path: Path | None) -> OpenBuffer | None:
        return self._by_path.get(path) or (self._by_key.get(file_key(path)) if path else None)

    @cached_property
    def _by_path(self) -> Mapping[Path | None, OpenBuffer]:
        return {buffer.source.path: buffer for buffer in self.buffers}

    @cached_property
    def _by_key(self) -> Mapping[str, OpenBuffer]:
        return {file_key(path): buffer for path, buffer in self._by_path.items() if path}
