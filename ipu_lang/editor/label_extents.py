"""The block of code that each label heads, for the outline and for folding."""

from __future__ import annotations

from dataclasses import dataclass

from ipu_lang.source import Span
from ipu_lang.source_tree.tree import Block, SourceTree

_CODE = frozenset({"word", "colon", "separator", "bundle_end"})


@dataclass(eq=False)
class _Extent:
    label: Span
    block: Block | None
    end: int
    """Of the last code before the next label."""
    loop_end: int = 0
    """Of the last bundle that branches back to the label."""


def label_extents(tree: SourceTree) -> dict[Span, Span]:
    """A loop ends with its last branch back, and other code before the next label or macro.

    An extent takes in a Jinja block whole or not at all.
    """
    extents: list[_Extent] = []
    by_target: dict[str, _Extent] = {}
    growing: _Extent | None = None
    looping: set[_Extent] = set()
    for kind, start, end in tree.tokens if tree.labels else ():
        if kind == "label":
            growing = _Extent(tree.source.span(start, end), tree.block_at(start), end)
            extents.append(growing)
            name = growing.label.text
            by_target[f"{name}b" if name.isdigit() else name] = growing
            looping.clear()
        elif kind in _CODE:
            if kind == "word" and (target := by_target.get(tree.source.text[start:end])):
                looping.add(target)
            block = tree.block_at(start)
            if growing and (reached := _end_within(growing.block, block, end)):
                growing.end = reached
            else:
                growing = None
            for loop in looping:
                loop.loop_end = _end_within(loop.block, block, end) or loop.loop_end
            if kind == "bundle_end":
                looping.clear()
    return {e.label: tree.source.span(e.label.start, e.loop_end or e.end) for e in extents}


def _end_within(outer: Block | None, block: Block | None, end: int) -> int | None:
    """The end of a token, or of the child of `outer` that holds it. None if it runs elsewhere."""
    while block is not outer:
        if block is None or block.keyword == "macro":
            return None
        end, block = block.span.end, block.parent
    return end
