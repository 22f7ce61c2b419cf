"""Document and workspace symbols."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from ipu_lang.source import Source, Span
from ipu_lang.source_tree.instructions import SourceInstructions
from ipu_lang.source_tree.tags import IDENTIFIER, Tags

_MAX_FOUND = 500
_DECLARATION = re.compile(
    rf"\{{%[-+]?\s*(?:set|macro)\s+({IDENTIFIER})(?![\w.])\s*=?(.*?)(?:[-+]?%\}})?$", re.DOTALL
)


@dataclass(frozen=True)
class OutlineSymbol:
    name: Span
    kind: Literal["macro", "variable", "label"]
    extent: Span
    detail: str = ""
    children: list[OutlineSymbol] = field(default_factory=list)


def outline(tags: Tags) -> list[OutlineSymbol]:
    """Macros, variables and labels as written, with a macro's own inside it."""
    top: list[OutlineSymbol] = []
    macros: list[OutlineSymbol] = []
    for symbol in sorted(_symbols(tags), key=lambda symbol: symbol.extent.start):
        macros = [macro for macro in macros if symbol.extent.end <= macro.extent.end]
        (macros[-1].children if macros else top).append(symbol)
        macros += [symbol] if symbol.kind == "macro" else []
    return top


def search(sources: Iterable[Source], query: str) -> list[OutlineSymbol]:
    """The symbols whose names hold the query's characters in order."""
    symbols = (symbol for source in sources for symbol in _symbols(Tags(source)))
    return list(islice((s for s in symbols if _spells(s.name.text, query)), _MAX_FOUND))


def _spells(name: str, query: str) -> bool:
    characters = iter(name.casefold())
    return all(character in characters for character in query.casefold())


def _symbols(tags: Tags) -> Iterator[OutlineSymbol]:
    source = tags.source
    for tag in tags:
        if match := _DECLARATION.match(source.text, tag.span.start, tag.span.end):
            name, detail = source.span(*match.span(1)), " ".join(match[2].split())[:80]
            extent = tags.blocks.get(tag, tag.span)
            yield OutlineSymbol(
                name, "macro" if tag.keyword == "macro" else "variable", extent, detail
            )
    for label in SourceInstructions(tags).labels:
        yield OutlineSymbol(label, "label", label)
