"""Merging two adjacent bundles where that preserves their behaviour."""

from __future__ import annotations

from ipu_lang.assembler.assemble import assemble_tree
from ipu_lang.assembler.listing import Listing, ListingBundle
from ipu_lang.diagnostics import Edit, Fix
from ipu_lang.flow.analysis import Flow
from ipu_lang.isa import Revision
from ipu_lang.isa.effects import overlap, runs_before, sees
from ipu_lang.isa.semantics import Semantics, Setup, semantics
from ipu_lang.source_tree.lexical import COMMENT
from ipu_lang.syntax.source_edits import edit_at
from ipu_lang.syntax.tree import BundleSyntax, Tree


def merge_fix(listing: Listing, address: int) -> Fix | None:
    """The edit that joins a bundle and the next, if every run that ends well ends the same."""
    if not can_merge(listing, address):
        return None
    edit = _joining_edit(listing, *listing.bundles[address : address + 2])
    return Fix("Merge with the next bundle", (edit,)) if edit else None


def can_merge(listing: Listing, address: int) -> bool:
    """Tell whether that merge is safe, whether or not one edit of the template can make it."""
    if listing.errors or listing.expansion.errors or not 0 <= address < len(listing.bundles) - 1:
        return False
    first, second = listing.bundles[address : address + 2]
    revision = listing.revision
    return (
        _keeps_paths(listing, first, second)
        and _fit_together(listing, first, second)
        and all(
            _keeps_values(revision, semantics(setup, first.word), semantics(setup, second.word))
            for setup in (Setup(revision, mode) for mode in revision.modes.values())
        )
    )


def _keeps_paths(listing: Listing, first: ListingBundle, second: ListingBundle) -> bool:
    """Whether the two always run as a pair, and no branch minds that later addresses move."""
    flow = Flow.of(listing)
    return (
        second.syntax.label is None
        and flow.graph.targets[first.address] == (second.address,)
        and flow.steps[second.address].meaning.pause.constant is False
        and not any(_counts_across(listing, bundle, second.address) for bundle in listing.bundles)
    )


def _counts_across(listing: Listing, bundle: ListingBundle, address: int) -> bool:
    """Whether a bundle has a target that is no label, and may lie at or beyond `address`."""
    jump = Flow.of(listing).steps[bundle.address].meaning.jump
    entry = bundle.entry_in(jump.slot) if jump else None
    if jump is None or entry is None:
        return False
    if jump.target.constant is None:
        return True
    labelled = any(word in listing.references for word in entry.statement.operands)
    return not labelled and bundle.address < address <= jump.target.constant


def _fit_together(listing: Listing, first: ListingBundle, second: ListingBundle) -> bool:
    joined = BundleSyntax(None, first.syntax.statements + second.syntax.statements)
    trial = assemble_tree(listing.revision, listing.expansion, Tree((joined,), (), ()))
    return not any(error.code == "slot-conflict" for error in trial.errors)


def _keeps_values(revision: Revision, first: Semantics, second: Semantics) -> bool:
    """Whether in one cycle the second still gets all that the first writes, and not the reverse."""
    return (
        all(
            sees(revision, read, write)
            for write in first.writes
            for read in second.reads
            if overlap(read.place, write.place)
        )
        and not any(sees(revision, read, write) for write in second.writes for read in first.reads)
        and all(
            runs_before(revision, earlier.slot, later.slot)
            for earlier in first.writes
            for later in second.writes
            if overlap(earlier.place, later.place)
        )
    )


def _joining_edit(listing: Listing, first: ListingBundle, second: ListingBundle) -> Edit | None:
    """None unless the `;;` between them is written for this pair alone, whatever the defines."""
    expansion, end = listing.expansion, first.syntax.terminator
    assert end is not None
    gap = COMMENT.sub("", expansion.text[first.syntax.statements[-1].end : end.start])
    edit = edit_at(expansion, end.start, end.end, "" if ";" in gap else ";")
    if edit is None or edit.span.source is not expansion.source:
        return None
    start = listing.origin(first.syntax.statements[0].mnemonic)
    finish = expansion.origin(second.syntax.end - 1, second.syntax.end)
    here = expansion.origin(end.start, end.end)
    alone = len(list(expansion.offsets(expansion.source, edit.span.start))) == 1
    plain = "{%" not in expansion.source.text[start.span.start : finish.span.end]
    return edit if alone and plain and start.frame is here.frame is finish.frame else None
