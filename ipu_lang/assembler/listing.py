"""`Listing`: a program's bundles, with the source of each instruction."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import Operation
from ipu_lang.isa.revision import Instruction, Slot
from ipu_lang.records import record
from ipu_lang.syntax.tree import BundleSyntax, Statement, Word
from ipu_lang.templates import Expansion, Origin


@record
class Moved:
    """Where the optimizer took an instruction from."""

    address: int
    """In the unoptimized listing."""
    lag: int | None = None
    """In a pipelined loop, how many passes have started after its own."""
    is_added: bool = False
    """Whether the optimizer made it up. `address` is then the start of its block."""


@record
class ListingEntry:
    """A statement, with as much as could be made of it."""

    statement: Statement
    instruction: Instruction | None = None
    slot: Slot | None = None
    operation: Operation | None = None
    """None if anything is wrong with the statement."""
    moved: Moved | None = None
    """Set in an optimized program, where `operation` may differ from the statement."""


@record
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
        return next((entry for entry in self.entries if entry.slot is slot), None)


@record
class Label:
    word: Word
    address: int


@record(repr=False)
class Listing:
    revision: Revision
    expansion: Expansion
    bundles: tuple[ListingBundle, ...]
    labels: tuple[Label, ...]
    references: Mapping[Word, Label]
    """The label that each branch target names."""
    errors: tuple[Diagnostic, ...]
    unoptimized: Listing | None = None
    """For an optimized program, the listing of its source as written."""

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

    def __getstate__(self) -> dict[str, Any]:
        """Leave out cached analyses, and refer to the revision's table by mnemonic and slot."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"bundles": tuple(map(_stored_bundle, self.bundles))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Version 0.1.0 pickled whole bundles, with copies of the table's entries.
        stored = (b if isinstance(b, tuple) else _stored_bundle(b) for b in state["bundles"])
        vars(self).update((f.name, state[f.name]) for f in fields(self) if f.name in state)
        vars(self)["bundles"] = tuple(_loaded_bundle(self.revision, *bundle) for bundle in stored)


# ---- Pickling

_StoredEntry = tuple[
    Statement, tuple[str, str] | None, int | None, tuple[int, ...] | None, Moved | None
]
"""A statement, its instruction's mnemonic and kind of slot, its slot's lowest bit, its codes,
and where it was before optimization."""


def _stored_bundle(bundle: ListingBundle) -> tuple[int, BundleSyntax, list[_StoredEntry], int]:
    entries = [
        (
            entry.statement,
            (entry.instruction.mnemonic, entry.instruction.slot) if entry.instruction else None,
            entry.slot.bits.low if entry.slot else None,
            entry.operation.codes if entry.operation else None,
            getattr(entry, "moved", None),  # version 0.1.0 had no optimizer
        )
        for entry in bundle.entries
    ]
    return bundle.address, bundle.syntax, entries, bundle.word


def _loaded_bundle(
    revision: Revision, address: int, syntax: BundleSyntax, stored: list[_StoredEntry], word: int
) -> ListingBundle:
    entries = tuple(_loaded_entry(revision, entry) for entry in stored)
    return ListingBundle(address, syntax, entries, word)


def _loaded_entry(revision: Revision, stored: _StoredEntry) -> ListingEntry:
    statement, name, lowest_bit, codes, moved = stored
    if name is None:
        return ListingEntry(statement)
    mnemonic, kind = name
    instruction = next(choice for choice in revision.lookup(mnemonic) if choice.slot == kind)
    slot = next((slot for slot in revision.slots if slot.bits.low == lowest_bit), None)
    operation = Operation(slot, instruction, codes) if slot and codes is not None else None
    return ListingEntry(statement, instruction, slot, operation, moved)
