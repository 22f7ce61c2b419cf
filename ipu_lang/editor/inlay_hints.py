"""Inlay hints: timing, the register behind an alias, loads, and bundle addresses."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal

from ipu_lang.assembler.listing import ListingBundle
from ipu_lang.editor.document import Document
from ipu_lang.editor.hover import describe_bundles
from ipu_lang.editor.instruction_sites import InstructionSite, name_of
from ipu_lang.editor.markup import code, few
from ipu_lang.editor.registers import input_loads, is_input
from ipu_lang.records import record
from ipu_lang.source import Span
from ipu_lang.source_tree.lexical import COMMENT
from ipu_lang.source_tree.tree import touches

HintKind = Literal["aliases", "timing", "loads", "bundles", "aliasSummary"]

_LAST_COMMENT = re.compile(
    rf"[ \t]+(?:{COMMENT.pattern}|\{{#(?:(?!#\}}).)*#\}}[ \t]*$)", re.MULTILINE
)


@record
class Hint:
    offset: int
    label: str
    kind: HintKind
    tooltip: str = ""
    """Markdown."""


def inlay_hints(document: Document, within: Span, kinds: Collection[HintKind]) -> list[Hint]:
    """In order. Those at one place are joined, as editors would run them together."""
    makers = {"aliases": _aliases, "timing": _timing, "loads": _loads, "bundles": _bundles}
    if "aliases" not in kinds:
        makers["aliasSummary"] = _alias_summaries
    found: dict[int, Hint] = {}
    for kind, make in makers.items():
        for hint in make(document, within) if kind in kinds else ():
            if first := found.get(hint.offset):
                tooltip = first.tooltip or hint.tooltip
                hint = Hint(hint.offset, f"{first.label} {hint.label}", first.kind, tooltip)
            found[hint.offset] = hint
    return [found[offset] for offset in sorted(found) if touches(within, offset)]


def _aliases(document: Document, within: Span) -> Iterator[Hint]:
    for span, registers in _alias_uses(document):
        if touches(within, span.end):
            yield Hint(span.end, f"={registers}", "aliases")


def _alias_summaries(document: Document, within: Span) -> Iterator[Hint]:
    """At the end of a line, where they move no code: the aliases that are new in its block."""
    tree = document.tree
    labels = [label.start for label in tree.labels]
    shown = set()
    for span, registers in _alias_uses(document):
        tag = tree.tag_at(span.start)
        name = tag.body.text if tag and tag.span == span else span.text
        key = (name, registers, bisect_right(labels, span.start), tree.macro_at(span.start))
        if key not in shown and span.line <= within.end_line:
            shown.add(key)
            yield Hint(
                span.source.line_span(span.end_line).end, f"{name}={registers}", "aliasSummary"
            )


def _alias_uses(document: Document) -> Iterator[tuple[Span, str]]:
    # Taken from the text, so that they stay in place while their instruction is mistyped.
    for statement in document.statements:
        for span in statement.operands:
            words = document.printed.get(span) or [
                s.word.text for s in document.sites.get(span, ())
            ]
            if words and span.text != words[0] and document.place_named(words[0]):
                yield span, few(words, 3, "|")


def _timing(document: Document, within: Span) -> Iterator[Hint]:
    """On an operand; and on a multiply, for the inputs that it reads without naming them."""
    for span, sites in _sites(document, within):
        reads = [read for site in sites for read in site.overlapping(document.flow)]
        if sites[0].operand:
            labels: list[str] = [read.timing for read in reads]
        else:
            reads = [read for read in reads if is_input(document, read)]
            labels = [f"{name_of(read)}: {read.timing}" for read in reads]
        if reads:
            tooltip = f"This bundle also writes {few(code(name_of(read)) for read in reads)}."
            yield Hint(span.end, few(labels), "timing", tooltip)


def _loads(document: Document, within: Span) -> Iterator[Hint]:
    for span, sites in _sites(document, within):
        for name, lines in input_loads(document, sites).items():
            state = f"loaded at {lines}" if lines else "not loaded"
            yield Hint(span.end, state if sites[0].operand else f"{name} {state}", "loads")


def _sites(document: Document, within: Span) -> Iterator[tuple[Span, list[InstructionSite]]]:
    return ((span, sites) for span, sites in document.sites.items() if touches(within, span.end))


def _bundles(document: Document, within: Span) -> Iterator[Hint]:
    """After each `;;`, and after each macro call that ends bundles."""
    ending: dict[int, list[ListingBundle]] = defaultdict(list)
    calling: dict[int, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for bundle in document.listing.bundles:
        origin = document.analysis.expansion.origin(bundle.syntax.end - 1, bundle.syntax.end)
        is_ended = bundle.syntax.terminator is not None and bundle.syntax.terminator.text
        if is_ended and origin.span.source == document.source and touches(within, origin.span.end):
            ending[origin.span.end].append(bundle)
        for frame in origin.frames:
            if frame.kind != "loop" and frame.site.source == document.source:
                calling[frame.site.end][frame].append(bundle.address)
    for offset, bundles in ending.items():
        label = f"@{few((bundle.address for bundle in bundles), 3)}"
        yield Hint(
            _past_comment(document, offset), label, "bundles", describe_bundles(document, bundles)
        )
    for offset, calls in calling.items():
        runs = (few((run[0], run[-1]), 2, "-") for run in calls.values())
        tooltip = "The bundles that this expands to."
        yield Hint(_past_comment(document, offset), f"@{few(runs, 3)}", "bundles", tooltip)


def _past_comment(document: Document, offset: int) -> int:
    """A hint before a line's comment would push it out of its column."""
    comment = _LAST_COMMENT.match(document.source.text, offset)
    return comment.end() if comment else offset
