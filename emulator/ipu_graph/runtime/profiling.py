"""The graph profiler: cycles by tile and by layer."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

from ipu_emu.core.text_table import aligned
from ipu_graph.ir.recording import Step
from ipu_graph.runtime.checking import StepError
from ipu_graph.runtime.chrome_trace import trace_events
from ipu_graph.runtime.layers import Layer, layer_table, layers_of
from ipu_graph.runtime.timeline import Call, Entry, Timeline, critical_path
from ipu_lang.files import write_whole
from ipu_lang.source import StrPath


class Profile:
    """`str()` gives a table with a row for each tile."""

    def __init__(self, calls: Iterable[Call] = ()) -> None:
        self._pending = list(calls)
        self._timeline = Timeline()
        self.errors: dict[Step, StepError] = {}
        """Filled by `Graph.measure_error`."""

    @property
    def entries(self) -> list[Entry]:
        """They are worked out only if someone asks."""
        pending, self._pending = self._pending, []
        for call in pending:
            self._timeline.add(call)
        return self._timeline.entries

    @property
    def layers(self) -> list[Layer]:
        """One for each `scope`, and for each kind of step outside any, in the order they ran."""
        return layers_of(self.critical_path, self._timeline, self.errors)

    @property
    def critical_path(self) -> list[Entry]:
        """Entries that follow each other without a gap, from the start to `total_cycles`."""
        return critical_path(self.entries)

    def by_layer(self) -> str:
        """A table with a row for each layer."""
        return layer_table(self.layers)

    @property
    def total_cycles(self) -> int:
        """The latest clock."""
        return max((entry.end for entry in self.entries), default=0)

    def __str__(self) -> str:
        by_tile: dict[int, list[Entry]] = {}
        for entry in self.entries:
            by_tile.setdefault(entry.tile, []).append(entry)
        rows = [_HEADINGS, *(_row(tile, by_tile[tile]) for tile in sorted(by_tile))]
        lines = aligned(rows, ">" * len(_HEADINGS))
        return "\n".join([*lines, f"{self.total_cycles:,} cycles in all"])

    def save(self, path: StrPath) -> None:
        """Write a Chrome trace, with a track for each tile. A microsecond stands for a cycle."""
        self.save_within(path, math.inf)

    def save_within(self, path: StrPath, max_bytes: float) -> bool:
        """Write as much of the trace as fits, and tell whether that is all of it."""
        events = trace_events(self.entries)
        sizes = accumulate(len(json.dumps(event)) + len(", ") for event in events)
        count = sum(size + len('{"traceEvents": []}') <= max_bytes for size in sizes)
        write_whole(path, json.dumps({"traceEvents": events[:count]}))
        return count == len(events)


@contextmanager
def profile() -> Iterator[Profile]:
    """One profile of the calls that any thread makes in the block, one after the other."""
    _open.append(opened := Profile())
    try:
        yield opened
    finally:
        _open.remove(opened)


def note(call: Call) -> Profile:
    """Add a call to the open profiles, and give its own."""
    for opened in _open:
        opened._pending.append(call)
    return Profile([call])


_open: list[Profile] = []

_COLUMNS = {
    "kernel": "cycles",
    "exchange": "exchange_cycles",
    "waiting": "wait_cycles",
    "mult": "mult_cycles",
    "acc": "acc_cycles",
    "reads": "xmem_reads",
    "writes": "xmem_writes",
    "bytes in": "bytes_in",
    "bytes out": "bytes_out",
}
_HEADINGS = ["tile", "launches", *_COLUMNS]


def _row(tile: int, entries: Sequence[Entry]) -> list[str]:
    sums = {title: sum(getattr(e, name) for e in entries) for title, name in _COLUMNS.items()}
    cells = (
        f"{total / max(sums['kernel'], 1):.0%}" if title in ("mult", "acc") else f"{total:,}"
        for title, total in sums.items()
    )
    return [str(tile), f"{sum(entry.kind == 'launch' for entry in entries):,}", *cells]
