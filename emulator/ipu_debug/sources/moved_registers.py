"""Where an optimized program keeps the values of the source's LRs.

The optimizer renames LRs, and moves, merges and drops their updates. It preserves only the value of
each vector instruction's operands, so those are all that an alias can be trusted to show.
"""

from __future__ import annotations

from functools import cached_property

from ipu_debug.sources.sites import Site
from ipu_lang.assembler.listing import Listing
from ipu_lang.isa.registers import Place
from ipu_lang.isa.semantics import Read, Semantics, Setup, Write, semantics

_LR = "lr"


class MovedRegisters:
    def __init__(self, listing: Listing, setup: Setup) -> None:
        assert listing.unoptimized
        self._listing, self._source, self._setup = listing, listing.unoptimized, setup

    def is_moved(self, place: Place) -> bool:
        """Tell whether an LR may hold something else than in the source."""
        elements = range(place.start, place.start + (place.count or 1))
        return place.register.name == _LR and not self._written.isdisjoint(elements)

    def reads(self, site: Site) -> dict[str, Read]:
        """Map each LR that an instruction reads in the source to the read that replaces it."""
        entry = site.entry
        if not (entry and entry.moved and entry.slot) or site.is_added or site.has_run:
            return {}
        bundle = self._source.bundles[entry.moved.address]
        written = next(e for e in bundle.entries if e.statement == entry.statement)
        before, after = self._semantics(bundle.word), self._semantics_at(site.address)
        # Arithmetic is synthesized anew, and a branch may compare a biased counter.
        is_scalar = entry.slot.kind == _LR or (after.jump and after.jump.slot is entry.slot)
        if is_scalar or written.instruction is not entry.instruction:
            return {}
        now = {read.operand: read for read in after.reads if read.slot is entry.slot}
        return {
            read.place.name: now[read.operand]
            for read in before.reads
            if read.slot is written.slot and read.operand in now and self.is_moved(read.place)
        }

    def is_in_register(self, site: Site, read: Read) -> bool:
        """Tell whether the value is there already, and not computed earlier in the same bundle."""
        writes = self._semantics_at(site.address).writes
        return read.timing == "old" or read.place.start not in _lrs_written(writes)

    @cached_property
    def _written(self) -> frozenset[int]:
        words = {bundle.word for bundle in (*self._listing.bundles, *self._source.bundles)}
        return _lrs_written([write for word in words for write in self._semantics(word).writes])

    def _semantics_at(self, address: int) -> Semantics:
        return self._semantics(self._listing.bundles[address].word)

    def _semantics(self, word: int) -> Semantics:
        return semantics(self._setup, word)


def _lrs_written(writes: list[Write]) -> frozenset[int]:
    places = (write.place for write in writes if write.place.register.name == _LR)
    return frozenset(place.start + at for place in places for at in range(place.count or 1))
