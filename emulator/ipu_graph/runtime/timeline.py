"""The timing model of a device: what each tile does, and when.

Each tile has a clock. A launch advances its own tile's. An exchange or a barrier first brings its
tiles up to the latest of them. Kernel cycles are counted; the time of an exchange is a model.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from ipu_emu.core import counters
from ipu_graph.compiler.image import Image
from ipu_graph.ir.per_call_values import Values, evaluate
from ipu_graph.ir.recording import Step
from ipu_graph.runtime.cores import CoreResult
from ipu_graph.runtime.dispatch import TileLaunch
from ipu_graph.shapes import ceil_div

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
    scope: str = ""
    useful_lanes: int | None = None
    """Summed over its multiplies, where the kernel says how many do useful work."""
    generic: str | None = None
    """The function that the activation `generic` computed."""

    @property
    def end(self) -> int:
        return self.start + self.cycles + self.exchange_cycles

    @property
    def mult_utilization(self) -> float:
        return self.mult_cycles / max(self.cycles, 1)

    @property
    def acc_utilization(self) -> float:
        return self.acc_cycles / max(self.cycles, 1)


class Call(Protocol):
    """All that a backend noted down in one call."""

    @property
    def image(self) -> Image: ...

    @property
    def values(self) -> Values: ...

    def replay(self, timeline: Timeline) -> None: ...


class Timeline:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.by_step: dict[Step, list[Entry]] = defaultdict(list)
        self.multiplies = Counter[Step]()
        self.clocks = Counter[int]()

    def add(self, call: Call) -> None:
        for scheduled in call.image.schedule:
            if scheduled.is_last:
                self.multiplies[scheduled.step] += evaluate(scheduled.step.multiplies, call.values)
        call.replay(self)

    def launch(self, part: TileLaunch, outcome: CoreResult, width: int | None = None) -> None:
        program, step = part.job.program, part.step
        counts = counters.count(program.revision, program.words, outcome.runs)
        generic = dict(part.job.options).get("generic")
        entry = Entry(
            step.name,
            part.tile,
            "launch",
            self.clocks[part.tile],
            kernel=part.kernel,
            cycles=outcome.cycles,
            perf_estimate=part.perf_estimate,
            mult_cycles=counts["mult_active_cycles"],
            acc_cycles=counts["acc_active_cycles"],
            xmem_reads=counts["xmem_reads"],
            xmem_writes=counts["xmem_writes"],
            scope=step.scope,
            useful_lanes=None if width is None else width * counts["mult_active_cycles"],
            generic=None if generic is None else str(generic),
        )
        self._append(step, entry)

    def exchange(
        self, step: Step, sent: Counter[int], received: Counter[int], ready: int = 0
    ) -> None:
        """`ready` is when the data exists."""
        moved = sent + received
        tiles = sorted(moved)
        start = max([ready, *(self.clocks[tile] for tile in tiles)])
        cycles = ceil_div(max(moved.values(), default=0), _EXCHANGED_BYTES_PER_CYCLE)
        for tile in tiles:
            entry = Entry(
                step.name,
                tile,
                "exchange",
                start,
                start - self.clocks[tile],
                exchange_cycles=cycles,
                bytes_in=received[tile],
                bytes_out=sent[tile],
                scope=step.scope,
            )
            self._append(step, entry)

    def barrier(self, step: Step, tiles: Sequence[int]) -> None:
        start = max((self.clocks[tile] for tile in tiles), default=0)
        for tile in sorted(tiles):
            waited = start - self.clocks[tile]
            self._append(step, Entry(step.name, tile, "barrier", start, waited, scope=step.scope))

    def _append(self, step: Step, entry: Entry) -> None:
        self.entries.append(entry)
        self.by_step[step].append(entry)
        self.clocks[entry.tile] = entry.end


def critical_path(entries: Sequence[Entry]) -> list[Entry]:
    """Go back from the last entry to one that ends when it starts, by choice on the same tile."""
    by_end: dict[int, dict[int, Entry]] = defaultdict(dict)
    for entry in entries:
        if entry.end > entry.start:
            by_end[entry.end][entry.tile] = entry
    path: list[Entry] = []
    time, tile = max(by_end, default=0), None
    while ending := by_end.get(time):
        path.append(ending.get(-1 if tile is None else tile) or next(iter(ending.values())))
        time, tile = path[-1].start, path[-1].tile
    return path[::-1]
