"""TOML parsing with source positions, which `tomllib` does not report."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ipu_lang.diagnostics import Diagnostic, Fix, Severity, quoted
from ipu_lang.records import record
from ipu_lang.source import MAX_SIZE, Source, Span

KERNEL_FILE = "kernel.toml"
PROJECT_FILE = "ipu.toml"

Reader = Callable[[Path], Source]
KeyPath = tuple[str | int, ...]


@dataclass(eq=False)
class TomlDocument:
    """Nested data, with what has been found wrong in it so far."""

    source: Source
    data: dict[str, Any]
    folder: Path
    """Where relative paths start."""
    code: str = "config"
    """The code of its diagnostics."""
    diagnostics: list[Diagnostic] = field(default_factory=list)

    @classmethod
    def load(cls, path: Path, read: Reader, code: str = "config") -> TomlDocument:
        """Parse a file. One that cannot be read has no data, and a diagnostic."""
        document = cls(Source("", path), {}, path.parent, code)
        try:
            source = document.source = read(path)
            if len(source.text) > MAX_SIZE:
                raise ValueError("it is larger than 8 MB")
            document.data = tomllib.loads(source.text)
        except tomllib.TOMLDecodeError as error:
            document.diagnostics.append(_syntax_error(document.source, str(error), code))
        except (OSError, ValueError, RecursionError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            document.root.report(f"cannot read {path.name}: {cause}")
        return document

    def fresh(self, code: str | None = None) -> TomlDocument:
        """The same data, with nothing found wrong yet."""
        document = replace(self, code=code or self.code, diagnostics=[])
        document.spans = self.spans
        return document

    @property
    def root(self) -> TomlEntry:
        return TomlEntry(self, ())

    @cached_property
    def spans(self) -> dict[KeyPath, tuple[Span, Span]]:
        """The key and the value of each entry."""
        return _Scanner(self.source).scan() if self.data else {}


@record
class TomlEntry:
    """An entry of a document. One that is absent stands where its nearest parent does."""

    document: TomlDocument
    path: KeyPath

    def __truediv__(self, step: str | int) -> TomlEntry:
        return TomlEntry(self.document, (*self.path, step))

    def __str__(self) -> str:
        # The index of a top-level `[[table]]` is noise: the span says which one is meant.
        path = self.path[2:] if self.in_file and self._in_table_array else self.path
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        return quoted("".join(steps).removeprefix("."))

    @property
    def _in_table_array(self) -> bool:
        return len(self.path) > 2 and isinstance(self.path[1], int)

    @property
    def in_file(self) -> bool:
        return self.document.source.path is not None

    @property
    def key(self) -> Span:
        return self._spans()[0]

    @property
    def value(self) -> Span:
        return self._spans()[1]

    @property
    def text(self) -> Span:
        """A string's value, without its quotes."""
        value = self.value
        quotes = len(value.text) - len(value.text.lstrip("\"'"))
        return value.source.span(
            value.start + quotes, max(value.end - quotes, value.start + quotes)
        )

    def _spans(self) -> tuple[Span, Span]:
        for length in range(len(self.path), 0, -1):
            if found := self.document.spans.get(self.path[:length]):
                return found if length == len(self.path) else (found[0], found[0])
        first_line = self.document.source.line_span(1)
        return first_line, first_line

    def diagnostic(self, problem: str, remedy: str = "") -> Diagnostic:
        """An error at the value."""
        return Diagnostic(self.document.code, problem, self.value, remedy)

    def report(
        self, problem: str, remedy: str = "", severity: Severity = "error", fix: Fix | None = None
    ) -> None:
        """Record a problem with the key."""
        code = self.document.code
        self.document.diagnostics.append(
            Diagnostic(code, problem, self.key, remedy, severity, fix=fix)
        )


BACKSLASH_REMEDY = (
    "a backslash between double quotes starts an escape: write the path with `/`, "
    "or put it in single quotes"
)


