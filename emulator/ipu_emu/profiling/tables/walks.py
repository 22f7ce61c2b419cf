"""`Walks`: how a run moves through one table, summarised as its accesses arrive."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ipu_emu.engines.numpy.ops import Array
from ipu_lang.project.tensor_tables import TensorTable

_ABOVE_ANY_ROW = 1 << 34


class Extreme(NamedTuple):
    """A row or a distance, with the access that first reached it."""

    value: int
    site: int


@dataclass
class Walks:
    restart: float
    """The shortest step backwards that starts a new walk."""
    accesses: int = 0
    count: int = 0
    reach: Extreme | None = None
    """The largest distance below the highest row so far of a walk."""
    lowest: Extreme | None = None
    highest: Extreme | None = None
    shortest_restart: Extreme | None = None
    _previous: int = 0
    _peak: int = 0
    """The highest row of the present walk."""

    @classmethod
    def of(cls, table: TensorTable) -> Walks:
        """Without an entry, a step back over nearly all of the tensor starts a walk."""
        if not table.is_declared:
            return cls(max(1, 0.9 * (table.rows - 1)))
        return cls(math.inf if table.whole_run else table.jump_back + 1)

    def add(self, rows: Array, sites: Array) -> None:
        """Take the next accesses, as rows within the table."""
        if not len(rows):
            return
        if not self.accesses:
            self.count = 1
            self._previous = self._peak = int(rows[0])
        steps_back = -np.diff(rows, prepend=self._previous)
        restarts = steps_back >= self.restart
        # Lifting each walk above the one before it restarts the running maximum.
        lift = np.cumsum(restarts) * _ABOVE_ANY_ROW
        peaks = np.maximum(np.maximum.accumulate(rows + lift), self._peak) - lift
        self.reach = _extreme(self.reach, peaks - rows, sites)
        self.highest = _extreme(self.highest, rows, sites)
        self.lowest = _extreme(self.lowest, rows, sites, sign=-1)
        if restarts.any():
            self.count += int(restarts.sum())
            steps, at = steps_back[restarts], sites[restarts]
            self.shortest_restart = _extreme(self.shortest_restart, steps, at, sign=-1)
        self.accesses += len(rows)
        self._previous, self._peak = int(rows[-1]), int(peaks[-1])


def _extreme(known: Extreme | None, values: Array, sites: Array, sign: int = 1) -> Extreme:
    index = np.argmax(sign * values)
    found = Extreme(int(values[index]), int(sites[index]))
    return known if known and sign * known.value >= sign * found.value else found
