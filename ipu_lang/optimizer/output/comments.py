"""The comments of a source, to be carried over to the lines of the optimized program."""

from __future__ import annotations

import textwrap
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ipu_lang.source import Source, Span
from ipu_lang.source_tree.lexer import scan_tags, tokenize


class Comment(NamedTuple):
    line: int
    lines: list[str]
    is_trailing: bool
    """Whether code stands before it on its line."""


class Comments:
    """Each comment goes with the first line of surviving code that is not above it."""

    def __init__(self, source: Source, code_lines: Iterable[int]) -> None:
        self.header: list[Comment] = []
        self._by_line: dict[int, list[Comment]] = {}
        lines = sorted(set(code_lines))
        first_code, comments = _scan(source)
        for comment in comments:
            at = bisect_left(lines, comment.line)
            if comment.line < first_code and not comment.is_trailing:
                self.header.append(comment)
            elif at < len(lines):
                is_trailing = comment.is_trailing and comment.line == lines[at]
                owned = self._by_line.setdefault(lines[at], [])
                owned.append(comment._replace(is_trailing=is_trailing and len(comment.lines) == 1))

    def take(self, lines: Iterable[int]) -> list[Comment]:
        """Hand out the comments of some lines, once."""
        return [comment for line in lines for comment in self._by_line.pop(line, ())]


def assignments(source: Source) -> dict[str, Span]:
    """Find the expression that each name is first set to."""
    found: dict[str, Span] = {}
    for tag in scan_tags(source):
        if tag.keyword == "set":
            name, _, value = tag.arguments.text.partition("=")
            end = tag.arguments.end
            found.setdefault(name.strip(), source.span(end - len(value.strip()), end))
    return found


def _scan(source: Source) -> tuple[int, list[Comment]]:
    """Return the first line that has code, and the comments other than directives."""
    code_lines: list[int] = []
    comments = []
    for kind, start, end in tokenize(source, list(scan_tags(source))):
        line = source.span(start).line
        if kind in ("comment", "comment_tag"):
            lines = list(_text_lines(source.text[start:end], is_tag=kind == "comment_tag"))
            if lines and not lines[0].startswith("ipu:"):
                comments.append(Comment(line, lines, code_lines[-1:] == [line]))
        elif kind not in ("space", "newline"):
            code_lines.append(line)
    return min(code_lines, default=0), comments


def _text_lines(comment: str, *, is_tag: bool) -> Iterator[str]:
    text = comment[2:-2].strip("-+") if is_tag else comment.removeprefix("//").removeprefix("#")
    first, _, rest = text.strip().partition("\n")
    if first:
        yield first.rstrip()
        yield from textwrap.dedent(rest).splitlines()
