"""What a bundle reads and writes, by register name, as its behaviour shows it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from ipu_lang.isa.cycle import Read, Semantics, Write
from ipu_lang.isa.revision import Revision, Slot
from ipu_lang.isa.state import Place


@dataclass(frozen=True)
class Effects:
    """Names are those of the smallest places: `lr2` and `lr3`, never `lrd2`."""

    reads_old: frozenset[str]
    reads_new: frozenset[str]
    writes: frozenset[str]
    replaces: frozenset[str]
    """Those of `writes` in which nothing of the old contents survives."""

    @property
    def reads(self) -> frozenset[str]:
        return self.reads_old | self.reads_new


def effects(bundle: Semantics, slot: Slot | None = None) -> Effects:
    """The effects of a bundle, or of the instruction in one of its slots."""
    reads = [read for read in bundle.reads if slot in (None, read.slot)]
    writes = [write for write in bundle.writes if slot in (None, write.slot)]
    return Effects(
        reads_old=names(read.place for read in reads if read.timing == "old"),
        reads_new=names(read.place for read in reads if read.timing == "new"),
        writes=names(write.place for write in writes),
        replaces=names(write.place for write in writes if not write.partial),
    )


def names(places: Iterable[Place]) -> frozenset[str]:
    return frozenset(part.name for place in places for part in place.parts)


def sees(revision: Revision, read: Read, write: Write) -> bool:
    """Whether a read gets what a write in the same bundle leaves."""
    return (
        read.timing == "new"
        and overlap(read.place, write.place)
        and runs_before(revision, write.slot, read.slot)
    )


def overlap(first: Place, second: Place) -> bool:
    return first.register is second.register and bool(bits(first) & bits(second))


def runs_before(revision: Revision, first: Slot, second: Slot) -> bool:
    """Slots of one kind run side by side, so neither is before the other."""
    return revision.order.index(first.kind) < revision.order.index(second.kind)


@cache
def bits(place: Place) -> int:
    """One bit for each of its register's smallest places that `place` covers."""
    return sum(1 << place.register.places.index(part) for part in place.parts)
