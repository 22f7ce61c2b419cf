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
STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""

_FLAT = rf"[^{{}}'\"]++|{STRING}"
# The `}}` that ends a dictionary of dictionaries closes no tag.
_DICTIONARY = rf"\{{(?![{{%#])(?:{_FLAT}|\{{(?![{{%#])(?:{_FLAT})*+\}})*+\}}"
# A tag that is not closed before the next one opens ends with its line.
_TAG = re.compile(
    r"\{#.*?(?:#\}|\Z)"
    rf"|\{{[{{%](?:(?:[^{{}}%'\"]++|{STRING}|{_DICTIONARY}"
    r"|(?!\{[{%#]|[}%]\}).)*+[}%]\}"
    r"|(?:(?!\{[{%#])[^\n])*+)",
    re.DOTALL,
)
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
        self.all = [_tag(source.span(*match.span())) for match in _TAG.finditer(source.text)]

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


def _tag(span: Span) -> Tag:
    if keyword := _KEYWORD.match(span.source.text, span.start, span.end):
        return Tag(span, "statement", keyword[1])
    return Tag(span, "comment" if span.source.text[span.start + 1] == "#" else "expression")
