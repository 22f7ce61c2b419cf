"""An operand that the instruction ignores."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa.registers import Place
from ipu_lang.isa.semantics import CautionKind
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "ignored-operand",
    "warning",
    what="The second register of `bz` or `bnz` may not be zero, in 2026.03.",
    why="""
        The reference's manual says that these compare two registers. They test the first against
        zero and ignore the second. A second register that is known to be zero, that neither the
        program nor its case sets, or that repeats the first, is treated as a placeholder.
    """,
    example="""
        set lr1 0; set lr2 8;;
        top: incr lr1 1;;
        bnz lr1 lr2 top;;
        bkpt;;
    """,
    remedy="Compare two registers with `beq` or `bne`. To test for zero, name the register twice.",
    corrected="""
        set lr1 0; set lr2 8;;
        top: incr lr1 1;;
        bne lr1 lr2 top;;
        bkpt;;
    """,
)


def check(context: Context) -> Iterator[Diagnostic]:
    for bundle, caution in context.cautions(CautionKind.IGNORED_OPERAND):
        if caution.place and _may_be_set(context, bundle.address, caution.place):
            mnemonic, name = context.mnemonic(bundle, caution.slot), caution.place.name
            problem = f"{mnemonic} {caution.message} and ignores {name}, which may not be zero"
            remedy = "to compare the two, use a branch on equality"
            yield RULE.at(context.instruction(bundle, caution.slot), problem, remedy)


def _may_be_set(context: Context, address: int, place: Place) -> bool:
    flow, case = context.flow, context.analysis.settings.case
    written = flow.written_before[address] & flow.register_set(place)
    preset = case and case.lr.get(place.start)
    return bool(written or preset) and context.known_at(address).lr[place.start] != 0
