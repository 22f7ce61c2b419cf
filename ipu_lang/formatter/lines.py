"""A source, before Jinja, as lines of cells. A tag is never looked into or taken apart."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from ipu_lang.diagnostics import Edit, edited
from ipu_lang.source import Source
from ipu_lang.templates import tags_of

# In the masked text, each character of a tag is one of these.
_MASKS = {"{{": "\1", "{%": "\2", "{#": "\3"}
_COMMENT = re.compile(r"#|//|(?<![^ \t])\x03+$")
_CELL = re.compile(r";;|[;:]|[^ \t;:]+")
_LABEL = re.compile(r"[ \t]*[^ \t;:]+[ \t]*:(?![\x01\x03])")
_KEYWORD = re.compile(r"\{%[-+]?\s*(\w+)")
_SET_BLOCK = re.compile(r"\{%[-+]?\s*set\b[^=|]*(\||%\}$)")
_DEFINITION = re.compile(r"\{%[-+]?\s*macro\b")
_BLOCKS = frozenset({"autoescape", "block", "call", "filter", "for", "if", "macro", "with"})
TAB_STOP = 4


@dataclass(frozen=True)
class Cell:
    text: str
    gap: int
    """The columns of white space before it."""
    kind: Literal["word", "separator", "template"]
    """A `template` holds a tag, so it could print anything."""


@dataclass(frozen=True)
class SourceLine:
    kind: Literal["blank", "comment", "label", "code", "block", "verbatim"]
    """A `block` opens, closes or lies between Jinja's blocks."""
    depth: int = 0
    """How many of those blocks are around it."""
    cells: list[Cell] = field(default_factory=list)
    comment: str = ""
    comment_column: int = 0
    comment_gap: int = 0


def split_lines(source: Source) -> Iterator[SourceLine]:
    """A label gets a line of its own. A tag that spans lines makes one line of them."""
    tags = tags_of(source)
    masked = edited(source, (Edit(tag, _MASKS[tag.text[:2]] * len(tag.text)) for tag in tags))
    blocks, pending = _Blocks(), iter(tags)
    tag = next(pending, None)
    for match in re.finditer(r"(?m)^.*$", masked):
        text, mask = source.text[match.start() : match.end()], match.group()
        before, captured, depths = len(blocks.open), blocks.captures, []
        while tag and tag.start < match.end():
            depths.append(blocks.enter(tag.text))
            tag = next(pending, None)
        if captured or blocks.captures or "\n" in text:
            kept = text if captured or blocks.captures else text.rstrip(" \t")
            yield SourceLine("verbatim", cells=[Cell(kept, 0, "template")])
        else:
            depth = depths[0] if mask.lstrip(" \t").startswith("\2") else before
            nests = depth != before or len(blocks.open) != before
            yield from _lines(text.rstrip(" \t"), mask.rstrip(" \t"), depth, nests)


class _Blocks:
    def __init__(self) -> None:
        self.open: list[str] = []

    @property
    def captures(self) -> bool:
        """Whether text here becomes a value, whose every space may matter."""
        return "set" in self.open or "filter" in self.open

    def enter(self, tag: str) -> int:
        """Take the next tag, and give the depth at which it stands."""
        keyword = match[1] if (match := _KEYWORD.match(tag)) else ""
        if keyword.startswith("end"):
            self.open.pop()
        elif keyword in _BLOCKS or _SET_BLOCK.match(tag):
            self.open.append(keyword)
            return len(self.open) - 1
        return len(self.open) - (keyword in ("elif", "else"))


def _lines(text: str, mask: str, depth: int, nests: bool) -> Iterator[SourceLine]:
    def column(offset: int) -> int:
        return len(text[:offset].expandtabs(TAB_STOP))

    def cells(start: int, end: int) -> Iterator[Cell]:
        for match in _CELL.finditer(mask, start, end):
            written, gap = text[match.start() : match.end()], column(match.start()) - column(start)
            if written != match.group():
                yield Cell(written, gap, "template")
            else:
                yield Cell(written, gap, "separator" if written[0] in ";:" else "word")
            start = match.end()

    comment = found.start() if (found := _COMMENT.search(mask)) else len(mask)
    code = mask[:comment].rstrip(" \t")
    line = SourceLine("code", depth, [], text[comment:], column(comment))
    line = replace(line, comment_gap=column(comment) - column(len(code)))
    if not code:
        yield replace(line, kind="comment" if line.comment else "blank")
    elif "\2" in code:
        # What lies between statements can be glued to anything, so it stays as it is.
        whole = Cell(text[: len(code)].lstrip(" \t"), 0, "template")
        opens = (nests and code.lstrip(" \t")[0] == "\2") or _DEFINITION.match(whole.text)
        is_block = opens or not code.strip(" \t\2\3")
        yield replace(line, kind="block" if is_block else "code", cells=[whole])
    elif not (label := _LABEL.match(code)):
        yield replace(line, cells=list(cells(0, len(code))))
    elif label.end() == len(code):
        yield replace(line, kind="label", cells=list(cells(0, len(code))))
    else:
        yield SourceLine("label", depth, list(cells(0, label.end())))
        yield replace(line, cells=list(cells(label.end(), len(code))))
