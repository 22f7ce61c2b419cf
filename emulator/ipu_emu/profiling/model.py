"""The profile's data model."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from ipu_emu.profiling.memory_map import Area
from ipu_lang.assembler.listing import Listing
from ipu_lang.binary.program import Program
from ipu_lang.flow.cfg import Cfg
from ipu_lang.flow.constants import Constants
from ipu_lang.flow.loops import NaturalLoop, find_loops
from ipu_lang.flow.use_def import use_def_of
from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import Operation
from ipu_lang.isa.revision import Slot
from ipu_lang.isa.semantics import Setup
from ipu_lang.source import Source, Span
from ipu_lang.transform.merge_bundles import can_merge

Work = Literal["multiply", "vector", "scalar", "empty", "idle"]
WORK: Mapping[Work, str] = {
    "multiply": "multiplying",
    "vector": "other vector work",
    "scalar": "only scalars and branches",
    "empty": "empty bundles",
    "idle": "idle past the last bundle",
}
"""Each cycle is of the first of these kinds that fits it."""

_MERGES_TRIED = 64


class Line(NamedTuple):
    source: Source
    number: int

    @classmethod
    def of(cls, span: Span) -> Line:
        return cls(span.source, span.line)

    @property
    def text(self) -> str:
        return self.source.line_span(self.number).text


@dataclass(frozen=True, eq=False)
class Bundle:
    address: int
    cycles: int
    operations: Mapping[Slot, Operation]
    """Without no-ops and fillers."""
    work: Work
    counters: Counter[str]
    """What one run adds to the machine's counters, and to `bytes_read` and `bytes_written`."""
    line: Line | None
    """That of its first instruction. None for what an earlier program left in memory."""
    lines: frozenset[Line]
    """Those of all its instructions, and of the macro calls and inclusions that led to them."""
    calls: frozenset[Line] = frozenset()
    """Those of the macro calls and inclusions alone."""


@dataclass(frozen=True, eq=False)
class Loop:
    name: str
    header: Bundle
    latch: Bundle
    body: tuple[Bundle, ...]
    """With inner loops, by address."""
    depth: int
    line: Line | None
    """Where the author's loop starts."""
    source_latch: int
    """The address of its branch back before any optimization."""

    @property
    def cycles(self) -> int:
        return _cycles(self.body)

    @property
    def passes(self) -> int:
        """Counted at the branch back, as nested loops may share their header."""
        return self.latch.cycles

    @property
    def multiplier_use(self) -> float:
        return _cycles(b for b in self.body if b.work == "multiply") / (self.cycles or 1)


