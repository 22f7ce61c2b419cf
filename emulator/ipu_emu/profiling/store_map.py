"""Tracking of the bytes of XMEM that a run stores to."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, lru_cache

import numpy as np

from ipu_emu.core.machine import Machine
from ipu_emu.core.monitors import Added
from ipu_emu.engines.lowering import PAGE_SIZE, Store
from ipu_lang.isa import Revision
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.semantics import Setup, semantics
from ipu_lang.isa.values import LANES, U16, element, maximum


class StoreMap:
    """A monitor that keeps, for each address, the size of the longest store that started there."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        machine.records_pages = True  # so that only their part of the table need be searched

    @staticmethod
    @lru_cache(maxsize=4096)
    def instrument(setup: Setup, word: int, address: int) -> Added:
        table, shift = _table(setup.revision)
        stores = []
        for write in semantics(setup, word).writes:
            if write.storage.name == "xmem":
                size = write.storage.kind.size
                index = write.start * size >> shift
                longest = maximum(element(contents(table), index), write.count * size)
                stores.append(Store(table, index, longest))
        return Added(stores=tuple(stores))

    def review(self) -> None:
        """It has no guards."""

    def take(self) -> list[range]:
        """List the bytes that were stored to since the last call, as ascending, disjoint ranges."""
        table, shift = _table(self._machine.revision)
        by_page = self._machine.state.array(table).reshape(-1, PAGE_SIZE >> shift)
        pages = np.array(self._machine.take_written_pages()["xmem"], np.intp)
        page, index = np.nonzero(by_page[pages])
        starts = pages[page] * PAGE_SIZE + (index << shift)
        stops = starts + by_page[pages[page], index]
        by_page[pages] = 0
        return union(map(range, starts.tolist(), stops.tolist()))


def union(extents: Iterable[range]) -> list[range]:
    """Join ranges that overlap or touch."""
    joined: list[range] = []
    for extent in sorted(extents, key=lambda extent: extent.start):
        if joined and extent.start <= joined[-1].stop:
            joined[-1] = range(joined[-1].start, max(joined[-1].stop, extent.stop))
        else:
            joined.append(extent)
    return joined


@cache
def _table(revision: Revision) -> tuple[Storage, int]:
    """Return the table, and the shift from a store's address to its entry."""
    counts_rows = any(o.unit == "row" for i in revision.instructions for o in i.operands)
    shift = LANES.bit_length() - 1 if counts_rows else 0
    size = revision.places["xmem"].register.size
    return Storage("hook:store_sizes", U16, size >> shift), shift
