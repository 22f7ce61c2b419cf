"""An instruction that faults for all host input."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from ipu_lang.assembler.listing import ListingBundle
from ipu_lang.diagnostics import Diagnostic
from ipu_lang.flow.constants import Constants
from ipu_lang.isa.revision import Slot
from ipu_lang.isa.semantics import CACHED_BUNDLES, Check, Setup, scalar_semantics
from ipu_lang.isa.values import walk
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "certain-fault",
    "error",
    what="The program's own constants make an instruction fault.",
    why="""
        Examples are an `r_cyclic` index of 1, a negative offset (an address does not wrap), a
        stride that passes lane 127, and a dstructure that is illegal. If the file's case names a
        mode, so is an instruction that this mode cannot run. Constants are propagated from `cr0`,
        `cr1` and immediates only, as the host may preset any other register. A load sees the new
        value of an LR that its bundle writes.
    """,
    example="""
        SET lr1 cr1;;
        LDR_CYCLIC_MULT_REG lr0 cr2 lr1;;
        BKPT;;
    """,
    remedy="Give the operand a legal value. An `r_cyclic` index counts elements, not quarters.",
    corrected="""
        SET lr1 cr0;;
        INC lr1 128; LDR_CYCLIC_MULT_REG lr0 cr2 lr1;;
        BKPT;;
    """,
    needs_flow=False,
)


def check(context: Context) -> Iterator[Diagnostic]:
    for bundle, _ in context.bundles:
        yield from _faults(context, bundle, context.known_at(bundle.address), "")
    for loop in context.flow.loops if context.is_whole else ():
        for address, known in context.flow.first_pass(loop):
            bundle = context.listing.bundles[address]
            yield from _faults(context, bundle, known, " on the first pass")


def _faults(
    context: Context, bundle: ListingBundle, known: Constants, when: str
) -> Iterator[Diagnostic]:
    revision, setup = context.revision, context.setups[0]
    for slot, failed in _failing(setup, bundle.word, known).items():
        modes = revision.modes.values()
        in_all = all(slot in _failing(Setup(revision, mode), bundle.word, known) for mode in modes)
        if in_all or (len(context.setups) == 1 and _is_met(context, bundle, slot)):
            yield _report(context, bundle, failed, known, when)


@lru_cache(maxsize=2 * CACHED_BUNDLES)  # most bundles, and what is known at them, outlast an edit
def _failing(setup: Setup, word: int, known: Constants) -> dict[Slot, Check]:
    """Leaves out an LR conflict and a reserved keyword, which have rules of their own."""
    meaning = scalar_semantics(setup, word)
    return {
        test.slot: test
        for test in reversed(meaning.checks)
        if _supposing(known, test).value(test.passes) is False
        and test.hazard is not setup.revision.lr_conflict
        and any(operation.slot is test.slot for operation in meaning.operations)
    }


def _supposing(known: Constants, test: Check) -> Constants:
    """A base only adds to an address, so one that is too high with a base of 0 always is."""
    return Constants(known.revision, known.lr, 0) if test.hazard.kind == "xmem-range" else known


def _is_met(context: Context, bundle: ListingBundle, slot: Slot) -> bool:
    """A program that serves several modes may branch round what the case's mode cannot run."""
    entry, mode = bundle.entry_in(slot), context.setups[0].mode
    if entry and entry.instruction and mode.name in entry.instruction.refused_in:
        return True
    return context.is_whole and context.flow.is_unavoidable(bundle.address)


def _report(
    context: Context, bundle: ListingBundle, failed: Check, known: Constants, when: str
) -> Diagnostic:
    values = {name: _supposing(known, failed).value(v) for name, v in failed.values.items()}
    # A check can fail on one of its values alone; the message then shows 0 for the others.
    cause = failed.message.format_map({name: value or 0 for name, value in values.items()})
    if known.value(failed.passes) is None:
        cause = f"even with a base of 0, {cause}"
    # On a first pass, the writes that reach a read include some that have yet to run.
    tested = set(walk([failed.passes])) if context.is_whole and not when else set()
    related = [
        place
        for read in scalar_semantics(context.setups[0], bundle.word).reads
        if read.slot is failed.slot and read.value in tested and read.place.is_scalar
        for place in context.writes_seen(bundle, read, f"{read.place.name} is set here")
    ]
    problem = f"{context.mnemonic(bundle, failed.slot)} faults with `{failed.hazard.kind}`{when}"
    origin = context.instruction(bundle, failed.slot)
    return RULE.at(origin, f"{problem}: {cause}", "", *dict.fromkeys(related))
