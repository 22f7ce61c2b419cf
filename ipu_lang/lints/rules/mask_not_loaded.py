"""A mask that is selected before any mask is loaded."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa.semantics import CautionKind
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "mask-not-loaded",
    "warning",
    what="A multiply picks a mask other than 0, and no mask is loaded on any path to it.",
    why="After a reset all eight masks keep every lane, so the choice has no effect.",
    example="""
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 3 lr0 cr15; ACC.ADD.FIRST;;
        STR_ACC_REG lr0 cr3; BKPT;;
    """,
    remedy="Load the masks first, or write 0 to keep every lane.",
    corrected="""
        LDR_MULT_MASK_REG lr0 cr4;;
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 3 lr0 cr15; ACC.ADD.FIRST;;
        STR_ACC_REG lr0 cr3; BKPT;;
    """,
)


def check(context: Context) -> Iterator[Diagnostic]:
    flow = context.flow
    mask = flow.register_set(context.pipeline.mask)
    for bundle, caution in context.cautions(CautionKind.MASK_NOT_LOADED):
        address, step = bundle.address, flow.steps[bundle.address]
        if address in flow.reachable and step.needs & mask & ~flow.written_before[address]:
            problem = f"{caution.message} is used, but no mask is loaded before it"
            remedy = "load the masks first, or use mask 0"
            if step.writes & mask:
                remedy = "a load takes effect only in the next bundle, so load them earlier"
            yield RULE.at(context.instruction(bundle, caution.slot), problem, remedy)