@dataclass(frozen=True, eq=False)
class Profile:
    title: str
    program: Program
    setup: Setup
    sources: tuple[Source, ...]
    """The program's own first. For machine code, its disassembly with a bundle on each line."""
    labels: Mapping[int, str]
    bundles: tuple[Bundle, ...]
    idle_cycles: int
    memory: tuple[Area, ...]
    unoptimized: Program | None = None
    """The program as it was written, if `program` comes from the optimizer."""
    warnings: tuple[str, ...] = ()
    """Why the counts may not be those of a real run."""

    @cached_property
    def cycles(self) -> int:
        return _cycles(self.bundles) + self.idle_cycles

    def share(self, cycles: int) -> float:
        return cycles / (self.cycles or 1)

    @cached_property
    def work(self) -> dict[Work, int]:
        spent = {kind: _cycles(b for b in self.bundles if b.work == kind) for kind in WORK}
        return spent | {"idle": self.idle_cycles}

    def total(self, counter: str) -> int:
        return sum(bundle.cycles * bundle.counters[counter] for bundle in self.bundles)

    @cached_property
    def slots(self) -> dict[str, Slot]:
        return _named_slots(self.program.revision)

    @cached_property
    def slot_use(self) -> dict[str, int]:
        """The cycles in which each slot held an instruction."""
        return {
            name: _cycles(bundle for bundle in self.bundles if slot in bundle.operations)
            for name, slot in self.slots.items()
        }

    # ---- Lines

    @cached_property
    def lines(self) -> dict[Line, int]:
        """The cycles of the bundles that start on each line, in the order of the source."""
        cycles = Counter[Line]()
        for bundle in self.bundles:
            if bundle.line:
                cycles[bundle.line] += bundle.cycles
        return {line: cycles[line] for line in self._in_order(cycles)}

    @cached_property
    def calls(self) -> dict[Line, int]:
        """The cycles of the bundles that each macro call or inclusion has any part in."""
        lines = self._in_order({line for bundle in self.bundles for line in bundle.calls})
        return {line: _cycles(self.bundles_on[line]) for line in lines}

    @cached_property
    def bundles_on(self) -> dict[Line, list[Bundle]]:
        """The bundles that each line has any part in."""
        found: dict[Line, list[Bundle]] = defaultdict(list)
        for bundle in self.bundles:
            for line in bundle.lines:
                found[line].append(bundle)
        return {line: found[line] for line in self._in_order(found)}

    @cached_property
    def never_run(self) -> list[list[Line]]:
        """The lines that have a part in no bundle that ran, grouped where none between them did."""
        runs = groupby(
            self.bundles_on, key=lambda line: (line.source, _cycles(self.bundles_on[line]) > 0)
        )
        return [list(lines) for (_, ran), lines in runs if not ran]

    def _in_order(self, lines: Iterable[Line]) -> list[Line]:
        return sorted(lines, key=lambda line: (self.sources.index(line.source), line.number))

    # ---- Control flow

    @cached_property
    def loops(self) -> tuple[Loop, ...]:
        """By address, and outer before inner."""
        found = _natural_loops(self.setup, self.program.words)
        listing = self.program.listing
        source = listing.unoptimized if listing else None
        written = _natural_loops(self.setup, [b.word for b in source.bundles]) if source else []
        loops = []
        for natural in found:
            loop = Loop(
                name=self.labels.get(natural.header, f"bundle_{natural.header}"),
                header=self.bundles[natural.header],
                latch=self.bundles[natural.latch],
                body=tuple(self.bundles[address] for address in sorted(natural.body)),
                depth=sum(natural.body < other.body for other in found),
                line=self.bundles[natural.header].line,
                source_latch=natural.latch,
            )
            loops.append(_as_written(loop, listing, written) if listing and source else loop)
        return tuple(loops)

    @cached_property
    def loops_around(self) -> dict[Bundle, list[Loop]]:
        around: dict[Bundle, list[Loop]] = {bundle: [] for bundle in self.bundles}
        for loop in self.loops:
            for bundle in loop.body:
                around[bundle].append(loop)
        return around

    @cached_property
    def merges(self) -> list[Bundle]:
        """Hot bundles that can take in the next one and save its cycles, hottest first."""
        listing = self.program.listing
        if listing is None or listing.unoptimized:
            return []
        # A template repeats one `;;` in several bundles, and an edit of it merges them all.
        copies: dict[Span, list[Bundle]] = defaultdict(list)
        for listed, bundle in zip(listing.bundles, self.bundles, strict=False):
            if end := listed.syntax.terminator:
                copies[listing.origin(end).span].append(bundle)
        hot = (group for group in copies.values() if any(bundle.cycles > 1 for bundle in group))
        tried = sorted(hot, key=_cycles, reverse=True)[:_MERGES_TRIED]
        merged = (bundle for group in tried if _can_merge_all(listing, group) for bundle in group)
        return sorted(merged, key=lambda bundle: (-bundle.cycles, bundle.address))

    @cached_property
    def merge_savings(self) -> list[tuple[Line | None, int]]:
        """The cycles that `merges` save at each line, most first."""
        savings = Counter[Line | None]()
        for bundle in self.merges:
            savings[self._merged_at(bundle)] += bundle.cycles
        return savings.most_common()

    def _merged_at(self, bundle: Bundle) -> Line | None:
        """Name the macro call, if the `;;` to remove is written after it."""
        listing = self.program.listing
        end = listing.bundles[bundle.address].syntax.terminator if listing else None
        line = Line.of(listing.origin(end).span) if listing and end else None
        return line if line in bundle.calls else bundle.line


def _can_merge_all(listing: Listing, bundles: Iterable[Bundle]) -> bool:
    addresses = {bundle.address for bundle in bundles}
    return all(at + 1 not in addresses and can_merge(listing, at) for at in addresses)


def _natural_loops(setup: Setup, words: Iterable[int]) -> list[NaturalLoop]:
    known = Constants.at_entry(setup.revision)
    steps = (use_def_of(setup, word) for word in words)
    graph = Cfg([known.targets(step, address) for address, step in enumerate(steps)])
    return sorted(find_loops(graph), key=lambda loop: (min(loop.body), -len(loop.body)))


def _as_written(loop: Loop, listing: Listing, written: Iterable[NaturalLoop]) -> Loop:
    """Give an optimized loop the name and place of the smallest source loop with its branches."""
    source = listing.unoptimized
    assert source
    entries = (entry for bundle in loop.body for entry in listing.bundles[bundle.address].entries)
    # The optimizer moves LR updates between loops, but a loop keeps its branches.
    branch = listing.revision.slots_in_running_order[-1]
    addresses = {entry.moved.address for entry in entries if entry.moved and entry.slot is branch}
    original = max(
        written, key=lambda found: (len(addresses & found.body), -len(found.body)), default=None
    )
    origin = source.origin_of(original.header) if original else None
    if original is None or origin is None:
        return loop
    labels = (label.word.text for label in source.labels if label.address == original.header)
    name = next(labels, f"bundle_{original.header}")
    return replace(loop, name=name, line=Line.of(origin.span), source_latch=original.latch)


def _named_slots(revision: Revision) -> dict[str, Slot]:
    """In running order, and numbered where there are several of a kind."""
    named: dict[str, Slot] = {}
    for kind, group in groupby(revision.slots_in_running_order, key=lambda slot: slot.kind):
        slots = list(group)
        named |= {f"{kind} {n}" if slots[1:] else kind: slot for n, slot in enumerate(slots, 1)}
    return named


def _cycles(bundles: Iterable[Bundle]) -> int:
    return sum(bundle.cycles for bundle in bundles)
