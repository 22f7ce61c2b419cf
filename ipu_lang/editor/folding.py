"""Folding ranges: Jinja blocks, comments and labelled code."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ipu_lang.editor.document import Document
from ipu_lang.editor.label_extents import label_extents


class Fold(NamedTuple):
    """Lines count from 1. The first stays in view."""

    first: int
    last: int
    is_comment: bool = False


def folds(document: Document) -> list[Fold]:
    # A block's closing tag stays in view too.
    blocks = (Fold(b.span.line, b.span.end_line - 1) for b in document.tree.blocks.values())
    found = (*blocks, *_comments(document), *_labelled(document))
    return sorted({fold.first: fold for fold in found if fold.first < fold.last}.values())


def _comments(document: Document) -> Iterator[Fold]:
    source = document.source
    spans = [*document.tree.comments, *(t.span for t in document.tree.tags if t.kind == "comment")]
    alone = (s for s in spans if not source.text[s.start - s.column + 1 : s.start].strip())
    lines = sorted({line for span in alone for line in range(span.line, span.end_line + 1)})
    for _, run in groupby(enumerate(lines), key=lambda pair: pair[1] - pair[0]):
        numbers = [line for _, line in run]
        yield Fold(numbers[0], numbers[-1], is_comment=True)


def _labelled(document: Document) -> Iterator[Fold]:
    return (Fold(span.line, span.end_line) for span in label_extents(document.tree).values())