def _syntax_error(source: Source, message: str, code: str) -> Diagnostic:
    found = re.search(r" \(at (?:line (\d+), column (\d+)|end of document)\)$", message)
    problem = message[: found.start()] if found else message
    at = len(source.text.rstrip())
    if found and found[1]:
        at = source.offset(int(found[1]), int(found[2]))
    line = source.line_span(source.position(at)[0])
    remedy = ""
    if "\\" in line.text and re.search("hex value|Unescaped|Unicode|Illegal|Unterminated", problem):
        remedy = BACKSLASH_REMEDY
    elif odd := re.search("[\u2018\u2019\u201c\u201d\u00a0]", line.text.partition("#")[0]):
        at = line.start + odd.start()
        name = "a no-break space" if odd[0] == "\u00a0" else "a curly quote"
        remedy = f"this is {name} (U+{ord(odd[0]):04X}): type a plain one"
    elif problem == "Invalid value":
        remedy = "text needs quotes, and `true` and `false` are lower case"
    elif problem == "Cannot overwrite a value":
        problem, at = "this key is set twice", line.start
    elif "twice" in problem:
        remedy = "each entry of a list of tables opens with double brackets, like `[[case]]`"
    span = source.span(at, line.end) if at < line.end else line
    return Diagnostic(code, f"not valid TOML: {problem[:1].lower()}{problem[1:]}", span, remedy)


_GAP = re.compile(r"[\s,]*(#.*)?")
_LINE_STRING = r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^']*'"""
_KEY_PART = re.compile(rf"[ \t]*({_LINE_STRING}|[\w-]+)[ \t]*(\.?)")
_SCALAR = re.compile(
    r'"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"{3,5}|' rf"'''.*?'{{3,5}}|{_LINE_STRING}|[^,\]}}#\n]+",
    re.DOTALL,
)


class _Scanner:
    """Walks text that `tomllib` has accepted, so it needs no error handling."""

    def __init__(self, source: Source) -> None:
        self.source, self.text, self.at = source, source.text, 0
        self.spans: dict[KeyPath, tuple[Span, Span]] = {}
        self.last_index: dict[KeyPath, int] = {}

    def scan(self) -> dict[KeyPath, tuple[Span, Span]]:
        table: KeyPath = ()
        while following := self.peek():
            if following == "[":
                table = self.header()
            else:
                self.pair(table)
        return self.spans

    def take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self.text, self.at)
        assert match is not None
        self.at = match.end()
        return match

    def peek(self) -> str:
        while self.take(_GAP)[1]:
            pass
        return self.text[self.at : self.at + 1]

    def key(self, path: KeyPath) -> KeyPath:
        while True:
            part = self.take(_KEY_PART)
            name = tomllib.loads(f"k={part[1]}")["k"] if part[1][0] in "\"'" else part[1]
            path = (*path, name)
            span = self.source.span(*part.span(1))
            self.spans.setdefault(path, (span, span))
            if not part[2]:
                return path
            if path in self.last_index:
                path = (*path, self.last_index[path])

    def header(self) -> KeyPath:
        start = self.at
        brackets = 2 if self.text.startswith("[[", start) else 1
        self.at += brackets
        path = self.key(())
        self.at += brackets
        if brackets == 2:
            index = self.last_index[path] = self.last_index.get(path, -1) + 1
            path = (*path, index)
            self.spans[path] = (self.source.span(start, self.at),) * 2
        return path

    def pair(self, table: KeyPath) -> None:
        path = self.key(table)
        self.at += len("=")
        self.spans[path] = (self.spans[path][0], self.value(path))

    def value(self, path: KeyPath) -> Span:
        opening, start = self.peek(), self.at
        if opening not in "[{":
            return self.source.span(start, start + len(self.take(_SCALAR)[0].rstrip()))
        self.at += 1
        index = 0
        while self.peek() not in "]}":
            if opening == "{":
                self.pair(path)
            else:
                self.spans[(*path, index)] = (self.value((*path, index)),) * 2
                index += 1
        self.at += 1
        return self.source.span(start, self.at)
