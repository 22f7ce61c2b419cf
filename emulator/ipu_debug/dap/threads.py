"""The DAP threads: an id and a name for each run, and the events that list them."""

from __future__ import annotations

from collections.abc import Collection
from itertools import count

from ipu_debug.dap.protocol import Client
from ipu_debug.run import Run

MAIN = 1
_FIRST_SPARE_ID = 1_000_001
"""A tile's id is one more than its number. These are for runs beside others, on Python threads."""


class ThreadList:
    """A finished thread stays listed until the next stop, as a graph uses most of them again."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.names = {MAIN: "IPU"}
        """By id, each thread that the debuggee has had."""
        self.listed: set[int] = set()
        """Even the main thread is announced, as Helix selects no thread that has had no event."""

    def add(self, run: Run, busy: Collection[int]) -> int:
        id, name = (run.tile or 0) + 1, "IPU" if run.tile is None else f"tile {run.tile}"
        if id in busy:
            id = next(spare for spare in count(_FIRST_SPARE_ID) if spare not in busy)
            name += f" ({id - _FIRST_SPARE_ID + 2})"
        self.names[id] = name
        self._list(id)
        return id

    def keep_only(self, ids: Collection[int]) -> None:
        """Drop the others, which a client would show as paused."""
        for id in sorted(self.listed.difference(ids)):
            self.listed.remove(id)
            self._client.event("thread", reason="exited", threadId=id)

    def reset(self) -> None:
        self.keep_only({MAIN})
        self.names = {MAIN: "IPU"}
        self._list(MAIN)

    def _list(self, id: int) -> None:
        if id not in self.listed:
            self.listed.add(id)
            self._client.event("thread", reason="started", threadId=id)
