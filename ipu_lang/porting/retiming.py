"""Re-timing the instructions that now read a register at another point of the cycle."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ipu_lang.isa.effects import overlap, runs_before
from ipu_lang.isa.registers import Place
from ipu_lang.isa.semantics import Read, Timing
from ipu_lang.porting.draft import Draft, Use
from ipu_lang.porting.splitting import Order
from ipu_lang.porting.timing import changed_reads, read_key, semantics_of
from ipu_lang.source import Span


class Copy(NamedTuple):
    """An operand that reads a copy of its register, made in its own bundle.

    The copy is made from the old value and is itself new, so it costs a slot but no cycle.
    """

    uses: Sequence[Use]
    operand: str
    register: Place


@dataclass
class Retiming:
    copies: list[Copy] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)


class _Hazard(NamedTuple):
    reader: Use
    writer: Use
    read: Read
    """In the old revision."""


def retiming(draft: Draft) -> Retiming:
    """Find the reads that would get another value, and choose a remedy for each."""
    by_operand: dict[tuple[Span, str], list[_Hazard]] = defaultdict(list)
    for use in draft.uses:
        for hazard in _hazards(draft, use):
            by_operand[use.site, read_key(hazard.read)].append(hazard)
    result = Retiming()
    for (site, name), hazards in by_operand.items():
        uses, read = draft.sites[site], hazards[0].read
        spare = read.timing == "old" and _spare(draft, uses, name, result.copies)
        if spare:
            result.copies.append(Copy(uses, name, spare))
        else:
            result.orders += map(_order, hazards)
    return result


def _order(hazard: _Hazard) -> Order:
    reader, writer, read = hazard
    what = reader.arguments[read.operand.name].value if read.operand else read.place.name
    change = "now reads" if read.timing == "old" else "no longer reads"
    reason = (
        f"`{reader.instruction.mnemonic}` {change} what `{writer.instruction.mnemonic}` "
        f"writes to {what or 'its operand'} in the same bundle"
    )
    return Order(reader, writer, reason) if read.timing == "old" else Order(writer, reader, reason)


def _hazards(draft: Draft, use: Use) -> Iterator[_Hazard]:
    successor = draft.new[draft.rules.successor(use.instruction)]
    changed = changed_reads(draft.old, use.instruction, draft.new, successor)
    if not changed:
        return
    if use.rendering is None:
        yield from _written_hazards(draft, use, changed)
        return
    meaning = use.rendering.flow.steps[use.address].meaning
    by_slot = {other.slot: other for other in draft.beside(use)}
    for read in meaning.reads:
        for write in meaning.writes if read.slot is use.slot and read_key(read) in changed else ():
            if overlap(read.place, write.place) and runs_before(draft.old, write.slot, read.slot):
                yield _Hazard(use, by_slot[write.slot], read)


def _written_hazards(draft: Draft, use: Use, changed: dict[str, Timing]) -> Iterator[_Hazard]:
    """In text that nothing renders, compare the operands as they are written."""
    reads = [r for r in semantics_of(draft.old, use.instruction).reads if read_key(r) in changed]
    for other in draft.beside(use):
        for write in semantics_of(draft.old, other.instruction).writes:
            for read in reads:
                shared = _names(draft, use, read.place) & _names(draft, other, write.place)
                if shared and runs_before(draft.old, write.slot, read.slot):
                    yield _Hazard(use, other, read)


def _names(draft: Draft, use: Use, place: Place) -> set[str]:
    if place.operand is None:
        return {place.register.name}
    argument = use.arguments[place.operand.name]
    known = draft.old.operand_places.get((argument.value or "").lower())
    return {part.name for part in known.parts} if known else {argument.span.text}


# ---- Copies


def _spare(draft: Draft, uses: Sequence[Use], name: str, earlier: Sequence[Copy]) -> Place | None:
    """Find a register for a copy of an operand: one that is never named, or else a dead one."""
    operand = next((o for o in uses[0].instruction.operands if o.name == name), None)
    if operand is None or not all(use.span and use.arguments[name].is_whole for use in uses):
        return None
    if len({use.arguments[name].span for use in uses}) > 1:
        return None
    places = [place for place in operand.type.names.values() if isinstance(place, Place)]
    taken = [part for c in earlier if c.uses[0].site == uses[0].site for part in c.register.parts]
    kind = draft.new[draft.rules.copy].slot
    room = sum(slot.kind == kind for slot in draft.new.slots) - len(taken) - len(places[0].parts)
    for use in uses:
        kinds = [u.slot.kind if u.slot else u.instruction.slot for u in draft.beside(use)]
        if kinds.count(kind) > room:
            return None
    values = {use.arguments[name].value for use in uses}
    if len(places[0].parts) > 1 and (len(values) > 1 or None in values):
        return None  # the copy of a pair must spell out its halves
    free = [place for place in reversed(places) if not any(overlap(place, t) for t in taken)]
    named = set[str]().union(*(draft.named_registers[use.program] for use in uses))
    unnamed = (place for place in free if named.isdisjoint(part.name for part in place.parts))
    dead = (place for place in free if all(_is_dead(use, place) for use in uses))
    return next(unnamed, None) or next(dead, None)


def _is_dead(use: Use, place: Place) -> bool:
    if use.rendering is None:
        return False
    flow = use.rendering.flow
    step = flow.steps[use.address]
    return not flow.register_set(place) & (flow.live_out[use.address] | step.needs | step.writes)
