"""A recording's counts, by bundle, line, loop and slot."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from typing import Literal, NamedTuple

from ipu_emu.cases import Job, Outcome, run_case
from ipu_emu.counters import advanced_by
from ipu_emu.profiling.memory import Area, memory_map
from ipu_emu.profiling.recorder import Recording, recording
from ipu_lang.disassembler import bundle_text, label_names
from ipu_lang.flow import merge_fix
from ipu_lang.flow.constants import Constants
from ipu_lang.flow.graph import Graph
from ipu_lang.flow.loops import find_loops
from ipu_lang.flow.steps import step_of
from ipu_lang.isa import Revision
from ipu_lang.isa.cycle import Setup, semantics
from ipu_lang.isa.encoding import Operation, filler_bits
from ipu_lang.isa.revision import Slot
from ipu_lang.isa.values import Value
from ipu_lang.program import Program
from ipu_lang.source import Source, Span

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


@dataclass(frozen=True, eq=False)
class Loop:
    name: str
    header: Bundle
    latch: Bundle
    body: tuple[Bundle, ...]
    """With inner loops, by address."""
    depth: int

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
        known = Constants.at_entry(self.program.revision)
        steps = (step_of(self.setup, word) for word in self.program.words)
        graph = Graph([known.targets(step, address) for address, step in enumerate(steps)])
        found = sorted(find_loops(graph), key=lambda loop: (min(loop.body), -len(loop.body)))
        return tuple(
            Loop(
                self.labels.get(loop.header, f"bundle_{loop.header}"),
                self.bundles[loop.header],
                self.bundles[loop.latch],
                tuple(self.bundles[address] for address in sorted(loop.body)),
                depth=sum(loop.body < other.body for other in found),
            )
            for loop in found
        )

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
        hot = (b for b in sorted(self.bundles, key=lambda b: -b.cycles) if b.cycles > 1)
        return [b for b in islice(hot, _MERGES_TRIED) if listing and merge_fix(listing, b.address)]


def profile_case(job: Job, engine: str = "auto") -> tuple[Outcome, list[Profile]]:
    """Run a case. Its own program comes first, and then any others that its harness ran."""
    with recording() as recorded:
        outcome = run_case(job, engine)
    size = len(job.program.words)
    own = [record for record in recorded if record.program.words[:size] == job.program.words]
    others = (profile_of(record) for record in recorded if record not in own)
    return outcome, [*(profile_of(record, outcome) for record in own), *others]


def profile_of(record: Recording, outcome: Outcome | None = None) -> Profile:
    """The outcome of the program's case gives it a name, and its memory regions."""
    program, listing = record.program, record.program.listing
    case = outcome.job.case if outcome else None
    path = case.program if case else None
    if listing:
        labels = {label.address: label.word.text for label in reversed(listing.labels)}
        sources = tuple(dict.fromkeys((listing.expansion.source, *listing.expansion.included)))
    else:
        labels = label_names(program)
        sources = (Source("\n".join(_disassembly(program, labels)), path),)
    size = len(program.words)
    bundles = tuple(_bundle(record, at, _lines(program, at, sources[0])) for at in range(size))
    idle, memory = int(record.runs[size:].sum()), memory_map(record.written_pages, outcome)
    title = sources[0].path.name if sources[0].path else "a program without a file"
    title += f", case {case.name}" if case and case.span else ""
    return Profile(title, program, record.setup, sources, labels, bundles, idle, memory)


def _bundle(record: Recording, address: int, lines: list[Line]) -> Bundle:
    revision, word = record.program.revision, record.program.words[address]
    meaning = semantics(record.setup, word)
    operations = {
        operation.slot: operation
        for operation in meaning.operations
        if operation.bits != filler_bits(revision, operation.slot, address)
    }
    counters = Counter(advanced_by(revision, word))
    counters["bytes_read"] = _size(r.value for r in meaning.reads if r.place.name == "xmem")
    counters["bytes_written"] = _size(w.value for w in meaning.writes if w.place.name == "xmem")
    work: Work = "scalar" if operations else "empty"
    if counters["mult_active_cycles"]:
        work = "multiply"
    elif any(not write.place.is_scalar for write in meaning.writes):
        work = "vector"
    cycles, first = int(record.runs[address]), next(iter(lines), None)
    return Bundle(address, cycles, operations, work, counters, first, frozenset(lines))


def _lines(program: Program, address: int, disassembly: Source) -> list[Line]:
    listing = program.listing
    if listing is None:
        return [Line(disassembly, address + 1)]
    entries = listing.bundles[address].entries if address < len(listing.bundles) else ()
    origins = [listing.origin(entry.statement.mnemonic) for entry in entries]
    calls = [frame.site for o in origins for frame in o.frames if frame.kind != "loop"]
    return [Line.of(span) for span in (*(origin.span for origin in origins), *calls)]


def _disassembly(program: Program, labels: Mapping[int, str]) -> Iterator[str]:
    for address, word in enumerate(program.words):
        label = f"{labels[address]}: " if address in labels else ""
        yield label + bundle_text(program.revision, word, address, labels)


def _named_slots(revision: Revision) -> dict[str, Slot]:
    """In running order, and numbered where there are several of a kind."""
    named: dict[str, Slot] = {}
    for kind, group in groupby(revision.slots_in_running_order, key=lambda slot: slot.kind):
        slots = list(group)
        named |= {f"{kind} {n}" if slots[1:] else kind: slot for n, slot in enumerate(slots, 1)}
    return named


def _cycles(bundles: Iterable[Bundle]) -> int:
    return sum(bundle.cycles for bundle in bundles)


def _size(values: Iterable[Value]) -> int:
    return sum(max(value.lanes, 1) * value.kind.size for value in values)
