"""What a bundle reads and writes, by register name, as its behaviour shows it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ipu_lang.isa.cycle import Semantics
from ipu_lang.isa.revision import Slot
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
