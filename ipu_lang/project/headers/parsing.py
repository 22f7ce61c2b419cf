"""Parsing of header comments and their values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.project.schema import parse_integer, wrong
from ipu_lang.records import record
from ipu_lang.source import Source, Span

_QUOTED = r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'"""
TUPLE = "tuple[int, ...]"
TYPES: Mapping[str, type] = {"int": int, "bool": bool, "str": str, TUPLE: tuple}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@record
class Header:
    """A Jinja comment that opens with a word like `ipu:params`, alone on its line."""

    title: Span
    body: Span

    @classmethod
    def find(cls, source: Source, word: str) -> Header | None:
        opening = re.search(rf"\{{#-?\s*({word})[ \t]*(?=\n)", source.text)
        end = source.text.find("#}", opening.end()) if opening else -1
        if opening is None or end < 0:
            return None
        end -= source.text[end - 1] in "-+"
        first_line = source.line_span(source.position(opening.start())[0])
        return cls(source.span(opening.start(), first_line.end), source.span(opening.end(), end))

    def lines(self) -> Iterator[Span]:
        """Each line that says something, without its remark and the blanks around it."""
        start = self.body.start
        for line in self.body.text.split("\n"):
            code = without_strings(line).partition("#")[0]
            if code.strip():
                indent = len(code) - len(code.lstrip())
                yield self.body.source.span(start + indent, start + len(code.rstrip()))
            start += len(line) + 1


@dataclass
class Bindings:
    """The names that a template sees, where they are declared, and what was wrong."""

    variables: dict[str, object] = field(default_factory=dict)
    definitions: dict[str, Span] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def refuse(self, span: Span, problem: str, remedy: str = "") -> None:
        self.diagnostics.append(Diagnostic("template", problem, span, remedy))


def as_text(value: object) -> str:
    return ", ".join(map(repr, value)) if isinstance(value, list | tuple) else str(value)


def from_text(kind: str, text: str) -> object:
    """Read text as a value of the type that a header calls `kind`."""
    value: object = text
    if kind == "int":
        value = parse_integer(text)
    elif kind == "bool":
        value = _BOOLEANS.get(text.strip().lower())
    elif kind == TUPLE:
        inner = text.strip()
        if inner.startswith("(") and inner.endswith(")"):
            inner = inner[1:-1]
        numbers = tuple(map(parse_integer, split_items(inner)))
        value = None if None in numbers else numbers
    if value is None:
        raise wrong(f"of type {kind}", text)
    return value


def split_items(text: str) -> list[str]:
    """Split at the commas that are outside quotes and parentheses."""
    items, start, depth = [], 0, 0
    for index, character in enumerate(without_strings(text)):
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            items.append(text[start:index].strip())
            start = index + 1
    last = text[start:].strip()
    return [*items, last] if last else items


def unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def without_strings(text: str) -> str:
    """The text with its quoted parts blanked out, so that a search cannot match inside them."""
    return re.sub(rf"(?<!\\)(?:{_QUOTED})", lambda match: "_" * len(match[0]), text)
