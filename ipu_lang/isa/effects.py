"""Ordering and overlap of the reads and writes within a bundle."""

from __future__ import annotations

from collections.abc import Iterable

from ipu_lang.isa.registers import Place
from ipu_lang.isa.revision import Revision, Slot
from ipu_lang.isa.semantics import Read, Write


def names(places: Iterable[Place]) -> frozenset[str]:
    """Of the smallest places that they cover: `lr2` and `lr3`, never `lrd2`."""
    return frozenset(part.name for place in places for part in place.parts)


def sees(revision: Revision, read: Read, write: Write) -> bool:
    """Whether a read gets what a write in the same bundle leaves."""
    return (
        read.timing == "new"
        and overlap(read.place, write.place)
        and runs_before(revision, write.slot, read.slot)
    )


def overlap(first: Place, second: Place) -> bool:
    return first.register is second.register and bool(first.bits & second.bits)


def runs_before(revision: Revision, first: Slot, second: Slot) -> bool:
    """Slots of one kind run side by side, so neither is before the other."""
    return revision.order.index(first.kind) < revision.order.index(second.kind)
