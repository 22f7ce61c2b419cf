"""Hover."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.assembler.listing import ListingBundle
from ipu_lang.diagnostics import counted
from ipu_lang.editor.descriptions import describe_name, describe_register
from ipu_lang.editor.document import Document
from ipu_lang.editor.expanded_view import expansion_of_call
from ipu_lang.editor.instruction_sites import InstructionSite, name_of
from ipu_lang.editor.markup import block, code, few, line_of, plain
from ipu_lang.editor.navigation import labels_at
from ipu_lang.editor.registers import input_loads
from ipu_lang.isa.descriptions import describe, describe_operand
from ipu_lang.records import record
from ipu_lang.scopes.names import Occurrence
from ipu_lang.source import Span
from ipu_lang.source_tree.tree import touches

Section = tuple[Span, list[str]]
"""What some paragraphs of Markdown are about."""


@record
class Hover:
    span: Span
    markdown: str


def hover(document: Document, offset: int) -> Hover | None:
    if ending := _bundle_end(document, offset):
        return ending
    names, sites = document.names.at(document.source, offset), document.sites_at(offset)
    found = (
        _name(document, offset, names),
        _call(document, offset, names),
        _instruction(document, offset, *sites),
        _label(document, offset),
        _register(document, offset, names, *sites),
    )
    sections = [section for section in found if section and section[1]]
    text = "\n\n---\n\n".join("\n\n".join(paragraphs) for _, paragraphs in sections)
    return Hover(sections[0][0], text) if sections else None


def describe_bundles(document: Document, bundles: list[ListingBundle]) -> str:
    """Where bundles lie, and which slots they all leave free."""
    slots = document.revision.slots
    free = [slot.kind for slot in slots if not any(b.entry_in(slot) for b in bundles)]
    kinds = (code(k) + (f" ({free.count(k)})" if free.count(k) > 1 else "") for k in free)
    where = f"Bundle{'s' * (len(bundles) > 1)} {few((b.address for b in bundles), 8)}"
    return f"{where}. Free slots: {few(kinds, len(slots)) or 'none'}."


def _name(document: Document, offset: int, names: list[Occurrence]) -> Section | None:
    if not names:
        return None
    span, definition = names[0]
    tag = document.tree.tag_at(offset)
    printed = document.printed.get(tag.span) if tag and tag.body.text == span.text else None
    return span, list(
        describe_name(document, definition, printed or document.values_of(definition))
    )


def _call(document: Document, offset: int, names: list[Occurrence]) -> Section | None:
    """What a macro call or an include expands to, or what an expression prints."""
    tag = document.tree.tag_at(offset)
    if tag is None or tag.keyword == "for":
        return None
    if text := expansion_of_call(document, tag.span):
        return tag.span, ["Expands to:", block(text)]
    printed = document.printed.get(tag.span)
    if not printed or any(document.values_of(name.definition) == printed for name in names):
        return None
    return tag.span, [f"Prints {few(map(code, printed), 8)}."]


def _instruction(
    document: Document, offset: int, span: Span | None, sites: list[InstructionSite]
) -> Section | None:
    if span is None:
        return _unrendered_instruction(document, offset)
    instruction, operand = sites[0].entry.instruction, sites[0].operand
    assert instruction
    if operand:
        role = describe_operand(operand, instruction, document.revision)
        return span, [f"{code(instruction.mnemonic)} {role}", *_in_context(document, sites)]
    bundles = describe_bundles(document, [site.bundle for site in sites])
    return span, [describe(instruction, document.revision), *_in_context(document, sites), bundles]


def _unrendered_instruction(document: Document, offset: int) -> Section | None:
    if (statement := document.statements.mnemonic_at(offset)) and statement.instruction:
        return statement.mnemonic, [describe(statement.instruction, document.revision)]
    statement, _ = document.statements.operand_at(offset) or (None, 0)
    for span, operand in statement.typed_operands() if statement else ():
        if statement and statement.instruction and touches(span, offset):
            role = describe_operand(operand, statement.instruction, document.revision)
            return span, [f"{code(statement.instruction.mnemonic)} {role}"]
    return None


def _in_context(document: Document, sites: list[InstructionSite]) -> Iterator[str]:
    reads = (read for site in sites for read in site.overlapping(document.flow))
    for name, timing in dict.fromkeys((name_of(read), read.timing) for read in reads):
        when = "from before" if timing == "old" else "after"
        yield f"This bundle also writes {code(name)}: here it is **{timing}**, {when} that write."
    for name, lines in input_loads(document, sites).items():
        yield f"{code(name)}: " + (f"loaded at {plain(lines)}." if lines else "not loaded yet.")


def _register(
    document: Document,
    offset: int,
    names: list[Occurrence],
    span: Span | None,
    sites: list[InstructionSite],
) -> Section | None:
    texts, alias = [site.word.text for site in sites if site.operand], ""
    if names:
        span, alias = span or names[0].span, names[0].definition.name
        texts = texts or document.values_of(names[0].definition)
    elif not span and (found := document.statements.operand_at(offset)):
        span = next((s for s in found[0].operands if touches(s, offset)), None)
        texts = [span.text] if span else []
    place = document.place_named(texts[0]) if len(set(texts)) == 1 else None
    return (span, list(describe_register(document, place, alias))) if span and place else None


def _label(document: Document, offset: int) -> Section | None:
    here = labels_at(document, offset)
    keys = {mention.key for mention in here}
    mentions = [mention for mention in document.mentions if mention.key in keys]
    defined = [(m.label, m.span) for m in mentions if m.declares and m.label]
    if not defined:
        return None
    places = few(
        f"{code(label.word.text)} is bundle {label.address}, at "
        + plain(line_of(span, document.source))
        for label, span in defined
    )
    branches = len({mention.span for mention in mentions if not mention.declares})
    return here[0].span, [f"Label {places}. Named by {counted(branches, 'target')}."]


def _bundle_end(document: Document, offset: int) -> Hover | None:
    start = document.source.text.find(";;", max(offset - 1, 0), offset + 2)
    ends = set(document.analysis.expansion.offsets(document.source, start)) if start >= 0 else ()
    bundles = [bundle for bundle in document.listing.bundles if bundle.syntax.end - 2 in ends]
    span = document.source.span(start, start + 2)
    return Hover(span, describe_bundles(document, bundles)) if bundles else None
