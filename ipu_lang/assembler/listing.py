"""`Listing`: a program's bundles, with the source of each instruction."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import Operation
from ipu_lang.isa.revision import Instruction, Slot
from ipu_lang.syntax.tree import BundleSyntax, Statement, Word
from ipu_lang.templates import Expansion, Origin


@dataclass(frozen=True)
class ListingEntry:
    """A statement, with as much as could be made of it."""

    statement: Statement
    instruction: Instruction | None = None
    slot: Slot | None = None
    operation: Operation | None = None
    """None if anything is wrong with the statement."""


@dataclass(frozen=True)
class ListingBundle:
    address: int
    syntax: BundleSyntax
    entries: tuple[ListingEntry, ...]
    word: int
    """Of the entries that have an operation."""

    @property
    def is_complete(self) -> bool:
        return all(entry.operation for entry in self.entries)

    def entry_in(self, slot: Slot) -> ListingEntry | None:
        # By their bits, as a listing that was pickled has copies of the slots.
        return next((e for e in self.entries if e.slot and e.slot.bits == slot.bits), None)


@dataclass(frozen=True)
class Label:
    word: Word
    address: int


@dataclass(frozen=True, repr=False)
class Listing:
    revision: Revision
    expansion: Expansion
    bundles: tuple[ListingBundle, ...]
    labels: tuple[Label, ...]
    references: Mapping[Word, Label]
    """The label that each branch target names."""
    errors: tuple[Diagnostic, ...]

    @property
    def is_empty(self) -> bool:
        """Whether its one error is that it has no instructions, as in a library of macros."""
        has_errors = self.expansion.errors or any(error.span.text for error in self.errors)
        return not (self.bundles or has_errors)

    def origin(self, what: Word | Statement) -> Origin:
        return self.expansion.origin(what.start, what.end)

    def origin_of(self, address: int, slot: Slot | None = None) -> Origin | None:
        """Where a bundle's first mnemonic was written, or that of the instruction in `slot`."""
        if not 0 <= address < len(self.bundles):
            return None
        bundle = self.bundles[address]
        entry = (bundle.entry_in(slot) if slot else None) or bundle.entries[0]
        return self.origin(entry.statement.mnemonic)
