"""Document and workspace symbols."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import field, replace
from itertools import islice
from typing import Literal

from ipu_lang.editor.label_extents import label_extents
from ipu_lang.records import record
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.declarations import declared_name
from ipu_lang.source_tree.tree import SourceTree

_MAX_FOUND = 500
_MAX_DEPTH = 32


@record
class OutlineSymbol:
    name: Span
    kind: Literal["macro", "variable", "label"]
    extent: Span
    detail: str = ""
    children: list[OutlineSymbol] = field(default_factory=list)


def outline(tree: SourceTree) -> list[OutlineSymbol]:
    """Macros, variables and labels as written. Each holds those that start inside it."""
    top: list[OutlineSymbol] = []
    around: list[OutlineSymbol] = []
    for symbol in sorted(_symbols(tree), key=lambda symbol: symbol.extent.start):
        while around and around[-1].extent.end < symbol.name.end:
            around.pop()
        if around and symbol.extent not in around[-1].extent:  # loops can overlap
            clipped = tree.source.span(symbol.extent.start, around[-1].extent.end)
            symbol = replace(symbol, extent=clipped)
        (around[-1].children if around else top).append(symbol)
        if symbol.kind != "variable" and len(around) < _MAX_DEPTH:
            around.append(symbol)
    return top


def search(sources: Iterable[Source], query: str) -> list[OutlineSymbol]:
    """The symbols whose names hold the query's characters in order."""
    symbols = (symbol for source in sources for symbol in _symbols(SourceTree(source)))
    return list(islice((s for s in symbols if _matches(s.name.text, query)), _MAX_FOUND))


def _matches(name: str, query: str) -> bool:
    characters = iter(name.casefold())
    return all(character in characters for character in query.casefold())


def _symbols(tree: SourceTree) -> Iterator[OutlineSymbol]:
    for tag in tree.tags:
        if name := declared_name(tag):
            rest = tree.source.text[name.end : tag.body.end].lstrip().removeprefix("=")
            block = tree.blocks.get(tag)
            yield OutlineSymbol(
                name,
                "macro" if tag.keyword == "macro" else "variable",
                block.span if block else tag.span,
                " ".join(rest.split())[:80],
            )
    for label, extent in label_extents(tree).items():
        yield OutlineSymbol(label, "label", extent)
