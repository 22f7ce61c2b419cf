"""A multiply that reads an input before it is loaded."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ipu_lang.assembler.listing import ListingBundle
from ipu_lang.diagnostics import Diagnostic, Related
from ipu_lang.isa.registers import Place
from ipu_lang.isa.semantics import NoteKind, Read
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "unloaded-input",
    "warning",
    what="On some path from the start, a multiply reads an input that nothing has loaded.",
    why="""
        Except in 2026.03, the multiplier sees its inputs as they were before the bundle. A load in
        the multiply's bundle is a prefetch for the next bundle, so the first multiply works on
        whatever the register held, and nothing faults. Where an LR picks from `r0` and `r1`, a load
        of either will do. A multiply by `cr0` needs no load, as it gives zero, and nor does one by
        the constant ones past the end of `r_cyclic` in 2026.03.
    """,
    example="""
        SET lr0 cr0;;
        LDR_CYCLIC_MULT_REG lr0 cr2 lr0; MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST;;
        STR_ACC_REG lr0 cr3; BKPT;;
    """,
    remedy="Load the first row in an earlier bundle.",
    corrected="""
        SET lr0 cr0; LDR_CYCLIC_MULT_REG lr0 cr2 lr0;;
        MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST;;
        STR_ACC_REG lr0 cr3; BKPT;;
    """,
)


def check(context: Context) -> Iterator[Diagnostic]:
    flow = context.flow
    before_load: dict[Place, Collection[int]] = {}
    missing: dict[int, dict[Place, Read]] = {}
    for bundle, read in context.reads_from_before(*context.pipeline.inputs):
        if read.place not in before_load:
            before_load[read.place] = flow.reached_before(flow.writers(read.place))
        if bundle.address in before_load[read.place] and _needs_data(context, bundle):
            missing.setdefault(bundle.address, {})[read.place] = read
    for address, reads in missing.items():
        yield _report(context, context.listing.bundles[address], list(reads.values()))


def _needs_data(context: Context, bundle: ListingBundle) -> bool:
    """Not to multiply by zero, nor for a window that lies in the padding beyond the inputs."""
    flow = context.flow
    meaning = flow.steps[bundle.address].meaning
    known = context.known_at(bundle.address)
    factors = (note.value for note in meaning.notes if note.kind is NoteKind.FACTOR)
    if any(flow.at_entry.value(factor) == 0 for factor in factors):
        return False
    return not any(
        read.window and (known.value(read.window.start) or 0) >= read.place.register.count
        for read in meaning.reads
    )


def _report(context: Context, bundle: ListingBundle, reads: list[Read]) -> Diagnostic:
    flow, address, place, slot = context.flow, bundle.address, reads[0].place, reads[0].slot
    names = " and ".join(" or ".join(part.name for part in read.place.parts) for read in reads)
    problem = f"{context.mnemonic(bundle, slot)} reads {names} before any load"
    remedy, related = "load it in an earlier bundle", []
    if address in flow.writers(place):
        remedy = f"a load takes effect only in the next bundle, so {remedy}"
        related = [
            Related(
                context.writer(address, place).span, "this load takes effect one bundle too late"
            )
        ]
    elif flow.written_before[address] & flow.register_set(place):
        problem += ", on some path"
        related = context.writes_seen(
            bundle, reads[0], "this load does not run first on every path"
        )
    return RULE.at(context.instruction(bundle, slot), problem, remedy, *related)
