"""A fast path for plain text and `{{ name }}` tags, which are most of any kernel.

Jinja takes a hundred microseconds to compile a tag. So these are hidden from its lexer, and each
stretch becomes a single call that is given the value of every name in it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ipu_lang.records import record
from ipu_lang.source import Source, Span

MASK = "\0"
"""Stands for the first brace of a hidden tag."""

_KEYWORDS = r"[Tt]rue|[Ff]alse|[Nn]one|not"
_REST = rf"\{{ *(?!(?:{_KEYWORDS})\b)([A-Za-z_]\w*)(?:\.([A-Za-z_]\w*))? *\}}\}}"
_OPENER = re.compile(rf"\{{(?<!\{{\{{)(?={_REST})", re.ASCII)
_HIDDEN = re.compile(MASK + _REST, re.ASCII)


@record(slots=True)
class Part:
    span: Span
    text: str
    """The literal text, or the name that a tag prints."""
    argument: int = -1
    """For a tag, the position of its name among those of the run."""
    member: str | None = None
    """The `x` of `{{ cr.x }}`."""

    @property
    def name(self) -> Span:
        """Of a tag."""
        start = self.span.start + self.span.text.index(self.text)
        return Span(self.span.source, start, start + len(self.text))


@record
class SimpleText:
    parts: list[Part]
    names: list[str]


def masked(text: str) -> str:
    """The text with its plain tags hidden, also those in a string or a raw block."""
    return text if MASK in text else _OPENER.sub(MASK, text)


def hidden_names(source: Source, offset: int, text: str) -> Iterator[tuple[Span, Span | None]]:
    """The name and the member of each hidden tag in a stretch of masked text."""
    for tag in _HIDDEN.finditer(text):
        if source.text[offset + tag.start()] != MASK:
            member = Span(source, offset + tag.start(2), offset + tag.end(2)) if tag[2] else None
            yield Span(source, offset + tag.start(1), offset + tag.end(1)), member


def read_run(source: Source, data: Iterable[tuple[int, str]]) -> SimpleText:
    """From the offset and masked text of stretches that only comments separate."""
    parts: list[Part] = []
    names: dict[str, int] = {}
    for offset, text in data:
        done = 0
        for tag in _HIDDEN.finditer(text):
            start, end = tag.span()
            if source.text[offset + start] == MASK:
                continue
            if start > done:
                parts.append(Part(Span(source, offset + done, offset + start), text[done:start]))
            argument = names.setdefault(tag[1], len(names))
            parts.append(Part(Span(source, offset + start, offset + end), tag[1], argument, tag[2]))
            done = end
        if done < len(text):
            parts.append(Part(Span(source, offset + done, offset + len(text)), text[done:]))
    return SimpleText(parts, list(names))
