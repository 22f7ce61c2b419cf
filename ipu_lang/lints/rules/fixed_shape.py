"""A dstructure in a CR that the host cannot set."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa.semantics import CautionKind
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "fixed-shape",
    "warning",
    what="`cr0` or `cr1` is the dstructure of an activation or an `AGG`, in 2026.08.",
    why="""
        They are always 0 and 1, so no lane is valid, or only the first. `AGG.SUM.FIRST` and
        `AGG.MAX.FIRST` may take `cr0`: that is how to write zero, or the lowest value, into a lane.
    """,
    example="""
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FIRST; ACTIVATE.QUANTIZE relu cr0;;
        STR_POST_AAQ_REG lr0 cr3; BKPT;;
    """,
    remedy="Use `cr15`, which has 128 valid lanes after a reset, or a CR that the host sets.",
    corrected="""
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FIRST; ACTIVATE.QUANTIZE relu cr15;;
        STR_POST_AAQ_REG lr0 cr3; BKPT;;
    """,
    needs_flow=False,
)


def check(context: Context) -> Iterator[Diagnostic]:
    return RULE.from_cautions(
        context, CautionKind.FIXED_SHAPE, "use a CR that holds a dstructure, by convention cr15"
    )
