"""Inline values: the registers that a debugger shows beside each line."""

from __future__ import annotations

from ipu_lang.editor.document import Document
from ipu_lang.editor.instruction_sites import InstructionSite
from ipu_lang.source import Span


def inline_values(document: Document, within: Span, stop: Span) -> dict[str, Span]:
    """An expression for each scalar register, at its last mention up to the bundle at `stop`."""
    end = min(within.end, _end_of_bundle(document, stop))
    spans = sorted(document.sites, key=lambda span: span.start)
    return {
        expression: span
        for span in spans
        if within.start <= span.start < end
        and (expression := _expression(document, span, document.sites[span]))
        and not _is_shadowed(document, expression, span, stop)
    }


def _is_shadowed(document: Document, name: str, span: Span, stop: Span) -> bool:
    """The debugger evaluates a name at the stop, where it may be another macro's argument."""
    here, there = (document.names.resolve([name], at.source, at.start) for at in (span, stop))
    if here is None or there is None or here.identity == there.identity:
        return False
    return "parameter" in (here.kind, there.kind)


def _end_of_bundle(document: Document, stop: Span) -> int:
    sites = document.sites.items()
    stopped = {s.bundle.address for span, found in sites if span.line == stop.line for s in found}
    ends = (span.end for span, found in sites if any(s.bundle.address in stopped for s in found))
    return max(ends, default=stop.end)


def _expression(document: Document, span: Span, sites: list[InstructionSite]) -> str | None:
    operand = sites[0].operand
    if not operand or operand.name in document.revision.packed:  # its fields would fill the line
        return None
    places = {document.place_named(site.word.text) for site in sites}
    registers = [place.name for place in places if place and place.is_scalar]
    if len(registers) < len(places):
        return None
    # The debugger knows what a name stands for in this call or pass.
    tag = document.tree.tag_at(span.start)
    if tag and tag.span == span and tag.body.text.isidentifier():
        return tag.body.text
    fixed = [f"cr{number}" for number in document.revision.fixed_crs]
    return registers[0] if len(registers) == 1 and registers[0] not in fixed else None
