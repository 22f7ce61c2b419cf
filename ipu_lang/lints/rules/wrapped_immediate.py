"""An immediate that wraps to another value."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic, quoted
from ipu_lang.isa.operands import parse_number
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "wrapped-immediate",
    "warning",
    what="A 16-bit immediate runs as a different number from the one written.",
    why="""
        The assembler takes -32768 to 65535 and keeps 16 bits. `set` and `incr` of 2026.03 extend
        the sign, so 32768 and above become negative. `BREAK.IFEQ` does not, so -1 matches 65535
        and never an LR that holds -1.
    """,
    example="""
        set lr0 40000;;
        bkpt;;
    """,
    remedy="Build a large number in two steps, or have the host put it in a CR.",
    corrected="""
        set lr0 20000;;
        incr lr0 20000;;
        bkpt;;
    """,
    needs_flow=False,
)


def check(context: Context) -> Iterator[Diagnostic]:
    for statement, operand, word in context.operands(lambda kind: kind.deceptive):
        written = parse_number(word.text)
        if written is not None and (runs_as := operand.meaning(operand.encode(written))) != written:
            problem = f"{quoted(word.text)} runs as {runs_as}"
            remedy = "its 16 bits are unsigned, so it never equals a negative LR"
            if operand.type.signed:
                remedy = "its 16 bits are sign-extended, so pass a larger number in a CR"
            yield RULE.at(context.listing.origin(statement), problem, remedy)
