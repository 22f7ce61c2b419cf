"""The listing of an optimized program, in which each instruction keeps its source location."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ipu_lang.assembler.listing import Listing, ListingBundle, ListingEntry, Moved
from ipu_lang.optimizer.ir.blocks import Scheduled, SourceOp
from ipu_lang.optimizer.output.labels import new_addresses
from ipu_lang.optimizer.output.layout import OutputBundle
from ipu_lang.syntax.tree import BundleSyntax, Statement


def optimized_listing(source: Listing, bundles: Sequence[OutputBundle]) -> Listing:
    addresses = new_addresses(bundles)
    labels = {
        label: replace(label, address=addresses[label.address])
        for label in source.labels
        if label.address in addresses
    }
    words = {label.address: label.word for label in labels.values()}
    listed = []
    for address, bundle in enumerate(bundles):
        home = min(bundle.block.address, len(source.bundles) - 1)
        entries = tuple(_entry(source, item, home) for item in bundle.instructions)
        entries = entries or (
            ListingEntry(statement_of(source, None, home), moved=Moved(home, is_added=True)),
        )
        syntax = BundleSyntax(words.get(address), tuple(entry.statement for entry in entries))
        listed.append(ListingBundle(address, syntax, entries, bundle.word))
    references = {word: labels[old] for word, old in source.references.items() if old in labels}
    return Listing(
        source.revision,
        source.expansion,
        tuple(listed),
        tuple(labels.values()),
        references,
        (),
        source,
    )


def statement_of(listing: Listing, source: SourceOp | None, fallback: int = 0) -> Statement:
    """Find an instruction's text. One that we made up belongs to the bundle at `fallback`."""
    bundle = listing.bundles[source.address if source else fallback]
    entry = bundle.entry_in(source.operation.slot) if source else None
    return (entry or bundle.entries[0]).statement


def _entry(listing: Listing, item: Scheduled, home: int) -> ListingEntry:
    operation = item.operation
    address = item.source.address if item.source else home
    moved = Moved(address, item.stage and item.stage.lag, is_added=item.source is None)
    statement = statement_of(listing, item.source, home)
    return ListingEntry(statement, operation.instruction, operation.slot, operation, moved)
