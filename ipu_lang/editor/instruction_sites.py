"""Mapping from a source position to the instructions that it renders."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ipu_lang.assembler.listing import Listing, ListingBundle, ListingEntry
from ipu_lang.flow import Flow
from ipu_lang.isa.effects import names
from ipu_lang.isa.operands import Operand
from ipu_lang.isa.semantics import Read
from ipu_lang.source import Source, Span
from ipu_lang.syntax.tree import Word


class InstructionSite(NamedTuple):
    """One expansion of a mnemonic, or of an operand."""

    word: Word
    operand: Operand | None
    entry: ListingEntry
    bundle: ListingBundle

    def reads(self, flow: Flow) -> list[Read]:
        """What the operand reads; for a mnemonic, what the instruction reads without naming it."""
        field = self.operand.field if self.operand else None
        return [
            read
            for read in flow.steps[self.bundle.address].meaning.reads
            if read.slot is self.entry.slot
            and (read.operand.field if read.operand else None) == field
        ]

    def overlapping(self, flow: Flow) -> list[Read]:
        """Its reads of a register that another instruction of the bundle writes."""
        writes = flow.steps[self.bundle.address].meaning.writes
        written = names(write.place for write in writes if write.slot is not self.entry.slot)
        return (
            [read for read in self.reads(flow) if written & names([read.place])] if written else []
        )


def name_of(read: Read) -> str:
    """As an author would call what is read: `r0/r1` for a register that has named parts."""
    place = read.place
    return place.name if place.count else "/".join(part.name for part in place.parts)


def find_sites(
    listing: Listing, source: Source, bundles: Iterable[ListingBundle]
) -> dict[Span, list[InstructionSite]]:
    """Each of their mnemonics and operands that was written in `source`, with its expansions."""
    sites: dict[Span, list[InstructionSite]] = defaultdict(list)
    for bundle in bundles:
        for entry in bundle.entries:
            if entry.instruction:
                operands = zip(entry.statement.operands, entry.instruction.operands, strict=False)
                for word, operand in ((entry.statement.mnemonic, None), *operands):
                    span = listing.origin(word).span
                    if span.source == source:
                        sites[span].append(InstructionSite(word, operand, entry, bundle))
    # A tag that prints several words of one instruction stands for none of them.
    return {
        span: found
        for span, found in sites.items()
        if len({id(site.entry) for site in found}) == len(found)
    }
