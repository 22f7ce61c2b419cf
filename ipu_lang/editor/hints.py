"""Inlay hints: timing, the register behind an alias, loads, and bundle addresses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from ipu_lang.editor.document import Document
from ipu_lang.editor.hover import describe_bundles
from ipu_lang.editor.markup import code, few
from ipu_lang.editor.registers import input_loads
from ipu_lang.listing import Bundle
from ipu_lang.source import Span

HintKind = Literal["aliases", "timing", "loads", "bundles"]


@dataclass(frozen=True)
class Hint:
    offset: int
    label: str
    kind: HintKind
    tooltip: str = ""
    """Markdown."""


def inlay_hints(document: Document, within: Span, kinds: Collection[HintKind]) -> list[Hint]:
    hints = [
        *_on_words(document, within, kinds),
        *(_bundles(document) if "bundles" in kinds else ()),
    ]
    shown = (hint for hint in hints if within.start <= hint.offset <= within.end)
    return sorted(shown, key=lambda hint: hint.offset)


def _on_words(document: Document, within: Span, kinds: Collection[HintKind]) -> Iterator[Hint]:
    for span, sites in document.sites.items():
        if not within.start <= span.end <= within.end:
            continue
        words = [site.word.text for site in sites]
        if sites[0].operand:
            if "aliases" in kinds and span.text != words[0] and document.place_named(words[0]):
                yield Hint(span.end, few(words, 3, "|"), "aliases")
            reads = [r for site in sites for r in site.overlapping(document.flow)]
            if "timing" in kinds and reads:
                tooltip = f"This bundle also writes {few(code(r.place.name) for r in reads)}."
                yield Hint(span.end, few((r.timing for r in reads), 2, "|"), "timing", tooltip)
        for name, lines in input_loads(document, sites).items() if "loads" in kinds else ():
            subject = "" if sites[0].operand else f"{name} "
            yield Hint(
                span.end, subject + (f"loaded at {lines}" if lines else "not loaded"), "loads"
            )


def _bundles(document: Document) -> Iterator[Hint]:
    """After each `;;`, and after each macro call that ends bundles."""
    ending: dict[int, list[Bundle]] = defaultdict(list)
    calling: dict[int, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for bundle in document.listing.bundles:
        origin = document.analysis.expansion.origin(bundle.syntax.end - 1, bundle.syntax.end)
        if origin.span.source == document.source:
            ending[origin.span.end].append(bundle)
        for frame in origin.frames:
            if frame.kind != "loop" and frame.site.source == document.source:
                calling[frame.site.end][frame].append(bundle.address)
    for offset, bundles in ending.items():
        label = f"@{few((bundle.address for bundle in bundles), 3)}"
        yield Hint(offset, label, "bundles", describe_bundles(document, bundles))
    for offset, calls in calling.items():
        runs = (few((run[0], run[-1]), 2, "-") for run in calls.values())
        yield Hint(offset, f"@{few(runs, 3)}", "bundles", "The bundles that this expands to.")
