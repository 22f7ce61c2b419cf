"""The memory map: a case's regions, and the bytes that its program stored to."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from ipu_emu.cases import Outcome
from ipu_emu.cases.regions import described, size_of
from ipu_emu.engines.lowering import PAGE_SIZE
from ipu_emu.profiling.store_map import union

Role = Literal["input", "scratch", "output", "unnamed"]

_ALL_MEMORY = 1 << 62


@dataclass(frozen=True)
class Area:
    name: str
    role: Role
    """`unnamed` is for stores outside every region."""
    bytes: range
    written: tuple[range, ...] = ()
    """Its bytes that the program stored to."""

    @property
    def bytes_written(self) -> int:
        return sum(map(len, self.written))


def memory_map(stored: Sequence[range], outcome: Outcome | None = None) -> tuple[Area, ...]:
    """By address. Without an outcome there is no case, and so no region."""
    areas = list(_regions(outcome, stored)) if outcome else []
    covered = [range(0), *union(area.bytes for area in areas), range(_ALL_MEMORY, _ALL_MEMORY)]
    for before, after in pairwise(covered):
        areas += _unnamed(_within(range(before.stop, after.start), stored))
    return tuple(sorted(areas, key=lambda area: area.bytes.start))


def _regions(outcome: Outcome, stored: Sequence[range]) -> Iterator[Area]:
    case = outcome.job.case
    for index, region in enumerate((*case.load, *case.expect, *case.unjudged)):
        loaded: Role = "scratch" if region.scratch else "input"
        role: Role = loaded if index < len(case.load) else "output"
        extent = range(region.address, region.address + size_of(described(outcome.machine, region)))
        yield Area(region.name, role, extent, _within(extent, stored))


def _unnamed(stored: Sequence[range]) -> Iterator[Area]:
    """Group stores that are less than a page apart, so that a strided output is one area."""
    for padded in union(range(extent.start, extent.stop + PAGE_SIZE - 1) for extent in stored):
        extent = range(padded.start, padded.stop - PAGE_SIZE + 1)
        yield Area("", "unnamed", extent, _within(extent, stored))


def _within(extent: range, stored: Sequence[range]) -> tuple[range, ...]:
    """Clip ascending, disjoint ranges to an extent."""
    first = bisect_right(stored, extent.start, key=lambda run: run.stop)
    last = bisect_left(stored, extent.stop, key=lambda run: run.start)
    clipped = (
        range(max(r.start, extent.start), min(r.stop, extent.stop)) for r in stored[first:last]
    )
    return tuple(filter(None, clipped))
