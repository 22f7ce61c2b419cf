"""A keyword whose name misdescribes its effect."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa.semantics import CautionKind
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "misleading-keyword",
    "warning",
    what="A keyword of `acc.stride` does not do what its name says, in 2026.03.",
    why="""
        The machine reads these fields as three flags (enable, odd, pad), but the assembler numbers
        the keywords as a list.

        | To keep | Columns | Rows |
        | --- | --- | --- |
        | all | `off` | `off` |
        | the even ones | `on` | `on` |
        | the odd ones | `on_expand` | `reserved3` |
        | the even ones, padded with zeros | `reserved5` | |
        | the odd ones, padded with zeros | `reserved7` | |
    """,
    example="""
        ldr_cyclic_mult_reg lr0 cr2 lr0; mult.ve.cr lr0 lr0 lr0 cr3; acc.stride 16 off on_inv lr0;;
        str_acc_reg lr0 cr4; bkpt;;
    """,
    remedy="""
        Take the keyword from the table. Where `on_expand` is meant to keep the odd columns, say so
        with `# ipu: ignore[misleading-keyword]`.
    """,
    corrected="""
        ldr_cyclic_mult_reg lr0 cr2 lr0; mult.ve.cr lr0 lr0 lr0 cr3;
        acc.stride 16 off reserved3 lr0;;
        str_acc_reg lr0 cr4; bkpt;;
    """,
    needs_flow=False,
)


def check(context: Context) -> Iterator[Diagnostic]:
    return RULE.from_cautions(context, CautionKind.MISLEADING_KEYWORD, "")
