"""Half of a CR that is used in two packed layouts."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic, Fix, Related
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule
from ipu_lang.syntax.tree import Word

RULE = Rule(
    "ds-as-qf",
    "warning",
    what="One half of a CR is both a `ds` and a `qf` operand, in 2026.10.",
    why="""
        A dstructure and a number format have different fields, so in `nx8` one of the two uses
        faults with `bad-operand`. `fp32` does not read `qf`, so a case in that mode is spared.
    """,
    example="""
        LD.MULT r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15.L cr15.L; ACC.ADD.FIRST;
        ACTIVATE.QUANTIZE relu cr15.L cr15.H cr3 lr0; HALT;;
    """,
    remedy="Have the host put the format in another half, by convention the high one.",
    corrected="""
        LD.MULT r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15.L cr15.H; ACC.ADD.FIRST;
        ACTIVATE.QUANTIZE relu cr15.L cr15.H cr3 lr0; HALT;;
    """,
    needs_flow=False,
)


def check(context: Context) -> Iterator[Diagnostic]:
    revision, listing = context.revision, context.listing
    formats = {setup.mode.scaling.operand for setup in context.setups if setup.mode.scaling}
    if not formats:
        return
    every = (operand for instruction in revision.instructions for operand in instruction.operands)
    types = {operand.type for operand in every if operand.name in revision.packed}
    uses = [(o.name, word) for _, o, word in context.operands(types.__contains__)]
    shapes: dict[str, tuple[str, Word]] = {}
    for name, word in uses:
        if name in revision.packed and name not in formats:
            shapes.setdefault(word.text.lower(), (name, word))
    for name, word in uses:
        if name in formats and word.text.lower() in shapes:
            other, first = shapes[word.text.lower()]
            other_half = word.text[:-1] + word.text[-1].translate(str.maketrans("LHlh", "HLhl"))
            suffix = listing.expansion.origin(word.end - 1, word.end)
            fix = None
            if suffix.literal and other_half.lower() not in shapes:
                fix = Fix.replacing(suffix.span, other_half[-1], f"Use `{other_half}`").or_else()
            yield RULE.at(
                listing.origin(word),
                f"`{word.text}` is both a `{other}` and a `{name}` operand",
                "one of them will fault, so put the format in another half",
                Related(listing.origin(first).span, f"used as `{other}` here"),
                fix=fix,
            )
