"""An accumulation into an uninitialised accumulator."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.flow.use_def import UseDef
from ipu_lang.isa.revision import Slot
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "unseeded-accumulator",
    "warning",
    what="On some path from the start, an instruction adds to an uninitialised accumulator.",
    why="""
        The result then includes whatever the last kernel left there. Any instruction that writes
        the accumulator without reading it initialises it: a `.FIRST` form, a stride, a reshape, or
        `reset_acc`.
    """,
    example="""
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.ADD;;
        STR_ACC_REG lr0 cr3; BKPT;;
    """,
    remedy="Use the `.FIRST` form for the first term. For a loop, peel off the first iteration.",
    corrected="""
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FIRST;;
        STR_ACC_REG lr0 cr3; BKPT;;
    """,
)


def check(context: Context) -> Iterator[Diagnostic]:
    flow, name = context.flow, context.pipeline.accumulator

    @cache
    def seeding_slots(step: UseDef) -> set[Slot]:
        writing = {write.slot for write in step.meaning.writes if write.place.name == name}
        return writing - {read.slot for read in step.meaning.reads if read.place.name == name}

    seeds = {at for at in flow.writers(name) if seeding_slots(flow.steps[at])}
    unseeded = flow.reached_before(seeds)
    for bundle, read in context.reads_from_before(name):
        if bundle.address in unseeded and not _is_output(context, bundle.address, read.slot):
            mnemonic = context.mnemonic(bundle, read.slot)
            problem = f"{mnemonic} reads {name} before it is initialised"
            remedy = "start with a `.FIRST` form, which overwrites the accumulator"
            where = ", on some path" if seeds else ""
            yield RULE.at(context.instruction(bundle, read.slot), problem + where, remedy)


def _is_output(context: Context, address: int, slot: Slot) -> bool:
    """Storing the accumulator as it is after a reset is a way to write zeros."""
    places = (w.place for w in context.flow.steps[address].meaning.writes if w.slot is slot)
    return any(p.register.memory or p.name == context.pipeline.activation for p in places)
