"""Two writes to one LR in a bundle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ipu_lang.assembler.listing import Listing, ListingBundle, ListingEntry
from ipu_lang.diagnostics import Diagnostic, Related, quoted
from ipu_lang.isa.semantics import Write
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule
from ipu_lang.syntax.source_edits import bundle_break

RULE = Rule(
    "lr-conflict",
    "error",
    what="Two instructions of one bundle write the same LR.",
    why="""
        The bundle assembles, and faults when it runs, even if both write the same value. The usual
        causes are `;` for `;;`, two aliases of one register, and an `lrd` pair, which writes both
        of its halves.
    """,
    example="""
        SET lr0 cr2; INC lr0 1;;
        BKPT;;
    """,
    remedy="Put them in separate bundles, or give each a register of its own.",
    corrected="""
        SET lr0 cr2;; INC lr0 1;;
        BKPT;;
    """,
    needs_flow=False,
)


def check(context: Context) -> Iterator[Diagnostic]:
    for bundle, step in context.bundles:
        first_writes: dict[str, Write] = {}
        for write in step.lr_writes:
            first = first_writes.setdefault(write.place.name, write)
            if first is not write:
                yield _report(context, bundle, first, write)


def _report(context: Context, bundle: ListingBundle, first: Write, second: Write) -> Diagnostic:
    listing, name = context.listing, second.place.name
    earlier, later = (bundle.entry_in(write.slot) for write in (first, second))
    assert earlier and later
    names = [_destination(listing, earlier, first), _destination(listing, later, second)]
    remedy, fix = "end the bundle between them with `;;`", None
    if names[0].lower() == names[1].lower():
        ends = bundle.entries[bundle.entries.index(earlier) : bundle.entries.index(later)]
        fix = bundle_break(listing.expansion, [entry.statement for entry in ends])
        # One of the two registers may be the mistake instead.
        fix = replace(fix, guess=True) if fix else None
    else:
        remedy = f"{quoted(names[0])} and {quoted(names[1])} are both {name}"
        if any(e.operation and len(_written(context, bundle, e)) > 1 for e in (earlier, later)):
            remedy = f"{quoted(names[0])} and {quoted(names[1])} overlap in {name}"
    related = Related(listing.origin(earlier.statement).span, "also written here")
    problem = f"{name} is written twice in this bundle"
    return RULE.at(listing.origin(later.statement), problem, remedy, related, fix=fix)


def _written(context: Context, bundle: ListingBundle, entry: ListingEntry) -> list[Write]:
    return [w for w in context.flow.steps[bundle.address].lr_writes if w.slot is entry.slot]


def _destination(listing: Listing, entry: ListingEntry, write: Write) -> str:
    """The operand as the author wrote it: a register, or what stands between `{{` and `}}`."""
    assert entry.instruction
    word = entry.statement.operands[entry.instruction.operands.index(write.place.operand)]
    text = listing.origin(word).span.text
    return text[2:-2].strip("-+ ") if text.startswith("{{") and text.endswith("}}") else text
