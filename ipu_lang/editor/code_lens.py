"""Code lenses: the cost of one pass of each loop."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from ipu_lang.diagnostics import counted
from ipu_lang.editor.document import Document
from ipu_lang.editor.markup import few
from ipu_lang.flow import Pass
from ipu_lang.source import Span


@dataclass(frozen=True)
class Lens:
    span: Span
    title: str


def loop_lenses(document: Document) -> list[Lens]:
    """One for each loop as written, however often a macro repeats it."""
    listing, flow = document.listing, document.flow
    titles: dict[tuple[Span, Span | None], list[str]] = defaultdict(list)
    for loop in flow.loops:
        header = listing.bundles[loop.header].syntax
        span = listing.origin(header.label or header.statements[0].mnemonic).span
        latch = listing.origin_of(loop.latch)
        if span.source == document.source:
            titles[span, latch.span if latch else None].append(_title(flow.longest_pass(loop)))
    return [Lens(span, few(found, 2, " | ")) for (span, _), found in titles.items()]


def _title(longest: Pass) -> str:
    bundles = f"{counted(longest.bundles, 'bundle')} per pass"
    caveat = " (longest path, inner loops once)" if longest.varies else ""
    return f"{bundles}, multiplier {longest.multiplier_use:.0%}{caveat}"
