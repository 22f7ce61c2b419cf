"""Grouping of a source tree's tokens into lines of cells. A tag is never taken apart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import Literal

from ipu_lang.records import record
from ipu_lang.source_tree.lexer import Tag, Token, tokenize
from ipu_lang.source_tree.lexical import BRANCH_KEYWORDS, TAG_OPENER
from ipu_lang.source_tree.tree import Block, SourceTree

TAB_STOP = 4
_SEPARATORS = ("colon", "separator", "bundle_end")


@record
class Cell:
    text: str
    gap: int
    """The columns of white space before it."""
    kind: Literal["word", "separator", "template"]
    """A `template` holds a tag, so it could print anything."""
    column: int = 0
    """Where it starts in the source."""


@record
class SourceLine:
    kind: Literal["blank", "comment", "label", "code", "block", "verbatim"]
    """A `block` opens, closes or lies between Jinja's blocks."""
    depth: int = 0
    """How many of those blocks are around it."""
    cells: list[Cell] = field(default_factory=list)
    comment: str = ""
    comment_column: int = 0
    comment_gap: int = 0


def split_lines(tree: SourceTree) -> Iterator[SourceLine]:
    """Give a label a line of its own, and make one line of those that a tag spans."""
    for start, end, tokens in _token_lines(tree):
        text = tree.source.text[start:end]
        if _captures(tree.block_at(start)) or _captures(tree.block_at(end)):
            yield SourceLine("verbatim", cells=[Cell(text, 0, "template")])
        elif "\n" in text:
            yield SourceLine("verbatim", cells=[Cell(text.rstrip(" \t"), 0, "template")])
        else:
            yield from _lines(tree, start, end, tokens)


def _token_lines(tree: SourceTree) -> Iterator[tuple[int, int, list[Token]]]:
    """Yield each line's start and end, and its tokens other than spaces."""
    line_start = 0
    tokens: list[Token] = []
    for token in tokenize(tree.source, _opaque_tags(tree)):
        kind, start, end = token
        if kind == "newline":
            yield line_start, start, tokens
            line_start, tokens = end, []
        elif kind != "space":
            tokens.append(token)
    yield line_start, len(tree.source.text), tokens


def _opaque_tags(tree: SourceTree) -> Iterator[Tag]:
    """Yield the tags, with a whole `raw` block as one, so that it stays as written."""
    for tag in tree.tags:
        if tag.keyword == "raw":
            yield replace(tag, span=tree.blocks[tag].span)
        elif tag.keyword != "endraw":
            yield tag


def _captures(block: Block | None) -> bool:
    """Check whether text in a block becomes a value, in which every space may matter."""
    return block is not None and any(b.keyword in ("set", "filter") for b in block.ancestors())


def _depth(block: Block | None) -> int:
    return block.depth if block else 0


def _lines(tree: SourceTree, start: int, end: int, tokens: list[Token]) -> Iterator[SourceLine]:
    text = tree.source.text
    code = tokens[: _comment_index(tokens)]
    code_end = code[-1][2] if code else start
    comment = text[code_end:end].lstrip(" \t")
    column = _advance(0, text[start : end - len(comment)])
    gap = column - _advance(0, text[start:code_end])
    line = SourceLine("code", _depth(tree.block_at(start)), [], comment.rstrip(" \t"), column, gap)
    if not code:
        yield replace(line, kind="comment" if comment else "blank")
        return
    if any(kind == "statement_tag" for kind, _, _ in code):
        yield _statement_line(tree, line, code, _depth(tree.block_at(end)))
        return
    cells = list(_cells(text, start, code))
    if not _starts_with_label(cells):
        yield replace(line, cells=cells)
    elif len(cells) == 2:
        yield replace(line, kind="label", cells=cells)
    else:
        yield SourceLine("label", line.depth, cells[:2])
        yield replace(line, cells=cells[2:])


def _comment_index(tokens: Sequence[Token]) -> int:
    """Find the comment that ends a line. A `{# #}` that touches code is part of the code."""
    index = len(tokens)
    if tokens and tokens[-1][0] == "comment":
        return index - 1
    while index and tokens[index - 1][0] == "comment_tag":
        index -= 1
        if index == 0 or tokens[index - 1][2] < tokens[index][1]:
            return index
    return len(tokens)


def _statement_line(
    tree: SourceTree, line: SourceLine, code: Sequence[Token], depth_after: int
) -> SourceLine:
    """Keep a line with a `{% %}` as one cell, since its text can be joined to anything."""
    first_kind, start, _ = code[0]
    is_block = all(kind in ("statement_tag", "comment_tag") for kind, _, _ in code)
    depth = line.depth
    if first_kind == "statement_tag" and (tag := tree.tag_at(start)):
        if tag.keyword in BRANCH_KEYWORDS or tag.keyword.startswith("end"):
            depth -= 1
        is_block |= tag.keyword == "macro" or not depth == line.depth == depth_after
    cell = Cell(tree.source.text[start : code[-1][2]], 0, "template")
    return replace(line, kind="block" if is_block else "code", depth=depth, cells=[cell])


def _cells(text: str, line_start: int, code: Sequence[Token]) -> Iterator[Cell]:
    column, done = 0, line_start
    for is_separator, start, end in _cell_ranges(code):
        written = text[start:end]
        gap = _advance(column, text[done:start]) - column
        if is_separator:
            yield Cell(written, gap, "separator", column + gap)
        else:
            has_tag = TAG_OPENER.search(written)
            yield Cell(written, gap, "template" if has_tag else "word", column + gap)
        column, done = _advance(column + gap, written), end


def _cell_ranges(code: Sequence[Token]) -> list[tuple[bool, int, int]]:
    """Join the tokens that touch, other than separators, and mark which are separators."""
    ranges: list[tuple[bool, int, int]] = []
    for kind, start, end in code:
        is_separator = kind in _SEPARATORS
        if ranges and ranges[-1][2] == start and not (is_separator or ranges[-1][0]):
            ranges[-1] = (False, ranges[-1][1], end)
        else:
            ranges.append((is_separator, start, end))
    return ranges


def _starts_with_label(cells: Sequence[Cell]) -> bool:
    if len(cells) < 2 or cells[0].kind == "separator" or cells[1].text != ":":
        return False
    # A tag that touches the `:` has to stay on its line.
    return len(cells) == 2 or cells[2].gap > 0 or not TAG_OPENER.match(cells[2].text)


def _advance(column: int, text: str) -> int:
    """Return the column after some text that starts at `column`."""
    past_stop = column % TAB_STOP
    return column - past_stop + len((" " * past_stop + text).expandtabs(TAB_STOP))
