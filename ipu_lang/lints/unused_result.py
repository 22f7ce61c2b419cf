"""A stage of the pipeline whose result goes nowhere."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.flow import Flow
from ipu_lang.isa.cycle import Write
from ipu_lang.isa.effects import sees
from ipu_lang.isa.values import Op
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "unused-result",
    "warning",
    what="Nothing reads a product, an accumulator or an activation, on any path.",
    why="""
        It is overwritten, or the run ends, before the next stage takes it: an accumulate or a
        store is missing, or stands in a bundle where it sees the value from before. A product may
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
    writes = [
        (bundle, write, _is_read(flow, bundle.address, write))
        for bundle, step in context.bundles
        if bundle.address in flow.reachable
        for write in step.meaning.writes
        # Clearing a register loses no work.
        if write.place.name in stages and write.value.op is not Op.CONST
    ]
    unused = [(bundle, write) for bundle, write, is_read in writes if not is_read]
    # An unrolled pipeline drops its last product, as the loop that it stands for would.
    products = [(b, w) for b, w, is_read in writes if is_read and w.place.name == pipeline.products]
    used = {context.instruction(b, w.slot).span for b, w in products} if unused else set()
    for bundle, write in unused:
        origin, (what, remedy) = context.instruction(bundle, write.slot), stages[write.place.name]
        if origin.span in used and any(frame.kind == "loop" for frame in origin.frames):
            continue
        if any(read.place == write.place and read.slot is not write.slot
               for read in flow.steps[bundle.address].meaning.reads):  # fmt: skip
            remedy = f"its reader in this bundle sees the old {write.place.name}, so move that down"
        yield RULE.at(
            origin, f"nothing reads {what} {context.mnemonic(bundle, write.slot)}", remedy
        )


def _is_read(flow: Flow, address: int, write: Write) -> bool:
    return bool(flow.needed_after[address] & flow.register_set(write.place)) or any(
        sees(flow.revision, read, write) for read in flow.steps[address].meaning.reads
    )
