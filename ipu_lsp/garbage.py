"""Scheduling of the garbage collector, which stops every thread while it runs.

A full collection walks the caches of value graphs, and can take half a second. So the young objects
are collected between analyses, and the old ones only when the user has paused.
"""

from __future__ import annotations

import asyncio
import gc
import sys
from collections.abc import Callable

# A backstop for a runaway template: more objects than the largest program's analysis keeps.
_YOUNG_LIMIT = 300_000
_NEVER = 1 << 30
_YOUNG_DELAY = 0.1  # seconds, in which the requests that follow an edit are answered
_MAX_UNCOLLECTED = 4  # analyses with no gap between them. The pause grows with what they leave
_FULL_DELAY = 5.0
_GROWTH = 1.5  # of the heap, from one full collection to the next


class Collector:
    def __init__(self) -> None:
        gc.freeze()
        gc.set_threshold(_YOUNG_LIMIT, 1, _NEVER)
        self._blocks = sys.getallocatedblocks()
        self._uncollected = 0
        self._timer: asyncio.TimerHandle | None = None

    def before_analysis(self) -> None:
        """Collect now if several edits have left no gap, and otherwise not until it has ended."""
        if self._uncollected >= _MAX_UNCOLLECTED:
            self._collect_young()
        if self._timer:
            self._timer.cancel()

    def after_analysis(self) -> None:
        self._uncollected += 1
        self._schedule(_YOUNG_DELAY, self._collect_young)

    def _schedule(self, delay: float, collect: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(delay, collect)

    def _collect_young(self) -> None:
        gc.collect(1)
        self._uncollected = 0
        self._schedule(_FULL_DELAY, self._collect_all)

    def _collect_all(self) -> None:
        if sys.getallocatedblocks() > _GROWTH * self._blocks:
            gc.collect()
            self._blocks = sys.getallocatedblocks()
