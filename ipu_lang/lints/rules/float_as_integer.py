"""The bits of a float, used as a number."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.assembler.listing import ListingBundle
from ipu_lang.diagnostics import Diagnostic, Related
from ipu_lang.isa.registers import Place
from ipu_lang.isa.semantics import Caution, CautionKind, Semantics, Setup, scalar_semantics
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "float-as-integer",
    "warning",
    what="An instruction reads the float in an AAQ register as an integer, in 2026.03.",
    why="""
        `agg` leaves the bits of a float in the FP8 modes, and with `inv` or `inv_sqrt` in `int8`
        too. `acc.add_aaq` adds those bits as an integer, so 1.0 counts as 1065353216.
        `mult.ve.aaq` takes their low byte, and in `int8` `acc.max` compares them as an integer.
        Unless the file's case names a mode, only what is wrong in every mode is reported.
    """,
    example="""
        ldr_cyclic_mult_reg lr0 cr2 lr0; mult.ve.cr lr0 lr0 lr0 cr3; acc.first;
        agg sum inv cr0 aaq0;;
        mult.ve.aaq lr0 lr0 lr0 aaq0; acc.first;;
        str_acc_reg lr0 cr4; bkpt;;
    """,
    remedy="Have the host compute the factor, and pass it in a CR.",
    corrected="""
        ldr_cyclic_mult_reg lr0 cr2 lr0; mult.ve.cr lr0 lr0 lr0 cr5; acc.first;;
        str_acc_reg lr0 cr4; bkpt;;
    """,
)


def check(context: Context) -> Iterator[Diagnostic]:
    for bundle, caution in context.cautions(CautionKind.FLOAT_AS_INTEGER):
        if (place := caution.place) and all(
            _misreads(context, setup, bundle, caution, place) for setup in context.setups
        ):
            mnemonic = context.mnemonic(bundle, caution.slot)
            problem = f"{place.name} holds a float, and {mnemonic} {caution.message}"
            related = _float_writes(context, context.setups[0], bundle, place)
            remedy = "have the host compute this value"
            yield RULE.at(context.instruction(bundle, caution.slot), problem, remedy, *related)


def _misreads(
    context: Context, setup: Setup, bundle: ListingBundle, caution: Caution, place: Place
) -> bool:
    in_this_mode = _about(scalar_semantics(setup, bundle.word), CautionKind.FLOAT_AS_INTEGER, place)
    return any(other.slot is caution.slot for other in in_this_mode) and (
        setup.mode.lane.is_float or bool(_float_writes(context, setup, bundle, place))
    )


def _float_writes(
    context: Context, setup: Setup, bundle: ListingBundle, place: Place
) -> list[Related]:
    writers = (
        context.listing.bundles[a] for a in context.flow.sources_of(bundle.address, place.name)
    )
    return [
        Related(context.instruction(writer, caution.slot).span, caution.message)
        for writer in writers
        for caution in _about(scalar_semantics(setup, writer.word), CautionKind.LEAVES_FLOAT, place)
    ]


def _about(meaning: Semantics, kind: CautionKind, place: Place) -> list[Caution]:
    return [c for c in meaning.cautions if c.kind is kind and c.place == place]
