"""Jinja's tags and blocks in a source, found without Jinja so that a half-typed one counts."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ipu_lang.source import Source, Span

IDENTIFIER = r"[^\W\d]\w*"
STRING = r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"""

_OPENER = re.compile(r"\{[{%#]")
_BRACE = r"\{(?![{%#])"
_FLAT = rf"[^{{}}'\"]*(?:(?:{STRING})[^{{}}'\"]*)*"
# The `}}` that ends a dictionary of dictionaries closes no tag.
_DICTIONARY = rf"{_BRACE}{_FLAT}(?:{_BRACE}{_FLAT}\}}{_FLAT})*\}}"
_IN_TAG = re.compile(
    rf"{STRING}|{_DICTIONARY}|(?P<closer>[}}%]\}})|(?P<opener>{_OPENER.pattern})", re.DOTALL
)
_UNCLOSED_END = re.compile(rf"{_OPENER.pattern}|\n|\Z")
_KEYWORD = re.compile(r"\{%[-+]?\s*(\w*)")
_BLOCKS = frozenset({"block", "call", "filter", "for", "if", "macro", "raw", "set", "with"})


@dataclass(frozen=True, slots=True)
class Tag:
    span: Span
    kind: Literal["expression", "statement", "comment"]
    keyword: str = ""

    @property
    def is_closed(self) -> bool:
        return self.span.text.endswith(("}}", "%}", "#}"))

    @property
    def inside(self) -> str:
        return self.span.text[2 : -2 if self.is_closed else None].strip("-+").strip()


class Tags:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.all = list(_scan(source))

    def __iter__(self) -> Iterator[Tag]:
        return iter(self.all)

    def at(self, offset: int) -> Tag | None:
        """The tag that holds a cursor. One at the end of an unclosed tag is still in it."""
        index = bisect_right(self.all, offset, key=lambda tag: tag.span.start)
        tag = self.all[index - 1] if index else None
        return tag if tag and offset < tag.span.end + (not tag.is_closed) else None

    @cached_property
    def blocks(self) -> dict[Tag, Span]:
        """From each opening tag, in order, to the end of its closing tag or else of the source."""
        ends: dict[Tag, int] = {}
        unclosed: list[Tag] = []
        for tag in self.all:
            if tag.keyword in _BLOCKS and not (tag.keyword == "set" and "=" in tag.span.text):
                unclosed.append(tag)
                ends[tag] = len(self.source.text)
            elif unclosed and tag.keyword == f"end{unclosed[-1].keyword}":
                ends[unclosed.pop()] = tag.span.end
        return {tag: self.source.span(tag.span.start, end) for tag, end in ends.items()}


def touches(span: Span, offset: int) -> bool:
    """Whether a cursor is in a span or at either end of it."""
    return span.start <= offset <= span.end


def _scan(source: Source) -> Iterator[Tag]:
    end = 0
    while opener := _OPENER.search(source.text, end):
        end = _tag_end(source.text, opener)
        yield _tag(source.span(opener.start(), end))


def _tag_end(text: str, opener: re.Match[str]) -> int:
    """Find where a tag ends. One that is not closed before the next opens ends with its line."""
    if opener[0] == "{#":
        closer = text.find("#}", opener.end())
        return len(text) if closer < 0 else closer + 2
    for token in _IN_TAG.finditer(text, opener.end()):
        if token["closer"]:
            return token.end()
        if token["opener"]:
            break
    end = _UNCLOSED_END.search(text, opener.end())
    assert end
    return end.start()


def _tag(span: Span) -> Tag:
    if keyword := _KEYWORD.match(span.source.text, span.start, span.end):
        return Tag(span, "statement", keyword[1])
    return Tag(span, "comment" if span.source.text[span.start + 1] == "#" else "expression")
