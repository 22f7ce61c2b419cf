"""The comments of a source, to be carried over to the lines of the optimized program."""

from __future__ import annotations

import textwrap
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ipu_lang.source import Source, Span
from ipu_lang.source_tree.lexer import scan_tags
from ipu_lang.source_tree.lexical import IMPORT_KEYWORDS
from ipu_lang.source_tree.tree import Block, SourceTree


class Comment(NamedTuple):
    span: Span
    lines: list[str]
    is_trailing: bool
    """Whether code stands before it on its line."""


class Comments:
    """Each comment goes with the first line of surviving code that is not above it.

    One in a macro, or directly above its definition, goes only with a line of that macro.
    """

    def __init__(self, source: Source, code: Iterable[Span]) -> None:
        self.header: list[Comment] = []
        self._by_line: dict[int, list[Comment]] = {}
        tree = SourceTree(source)
        lines: dict[Block | None, list[int]] = defaultdict(list)
        for span in sorted(code, key=lambda span: span.start):
            lines[tree.macro_at(span.start)].append(span.line)
        first_code, comments = _scan(tree)
        for paragraph in _paragraphs(comments):
            is_opening = paragraph[0].span.start < first_code
            described = _macro_below(tree, paragraph[-1])
            if is_opening and not (described and self.header):
                self.header += paragraph
                continue
            for comment in paragraph:
                self._attach(comment, lines[described or tree.macro_at(comment.span.start)])

    def _attach(self, comment: Comment, lines: Sequence[int]) -> None:
        at = bisect_left(lines, comment.span.line)
        if at < len(lines):
            is_trailing = comment.is_trailing and comment.span.line == lines[at]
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


def _scan(tree: SourceTree) -> tuple[int, list[Comment]]:
    """Return the offset of the first code after the imports, and the comments but directives."""
    imports = {tag.span.start for tag in tree.tags if tag.keyword in IMPORT_KEYWORDS}
    first_code, code_line = len(tree.source.text), 0
    comments = []
    for kind, start, end in tree.tokens:
        span = tree.source.span(start, end)
        if kind in ("comment", "comment_tag"):
            lines = _text_lines(span.text, is_tag=kind == "comment_tag")
            if lines and not lines[0].lstrip().startswith("ipu:"):
                comments.append(Comment(span, lines, code_line == span.line))
        elif kind not in ("space", "newline"):
            code_line = span.line
            first_code = first_code if start in imports else min(first_code, start)
    return first_code, comments


def _paragraphs(comments: Iterable[Comment]) -> list[list[Comment]]:
    """Group the comments that have consecutive lines to themselves."""
    paragraphs: list[list[Comment]] = []
    for comment in comments:
        above = paragraphs[-1][-1] if paragraphs else None
        is_alone = above and not (above.is_trailing or comment.is_trailing)
        if above and is_alone and comment.span.line <= above.span.end_line + 1:
            paragraphs[-1].append(comment)
        else:
            paragraphs.append([comment])
    return paragraphs


def _macro_below(tree: SourceTree, comment: Comment) -> Block | None:
    below = tree.source.line_span(comment.span.end_line + 1)
    tag = tree.tag_at(below.end - len(below.text.lstrip()))
    is_described = tag and tag.keyword == "macro" and not comment.is_trailing
    return tree.blocks.get(tag) if tag and is_described else None


def _text_lines(comment: str, *, is_tag: bool) -> list[str]:
    """The lines of a comment, with the indentation that lays out a table."""
    if not is_tag:
        return [comment.removeprefix("//").removeprefix("#").removeprefix(" ").rstrip()]
    first, _, rest = comment[2:-2].strip("-+").rstrip().partition("\n")
    return [*filter(None, [first.strip()]), *textwrap.dedent(rest).strip("\n").splitlines()]
