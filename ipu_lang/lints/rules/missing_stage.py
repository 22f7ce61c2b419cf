"""An instruction whose input no earlier pipeline stage produces."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa.semantics import CautionKind
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "missing-stage",
    "warning",
    what="An accumulate has no multiply before it, or a store has no activation before it.",
    why="""
        The accumulator takes only products, and this store takes only the latest activation. If
        that stage is not in its bundle or on any path to it, the instruction moves stale data.
    """,
    example="""
        LDR_MULT_REG r0 lr0 cr2;;
        ACC.ADD.FIRST;;
        STR_ACC_REG lr0 cr3; BKPT;;
    """,
    remedy="Add the stage. To pass data through unchanged, multiply by 1 or activate `identity`.",
    corrected="""
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FIRST;;
        STR_ACC_REG lr0 cr3; BKPT;;
    """,
)


def check(context: Context) -> Iterator[Diagnostic]:
    flow, pipeline = context.flow, context.pipeline
    # These write a constant, such as the identity of a maximum.
    empty = {
        (bundle.address, caution.slot)
        for bundle, caution in context.cautions(CautionKind.NO_VALID_LANE)
    }
    for name, stage in ((pipeline.products, "multiply"), (pipeline.activation, "activation")):
        for bundle, read in context.reads_from_before(name) if name else ():
            address, wanted = bundle.address, flow.register_set(read.place)
            if (address, read.slot) in empty:
                continue
            if address in flow.reachable and not flow.written_before[address] & wanted:
                mnemonic = context.mnemonic(bundle, read.slot)
                problem = f"{mnemonic} reads {name}, but no {stage} comes before it"
                remedy = f"add the {stage}"
                if flow.steps[address].writes & wanted:
                    remedy = (
                        f"it does not see the {stage} in its bundle, so move it to the next bundle"
                    )
                yield RULE.at(context.instruction(bundle, read.slot), problem, remedy)
