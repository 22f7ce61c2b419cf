"""Comment directives: `# ipu:` and `isa=2026.08`, `ignore[rule, ...]`, `keep=lr3` or `may-alias`.

A directive counts in either kind of comment, even in text that is not rendered.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ipu_lang.source import Source, Span
from ipu_lang.source_tree.lexical import COMMENT_START

DirectiveKind = Literal["isa", "ignore", "keep", "may-alias"]

_ISA = r"ipu:[ \t]*isa[ \t]*=[ \t]*"
_IGNORE = r"ipu:[ \t]*ignore[ \t]*\["
_KEEP = r"ipu:[ \t]*keep[ \t]*=[ \t]*"
_DIRECTIVES = {
    "isa": re.compile(rf"{COMMENT_START}-?\s*{_ISA}[\"']?([\w.]+)"),
    "ignore": re.compile(rf"{COMMENT_START}-?[ \t]*{_IGNORE}([^\]\n]*)(?P<closer>\])?"),
    "keep": re.compile(rf"{COMMENT_START}-?\s*{_KEEP}(\w+(?:[ \t]*,[ \t]*\w+)*)"),
    "may-alias": re.compile(rf"{COMMENT_START}-?\s*ipu:[ \t]*(may[-_]alias)\b"),
}
_UNFINISHED = re.compile(rf"(?:(?P<isa>{_ISA})|{_IGNORE}[^\]]*?)(?P<name>[\w.-]*)$")
_NAME = re.compile(r"[^\s,]+")


class Directive(NamedTuple):
    span: Span
    """From the comment's `#` or `//` to the end of the directive."""
    value: Span
    """The revision, the registers, or the text between the brackets."""

    @property
    def names(self) -> list[Span]:
        source = self.value.source
        matches = _NAME.finditer(source.text, self.value.start, self.value.end)
        return [source.span(*match.span()) for match in matches]


def find_directives(within: Source | Span, kind: DirectiveKind) -> Iterator[Directive]:
    span = within.span(0, len(within.text)) if isinstance(within, Source) else within
    source = span.source
    for match in _DIRECTIVES[kind].finditer(source.text, span.start, span.end):
        if kind != "ignore" or match["closer"]:
            yield Directive(source.span(*match.span()), source.span(*match.span(1)))


def revision_comment(source: Source) -> Span | None:
    """Find the revision's name in the first `isa` directive."""
    return next((directive.value for directive in find_directives(source, "isa")), None)


def unfinished_directive(before_cursor: Span) -> tuple[DirectiveKind, Span] | None:
    """Find the directive that is being typed, and the part of a name that it has so far."""
    source = before_cursor.source
    match = _UNFINISHED.search(source.text, before_cursor.start, before_cursor.end)
    if match is None:
        return None
    return "isa" if match["isa"] else "ignore", source.span(*match.span("name"))
