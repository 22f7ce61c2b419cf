"""Execution history: checkpoints, and replay from them to any cycle.

A run is deterministic, so an earlier state is the checkpoint before it and some cycles more.
Checkpoints are taken by the clock rather than by the cycle, which bounds the time of a replay
whatever the engine. They thin out with distance from the present, which bounds their memory.
"""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, replace
from time import perf_counter

from ipu_debug.core.events import Work
from ipu_debug.core.runtime_checks import Checks
from ipu_emu.core.driver import UNLIMITED
from ipu_emu.core.faults import Fault
from ipu_emu.core.machine import Machine, Snapshot
from ipu_emu.core.stops import Stop, Stops
from ipu_emu.core.used_pages import used_pages
from ipu_emu.engines.lowering import PAGE_SIZE

Page = tuple[str, int]
"""A memory's name, and a page of it."""

# A machine translates a program again for a run that has no stops, so there is always one.
_NOWHERE = frozenset({-1})
_BLANK = bytes(PAGE_SIZE)
_SLICE_CYCLES = range(256, 1 << 20)
_NEEDLESS_STOPS = 200
_CLOSE_BY = 256


@dataclass(frozen=True)
class CheckpointBudget:
    seconds: float = 0.015
    """The running time between two checkpoints, or up to twice that if they are costly."""
    checkpoints: int = 96
    pages: int = (192 << 20) // PAGE_SIZE
    """In all checkpoints, besides the first and those of edits."""


@dataclass(eq=False)
class _Checkpoint:
    snapshot: Snapshot
    pages: dict[Page, bytes]
    """At least those that were written since the checkpoint before."""
    pinned: bool = False
    """No replay leads to it: it is the start, or follows an edit."""

    @property
    def cycle(self) -> int:
        return self.snapshot.cycles


