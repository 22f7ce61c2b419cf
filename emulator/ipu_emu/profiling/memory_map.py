"""The memory map: a case's regions, and the pages that its program stored to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace
from typing import Literal

from ipu_emu.cases import Outcome
from ipu_emu.cases.regions import described, size_of
from ipu_emu.checking.ranges import consecutive
from ipu_emu.engines.lowering import PAGE_SIZE

Role = Literal["input", "scratch", "output", "unnamed"]


@dataclass(frozen=True)
class Area:
    name: str
    role: Role
    """`unnamed` is for written pages that no region reaches into."""
    bytes: range
    written: tuple[range, ...] = ()
    """Its bytes that lie in written pages. The stores themselves may have been fewer."""

    @property
    def bytes_written(self) -> int:
        return sum(map(len, self.written))


def memory_map(written_pages: Set[int], outcome: Outcome | None = None) -> tuple[Area, ...]:
    """By address. Without an outcome there is no case, and so no region."""
    areas = list(_regions(outcome, written_pages)) if outcome else []
    covered = {page for area in areas for page in _pages(area.bytes)}
    areas += (Area("", "unnamed", run, (run,)) for run in _extents(written_pages - covered))
    return tuple(sorted(areas, key=lambda area: area.bytes.start))


def _regions(outcome: Outcome, written_pages: Set[int]) -> Iterator[Area]:
    """A store to a page that holds an output or scratch is not put down to an input beside it."""
    areas = list(_unwritten_regions(outcome))
    explained = {page for area in areas if area.role != "input" for page in _pages(area.bytes)}
    for area in areas:
        pages = written_pages - explained if area.role == "input" else written_pages
        yield replace(area, written=tuple(_written(area.bytes, pages)))


def _unwritten_regions(outcome: Outcome) -> Iterator[Area]:
    case = outcome.job.case
    for index, region in enumerate((*case.load, *case.expect, *case.unjudged)):
        loaded: Role = "scratch" if region.scratch else "input"
        extent = range(region.address, region.address + size_of(described(outcome.machine, region)))
        yield Area(region.name, loaded if index < len(case.load) else "output", extent)


def _written(extent: range, written_pages: Set[int]) -> Iterator[range]:
    for run in _extents(page for page in _pages(extent) if page in written_pages):
        yield range(max(run.start, extent.start), min(run.stop, extent.stop))


def _pages(extent: range) -> range:
    return range(extent.start // PAGE_SIZE, -(-extent.stop // PAGE_SIZE))


def _extents(pages: Iterable[int]) -> Iterator[range]:
    """The bytes of each run of neighbouring pages."""
    return (range(run.start * PAGE_SIZE, run.stop * PAGE_SIZE) for run in consecutive(pages))
