"""The graph profiler: cycles by tile and step.

Each tile has a clock. A launch advances its own tile's. An exchange or a barrier first brings its
tiles up to the latest of them. Kernel cycles are counted; the time of an exchange is a model.
"""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import accumulate
from typing import Any, Literal

from ipu_emu.core import counters
from ipu_emu.core.text_table import aligned
from ipu_graph.compiler.image import Dispatch, Image
from ipu_graph.ir.per_call_values import Values
from ipu_graph.ir.recording import Barrier, Download, Exchange, StateWrite
from ipu_graph.runtime.cores import CoreResult
from ipu_graph.runtime.dispatch import TileLaunch
from ipu_graph.runtime.traffic import traffic
from ipu_graph.shapes import ceil_div
from ipu_lang.files import write_whole
from ipu_lang.source import StrPath

_EXCHANGED_BYTES_PER_CYCLE = 512


@dataclass(frozen=True)
class Entry:
    """One tile's part in a launch, an exchange or a barrier."""

    step: str
    tile: int
    kind: Literal["launch", "exchange", "barrier"]
    start: int
    """The tile's clock, once it had waited."""
    wait_cycles: int = 0
    kernel: str | None = None
    cycles: int = 0
    """Of the kernel."""
    perf_estimate: int = 0
    mult_cycles: int = 0
    acc_cycles: int = 0
    xmem_reads: int = 0
    xmem_writes: int = 0
    exchange_cycles: int = 0
    bytes_in: int = 0
    bytes_out: int = 0

    @property
    def mult_utilization(self) -> float:
        return self.mult_cycles / max(self.cycles, 1)

    @property
    def acc_utilization(self) -> float:
        return self.acc_cycles / max(self.cycles, 1)


@dataclass(frozen=True)
class Call:
    """All that a call notes down. Entries are worked out from it only if someone asks."""

    image: Image
    values: Values
    launches: Mapping[Dispatch, Sequence[TileLaunch]]
    outcomes: Mapping[Dispatch, Sequence[CoreResult]]


class Profile:
    """`str()` gives a table with a row for each tile."""

    def __init__(self, calls: Iterable[Call] = ()) -> None:
        self._pending = list(calls)
        self._entries: list[Entry] = []
        self._clocks: Counter[int] = Counter()

    @property
    def entries(self) -> list[Entry]:
        pending, self._pending = self._pending, []
        for call in pending:
            self._entries += self._entries_of(call)
        return self._entries

    @property
    def total_cycles(self) -> int:
        """The latest clock."""
        return max((e.start + e.cycles + e.exchange_cycles for e in self.entries), default=0)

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
        tiles = sorted({entry.tile for entry in self.entries})
        events = [*(event for tile in tiles for event in _track(tile))]
        events += (event for entry in self.entries for event in _slices(entry))
        sizes = accumulate(len(json.dumps(event)) + len(", ") for event in events)
        count = sum(size + len('{"traceEvents": []}') <= max_bytes for size in sizes)
        write_whole(path, json.dumps({"traceEvents": events[:count]}))
        return count == len(events)

    def _entries_of(self, call: Call) -> Iterator[Entry]:
        for scheduled in call.image.schedule:
            for task in scheduled.tasks:
                if isinstance(task, Dispatch):
                    yield from map(self._launched, call.launches[task], call.outcomes[task])
                else:
                    yield from self._together(scheduled.step.name, task, call.values)

    def _launched(self, part: TileLaunch, outcome: CoreResult) -> Entry:
        program, start = part.job.program, self._clocks[part.tile]
        counts = counters.count(program.revision, program.words, outcome.runs)
        self._clocks[part.tile] += outcome.cycles
        return Entry(
            part.step.name,
            part.tile,
            "launch",
            start,
            kernel=part.dispatch.launch.name,
            cycles=outcome.cycles,
            perf_estimate=part.perf_estimate,
            mult_cycles=counts["mult_active_cycles"],
            acc_cycles=counts["acc_active_cycles"],
            xmem_reads=counts["xmem_reads"],
            xmem_writes=counts["xmem_writes"],
        )

    def _together(
        self, step: str, task: Exchange | StateWrite | Download | Barrier, values: Values
    ) -> Iterator[Entry]:
        if isinstance(task, Barrier):
            sent, received, tiles = Counter[int](), Counter[int](), sorted(task.tiles)
        else:
            sent, received = traffic(task, values)
            tiles = sorted(sent + received)
        start = max((self._clocks[tile] for tile in tiles), default=0)
        cycles = ceil_div(max((sent + received).values(), default=0), _EXCHANGED_BYTES_PER_CYCLE)
        for tile in tiles:
            waited, self._clocks[tile] = start - self._clocks[tile], start + cycles
            yield Entry(
                step,
                tile,
                "barrier" if isinstance(task, Barrier) else "exchange",
                start,
                waited,
                exchange_cycles=cycles,
                bytes_in=received[tile],
                bytes_out=sent[tile],
            )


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


def _track(tile: int) -> Iterator[dict[str, Any]]:
    track = {"ph": "M", "pid": 0, "tid": tile}
    yield {**track, "name": "thread_name", "args": {"name": f"tile {tile}"}}
    yield {**track, "name": "thread_sort_index", "args": {"sort_index": tile}}


def _slices(entry: Entry) -> Iterator[dict[str, Any]]:
    track, waited = {"ph": "X", "pid": 0, "tid": entry.tile}, entry.wait_cycles
    if waited:
        yield {**track, "name": "waiting", "cat": "wait", "ts": entry.start - waited, "dur": waited}
    if cycles := entry.cycles + entry.exchange_cycles:
        name = entry.step if entry.kernel else f"exchange for {entry.step}"
        args = {key: value for key, value in asdict(entry).items() if value or key == "tile"}
        yield {
            **track,
            "name": name,
            "cat": entry.kind,
            "ts": entry.start,
            "dur": cycles,
            "args": args,
        }
