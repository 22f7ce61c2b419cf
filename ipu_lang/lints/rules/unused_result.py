"""A result that nothing reads."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

from ipu_lang.assembler.listing import ListingBundle
from ipu_lang.diagnostics import Diagnostic
from ipu_lang.flow.use_def import UseDef
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Place
from ipu_lang.isa.revision import Slot
from ipu_lang.isa.semantics import Write, scalar_semantics
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule
from ipu_lang.source import Span

RULE = Rule(
    "unused-result",
    "warning",
    what="Nothing reads a product, an accumulator or an activation, on any path.",
    why="""
        It is overwritten, or the run ends, before the next stage takes it: an accumulate or a
        store is missing, or is in a bundle where it reads the old value. A product may
        wait for a later bundle, and the last pass of a pipelined loop may drop one.
    """,
    example="""
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FIRST; ACTIVATE.QUANTIZE relu cr15;;
        BKPT;;
    """,
    remedy="Add the missing stage, or remove the instruction.",
    corrected="""
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FIRST; ACTIVATE.QUANTIZE relu cr15;;
        STR_POST_AAQ_REG lr0 cr3; BKPT;;
    """,
)


def check(context: Context) -> Iterator[Diagnostic]:
    flow, pipeline = context.flow, context.pipeline
    stages = {
        pipeline.products: ("the products of", "accumulate them before the next multiply"),
        pipeline.accumulator: ("the accumulator after", "store or activate it afterwards"),
        pipeline.activation: ("the activation of", "store it afterwards"),
    }
    unused = [
        (bundle, write)
        for bundle, step in context.bundles
        for write, registers in step.outgoing.items()
        if write.place.name in stages and not flow.live_out[bundle.address] & registers
        # Clearing a register loses no work.
        if write.value.op is not Op.CONST and bundle.address in flow.reachable
    ]
    if not any(write.place.name == pipeline.accumulator for _, write in unused):
        unused += _last_of_idle_sum(context)
    used = _used_multiplies(context, unused) if unused else set()
    showing = cache(partial(_showing_through, context))
    for bundle, write in unused:
        origin, (what, remedy) = context.instruction(bundle, write.slot), stages[write.place.name]
        # An unrolled pipeline drops its last product, as the loop that it stands for would.
        if origin.span in used and any(frame.kind == "loop" for frame in origin.frames):
            continue
        if write.place.name == pipeline.activation and bundle.address in showing(write.slot):
            continue
        beside = flow.steps[bundle.address].incoming
        if any(read.place == write.place and read.slot is not write.slot for read in beside):
            remedy = f"this bundle reads the old {write.place.name}, so move the reader later"
        problem = f"nothing reads {what} {context.mnemonic(bundle, write.slot)}"
        yield RULE.at(origin, problem, remedy)


def _last_of_idle_sum(context: Context) -> list[tuple[ListingBundle, Write]]:
    """In a loop an accumulate reads its own result, which is still lost if nothing else can."""
    flow, name = context.flow, context.pipeline.accumulator

    def writes(step: UseDef) -> list[Write]:
        return [write for write in step.meaning.writes if write.place.name == name]

    def takes(step: UseDef) -> bool:
        readers = {read.slot for read in step.meaning.reads if read.place.name == name}
        return bool(readers - {write.slot for write in writes(step)})

    taking = [int(takes(step)) for step in flow.steps]
    taken_later = flow.graph.backward(taking, [0] * len(taking))
    idle = [
        (context.listing.bundles[at], write)
        for at in sorted(flow.writers(name) & flow.reachable)
        if not (taking[at] or taken_later[at])
        for write in writes(flow.steps[at])
        if write.value.op is not Op.CONST
    ]
    return idle[-1:]


def _showing_through(context: Context, slot: Slot) -> set[int]:
    """In some modes, an activation with another dstructure leaves lanes of the one before it."""
    flow, name = context.flow, context.pipeline.activation
    assert name

    def shape(address: int) -> set[Place]:
        reads = flow.steps[address].meaning.reads
        return {read.place for read in reads if read.slot is slot and read.operand}

    def is_partial(address: int) -> bool:
        word = context.listing.bundles[address].word
        meanings = (scalar_semantics(setup, word) for setup in context.setups)
        return any(w.partial for m in meanings for w in m.writes if w.slot is slot)

    return {
        earlier
        for later in flow.writers(name)
        for earlier in flow.sources_of(later, name, slot)
        if shape(later) != shape(earlier) and is_partial(later)
    }


def _used_multiplies(context: Context, unused: list[tuple[ListingBundle, Write]]) -> set[Span]:
    products = context.revision.places[context.pipeline.products]
    dropped = {bundle.address for bundle, write in unused if write.place == products}
    used = context.flow.writers(products) - dropped if dropped else ()
    return {context.writer(address, products).span for address in used}
