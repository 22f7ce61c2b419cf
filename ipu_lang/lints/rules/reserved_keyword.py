"""A keyword that assembles and cannot run."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "reserved-keyword",
    "warning",
    what="An operand is a keyword that the machine reserves.",
    why="""
        The assembler accepts `reserved3` for `ACC.STRIDE`, and the bundle faults when it runs. Only
        2026.03 gives that keyword a meaning, the odd rows, which later revisions call `on_inv`.
    """,
    example="""
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.STRIDE 16 off reserved3 lr0;;
        STR_ACC_REG lr0 cr3; BKPT;;
    """,
    remedy="Write `off`, `on` or `on_inv`.",
    corrected="""
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.STRIDE 16 off on_inv lr0;;
        STR_ACC_REG lr0 cr3; BKPT;;
    """,
    needs_flow=False,
)


def check(context: Context) -> Iterator[Diagnostic]:
    for statement, operand, word in context.operands(lambda kind: bool(kind.reserved)):
        if word.text.lower() in operand.type.reserved:
            problem = f"`{word.text}` is reserved, so this bundle faults when it runs"
            yield RULE.at(
                context.listing.origin(statement), problem, f"write {operand.type.summary}"
            )
