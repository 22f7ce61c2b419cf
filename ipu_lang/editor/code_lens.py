"""Code lenses: the cost of one pass of each loop."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ipu_lang.diagnostics import counted
from ipu_lang.editor.document import Document
from ipu_lang.editor.markup import few
from ipu_lang.flow import NaturalLoop
from ipu_lang.records import record
from ipu_lang.source import Span

Passes = Mapping[tuple[int, int], int | None]
"""By the header and latch of a loop, its bundles a pass when optimized. None if it is gone."""


@record
class Lens:
    span: Span
    title: str


def loop_lenses(document: Document, optimized: Passes | None = None) -> list[Lens]:
    """One for each label as written, however often a macro repeats it or branches go back to it."""
    listing = document.listing
    by_header: dict[int, list[NaturalLoop]] = defaultdict(list)
    for loop in document.flow.loops:
        by_header[loop.header].append(loop)
    copies: dict[Span, list[list[NaturalLoop]]] = defaultdict(list)
    for address, loops in by_header.items():
        header = listing.bundles[address].syntax
        span = listing.origin(header.label or header.statements[0].mnemonic).span
        if span.source == document.source:
            copies[span].append(loops)
    return [Lens(span, _title(document, found, optimized or {})) for span, found in copies.items()]


def _title(document: Document, copies: list[list[NaturalLoop]], optimized: Passes) -> str:
    """Loops that share a label come innermost first, and the outermost stands for them all."""
    loops = [nest[-1] for nest in copies]
    passes = [document.flow.longest_pass(loop) for loop in loops]
    lengths = {longest.bundles for longest in passes}
    title = counted(max(lengths), "bundle") + " a pass"
    if len(lengths) > 1:
        title = f"{min(lengths)} to {title}"
    keys = [(loop.header, loop.latch) for loop in loops]
    if all(key in optimized for key in keys):
        after = {length for key in keys if (length := optimized[key]) is not None}
        figure = few((min(after), max(after)), separator=" to ") if after else "no loop"
        title += f"; {figure} when optimized"
    use = few(f"{share:.0%}" for share in sorted(longest.multiplier_use for longest in passes))
    title += f" · multiplier {use}"
    if len(copies[0]) > 1:
        inner = document.flow.longest_pass(copies[0][0]).bundles
        return f"{title} · longest path; {inner} to the first branch back"
    return title + " · longest path, inner loops once" * any(longest.varies for longest in passes)
