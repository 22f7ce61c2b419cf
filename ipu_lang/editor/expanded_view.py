"""The expanded view: a template's rendered assembly, linked to its source."""

from __future__ import annotations

from textwrap import dedent

from ipu_lang.assembler.listing import ListingBundle
from ipu_lang.editor.document import Document
from ipu_lang.records import record
from ipu_lang.source import Source, Span
from ipu_lang.syntax.tree import Statement, Word
from ipu_lang.templates import Origin

_ADDRESS_COLUMN = 56


@record
class Link:
    """From a label or an instruction in a generated view to its source."""

    shown: Span
    written: Span
    callers: tuple[Span, ...]
    """The macro calls and includes that lead there, innermost first."""

    @classmethod
    def to(cls, shown: Span, origin: Origin) -> Link:
        return cls(shown, origin.span, origin.frame.calls if origin.frame else ())


@record
class ExpandedView:
    source: Source
    """One instruction to a line, with each bundle's address in a comment."""
    mappings: list[tuple[Span, Origin]]
    """Where each label and instruction of it was written."""

    @property
    def links(self) -> list[Link]:
        return [Link.to(span, origin) for span, origin in self.mappings]


def expanded_view(document: Document) -> ExpandedView:
    listing = document.listing
    parts = [f"# ipu: isa={document.revision.name}\n"]
    parts += [f"# error: {' '.join(e.problem.split())}\n" for e in listing.expansion.errors]
    size, found = sum(map(len, parts)), []
    for bundle in listing.bundles:
        for before, text, after, written in _lines(bundle):
            start = size + len(before)
            found.append((start, start + len(text), listing.origin(written)))
            parts.append(f"{before}{text}{after}\n")
            size += len(parts[-1])
    source = Source("".join(parts))
    return ExpandedView(source, [(source.span(start, end), origin) for start, end, origin in found])


def expansion_of_call(document: Document, tag: Span) -> str:
    """What a macro call or an include renders, the first time that it runs."""
    expansion, first, texts = document.analysis.expansion, None, []
    calls: dict[object, object] = {None: None}
    for piece, start in zip(expansion.pieces, expansion.starts, strict=False):
        if piece.frame and piece.frame not in calls:
            outermost = [frame for frame in piece.frame.chain() if frame.site == tag][-1:]
            calls[piece.frame] = outermost[0] if outermost else None
        first = first or calls[piece.frame]
        if first and calls[piece.frame] is first:
            texts.append(expansion.text[start : start + piece.length])
    lines = (line.rstrip() for line in "".join(texts).split("\n"))
    return dedent("\n".join(filter(None, lines)))


def _lines(bundle: ListingBundle) -> list[tuple[str, str, str, Word | Statement]]:
    lines: list[tuple[str, str, str, Word | Statement]] = []
    if label := bundle.syntax.label:
        lines.append(("", label.text, ":", label))
    for entry in bundle.entries:
        statement = entry.statement
        text = " ".join(word.text for word in (statement.mnemonic, *statement.operands))
        after = ";;" if entry is bundle.entries[-1] else ";"
        if entry is bundle.entries[0]:
            after = f"{after:<{max(_ADDRESS_COLUMN - len(text), 0)}}  # {bundle.address}"
        lines.append(("    ", text, after, statement))
    return lines
