"""The judged elements of XMEM, and the stores that left them undefined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from ipu_emu.checking.instrument import PROGRAM_NUMBER, SPARE, output_layout
from ipu_emu.checking.messages import StoreEvent
from ipu_emu.checking.shadow import store_code
from ipu_emu.engines.numpy.ops import Array
from ipu_emu.engines.state import State
from ipu_lang.isa.semantics import Setup
from ipu_lang.isa.values import LANES


class Outputs:
    def __init__(self, state: State, setup: Setup) -> None:
        where = output_layout(setup)
        self._judged, self._tags, self._writers = map(state.array, where)
        self._program_number = state.array(PROGRAM_NUMBER)
        self._extents: list[slice] = []
        self._events: dict[int, list[StoreEvent]] = defaultdict(list)

    @classmethod
    def marked(cls, state: State, setup: Setup, elements: Iterable[Array]) -> Outputs | None:
        """None if no element is judged."""
        outputs = None
        for indices in elements:
            outputs = outputs or cls(state, setup)
            outputs._mark(indices)
        return outputs

    def begin_program(self, number: int) -> None:
        self._program_number[0] = number

    def define(self, elements: slice) -> None:
        """Take account of a write by the host."""
        tags = self._tags[elements]
        tags[tags != 0] = 0  # and leave the other pages unallocated

    def note_undefined(self, store: StoreEvent) -> int:
        """Keep a store of undefined outputs, and count those of its bundle."""
        events = self._events[store_code(int(self._program_number[0]), store.pc)]
        events.append(store)
        return len(events)

    def undefined(self) -> Iterator[tuple[StoreEvent, Array, int]]:
        """For each store that left outputs undefined: an event, their offsets in it, and a tag."""
        first: dict[int, int] = {}
        for extent in self._extents:
            elements = extent.start + np.flatnonzero(self._is_undefined(extent))
            writers, index = np.unique(self._writers[elements], return_index=True)
            first = dict(zip(writers.tolist(), elements[index].tolist(), strict=True)) | first
        for writer, element in first.items():
            events = self._events[writer]
            covering = (e for e in reversed(events) if 0 <= element - e.start < e.write.count)
            # Past the events that are kept, the row is known but the cycle is only a lower bound.
            store = next(covering, events[-1]._replace(start=element - element % LANES))
            stored = slice(store.start, store.start + store.write.count)
            offsets = np.flatnonzero(self._is_undefined(stored) & (self._writers[stored] == writer))
            yield store, offsets, int(self._tags[store.start + offsets[0]])

    def _mark(self, indices: Array) -> None:
        reachable = indices[indices < len(self._judged) - SPARE]
        if reachable.size:
            self._judged[reachable] = 1
            self._extents.append(slice(int(reachable.min()), int(reachable.max()) + 1))

    def _is_undefined(self, elements: slice) -> Array:
        return np.asarray((self._tags[elements] != 0) & (self._judged[elements] != 0))