class History:
    """While it is open, the machine may run only through it, and it must hear of every edit."""

    def __init__(self, machine: Machine, allowance: CheckpointBudget | None = None) -> None:
        self._machine, self._allowance = machine, allowance or CheckpointBudget()
        self.start = machine.cycles
        self.fault: Fault | None = None
        """The one that kept the last run or replay from going on."""
        self.checks = Checks(machine)
        self._first_edit = UNLIMITED
        machine.records_pages = True
        self._memories = {name: machine.view(name) for name in machine.take_written_pages()}
        self._checkpoints = [_Checkpoint(machine.snapshot(), self._copy(self._used()), pinned=True)]
        self._index = 0
        """Of the last checkpoint at or before the present."""
        self._dirty: set[Page] = set()
        self._stops = Stops()
        self._slice = _SLICE_CYCLES.start
        self._seconds_left = self._allowance.seconds

    def close(self) -> None:
        self._machine.records_pages = False
        self._checkpoints.clear()

    @property
    def size(self) -> int:
        """The bytes of memory that the checkpoints hold."""
        return PAGE_SIZE * sum(len(checkpoint.pages) for checkpoint in self._checkpoints)

    def run(self, max_cycles: int, stops: Stops, *, resume: bool = False) -> Stop:
        """As `Machine.run`, but it may give a `limit` stop early, so as to return soon."""
        machine, self._stops = self._machine, stops
        following = self._checkpoints[self._index + 1 : self._index + 2]
        first = machine.cycles
        cycles = min(max_cycles, self._slice, *(c.cycle - first for c in following))
        started = perf_counter()
        stops = replace(stops, addresses=stops.addresses | _NOWHERE)
        with self.checks.running(cycles) as cycles:
            stop = machine.run(cycles, stops, resume=resume)
        self._pace(machine.cycles - first, perf_counter() - started)
        if following and machine.cycles == following[0].cycle:
            self._pass_checkpoint()
        elif self._seconds_left <= 0:
            self.mark()
        self.fault = stop.fault
        return stop

    def seek(self, cycle: int) -> Work[None]:
        """Go to the moment when that many cycles are complete, or to the run's end if sooner."""
        machine, cycle = self._machine, max(cycle, self.start)
        index = self._index_at(cycle)
        if cycle < machine.cycles or index > self._index:
            self._restore(index)
        # Conditions are part of the translated code, so they stay unless they keep stopping it.
        conditions, needless = self._stops.conditions, 0
        while machine.cycles < cycle:
            stops = Stops(conditions=conditions if needless < _NEEDLESS_STOPS else ())
            reason = self.run(cycle - machine.cycles, stops, resume=True).reason
            if reason in ("halted", "fault"):
                break
            needless += reason == "address"
            if machine.cycles < cycle:
                yield

    def back(self) -> Work[None]:
        """Go back one cycle, and leave a checkpoint close by for the steps that will follow."""
        cycle = self._machine.cycles - 1
        if cycle - self.checkpoint_before(cycle + 1) > 4 * _CLOSE_BY:
            self._restore(self._index_at(cycle - _CLOSE_BY))
            self._seconds_left = 5 * self._allowance.seconds  # a short replay needs no others
            yield from self.seek(cycle - _CLOSE_BY)
            self.mark()
        yield from self.seek(cycle)

    def checkpoint_before(self, cycle: int) -> int:
        """The latest cycle below this one that can be had without a replay."""
        return self._checkpoints[self._index_at(cycle - 1)].cycle

    def mark(self) -> None:
        """Take a checkpoint now."""
        started, written = perf_counter(), self._written()
        is_new = self._machine.cycles > self._checkpoints[self._index].cycle
        if is_new and len(written) <= self._allowance.pages // 2:
            self._add(pinned=False)
            self._thin()
        self._seconds_left = self._allowance.seconds + min(
            3 * (perf_counter() - started), self._allowance.seconds
        )

    def touched(self, register: str, span: range) -> None:
        """For an edit of many places, before `edited`."""
        if span and register in self._memories:
            pages = range(span.start // PAGE_SIZE, span[-1] // PAGE_SIZE + 1)
            self._dirty.update((register, page) for page in pages)

    def edited(self, register: str = "", span: range = range(0)) -> None:
        """Make the present state, in which these bytes were changed, the only one to go on from."""
        self.touched(register, span)
        del self._checkpoints[self._index + 1 :]
        self._add(pinned=True)
        self._first_edit = min(self._first_edit, self._machine.cycles)
        self.checks.forget_after(self._machine.cycles)

    def restart(self) -> None:
        """Go back to the start, and forget every edit."""
        self._restore(0)
        del self._checkpoints[1:]
        self.checks.forget_after(self._first_edit - 1)
        self._first_edit = UNLIMITED

    def _pace(self, cycles: int, seconds: float) -> None:
        """Make a slice last about a quarter of the time between checkpoints."""
        self._seconds_left -= seconds
        if seconds > self._allowance.seconds / 2:
            self._slice = max(self._slice // 4, _SLICE_CYCLES.start)
        elif cycles == self._slice and seconds < self._allowance.seconds / 6:
            self._slice = min(self._slice * 2, _SLICE_CYCLES.stop)

    def _index_at(self, cycle: int) -> int:
        return max(bisect_right(self._checkpoints, cycle, key=lambda c: c.cycle) - 1, 0)

    def _add(self, *, pinned: bool) -> None:
        checkpoint = _Checkpoint(self._machine.snapshot(), self._copy(self._written()), pinned)
        self._checkpoints.insert(self._index + 1, checkpoint)
        self._settle_at(self._index + 1)

    def _pass_checkpoint(self) -> None:
        index = self._index_at(self._machine.cycles)
        if self._checkpoints[index].pinned:
            self._restore(index)
        else:
            self._settle_at(index)

    def _settle_at(self, index: int) -> None:
        self._written().clear()
        self._index, self._seconds_left, self.fault = index, self._allowance.seconds, None

    def _restore(self, index: int) -> None:
        low, high = sorted((index, self._index))
        stale = self._written().union(*(c.pages for c in self._checkpoints[low + 1 : high + 1]))
        for checkpoint in self._checkpoints[index::-1]:
            for page in stale & checkpoint.pages.keys():
                self._page(page)[:] = checkpoint.pages[page]
                stale.remove(page)
        for page in stale:
            self._page(page)[:] = _BLANK
        self._machine.restore(self._checkpoints[index].snapshot)
        self._settle_at(index)

    def _thin(self) -> None:
        """Drop the checkpoints that leave the smallest gaps for their distance from the present."""
        checkpoints, now = self._checkpoints, self._machine.cycles

        def gap(index: int) -> float:
            before, after = checkpoints[index - 1], checkpoints[index : index + 2][-1]
            return (after.cycle - before.cycle) / abs(checkpoints[index].cycle - now)

        while True:
            loose = [i for i, checkpoint in enumerate(checkpoints) if not checkpoint.pinned]
            pages = sum(len(checkpoints[i].pages) for i in loose)
            fits = len(loose) <= self._allowance.checkpoints and pages <= self._allowance.pages
            if fits or loose == [self._index]:
                return
            index = min((i for i in loose if i != self._index), key=gap)
            dropped = checkpoints.pop(index)
            if index < len(checkpoints):
                checkpoints[index].pages = dropped.pages | checkpoints[index].pages
            self._index -= index < self._index

    def _written(self) -> set[Page]:
        """The pages that may differ from the last checkpoint's."""
        for name, pages in self._machine.take_written_pages().items():
            self._dirty.update((name, page) for page in pages)
        return self._dirty

    def _used(self) -> set[Page]:
        return {(name, p) for name, memory in self._memories.items() for p in used_pages(memory)}

    def _copy(self, pages: set[Page]) -> dict[Page, bytes]:
        return {page: bytes(self._page(page)) for page in pages}

    def _page(self, page: Page) -> memoryview:
        name, number = page
        return self._memories[name][number * PAGE_SIZE : (number + 1) * PAGE_SIZE]
