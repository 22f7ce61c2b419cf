"""An address based on a CR that the host cannot set."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa.semantics import CautionKind
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "fixed-base",
    "warning",
    what="`cr1` is the base of a load or a store, in 2026.08.",
    why="""
        `cr1` is always 1, and the host's writes to it are dropped without an error. A harness that
        puts a buffer's address there leaves the kernel working on row 1. `cr0` is a normal base:
        it makes the offset absolute.
    """,
    example="""
        LDR_MULT_REG r0 lr0 cr1;;
        BKPT;;
    """,
    remedy="Pass the address in one of `cr2` to `cr14`.",
    corrected="""
        LDR_MULT_REG r0 lr0 cr2;;
        BKPT;;
    """,
    needs_flow=False,
)


def check(context: Context) -> Iterator[Diagnostic]:
    return RULE.from_cautions(context, CautionKind.FIXED_BASE, "pass the address in another CR")
