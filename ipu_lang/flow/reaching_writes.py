"""Reaching definitions for one register."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ipu_lang.flow.cfg import Cfg
from ipu_lang.flow.constants import Constants
from ipu_lang.flow.use_def import UseDef
from ipu_lang.isa.effects import overlap
from ipu_lang.isa.registers import Place
from ipu_lang.isa.values import LANES

_ALL = -1


class ReachingWrites:
    """Sets of writers are bits, by address."""

    def __init__(
        self, place: Place, graph: Cfg, steps: Sequence[UseDef], known: Mapping[int, Constants]
    ) -> None:
        self.place, self.steps, self.known = place, steps, known
        self.by_extent: dict[range, int] = {}
        """The writers of each known part of the place, such as a quarter of the ring."""
        adds, self.removes = [0] * len(steps), [0] * len(steps)
        extents = {}
        for address, before in known.items():
            step, wanted = steps[address], before.revision.register_set(place)
            if step.writes & wanted:
                adds[address] = 1 << address
                if step.replaces & wanted:
                    self.removes[address] = _ALL
                elif extent := self._written(address):
                    extents[address] = extent
                    self.by_extent[extent] = self.by_extent.get(extent, 0) | 1 << address
        for address, extent in extents.items():
            self.removes[address] = self.by_extent[extent]
        self.arriving = graph.forward(adds, self.removes)

    def at(self, address: int, *, supplied: bool) -> int:
        """`supplied` for a read that comes after the bundle's own write."""
        found = self.arriving[address]
        if supplied:
            found = found & ~self.removes[address] | 1 << address
        start, size = self._window(address), self.place.register.count
        for extent, writers in self.by_extent.items() if start is not None else ():
            if start not in extent and (extent.start - (start or 0)) % size >= LANES:
                found &= ~writers
        return found

    def _written(self, address: int) -> range | None:
        write, *others = (w for w in self.steps[address].meaning.writes if self._is_mine(w.place))
        start = self.known[address].value(write.start)
        merges = write.count == write.storage.count or write.when.constant is not True
        return None if start is None or merges or others else range(start, start + write.count)

    def _window(self, address: int) -> int | None:
        """Find where the bundle's one window into the place starts, if that is known."""
        reads = [r for r in self.steps[address].meaning.reads if self._is_mine(r.place)]
        window = reads[0].window if len(reads) == 1 else None
        if window is None or window.count != LANES or address not in self.known:
            return None
        return self.known[address].value(window.start)

    def _is_mine(self, place: Place) -> bool:
        return overlap(place, self.place)
