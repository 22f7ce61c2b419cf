"""Building a profile from recorded execution counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter

from ipu_emu.cases import Job, Outcome, run_case
from ipu_emu.core.counters import advanced_by
from ipu_emu.core.driver import Driver
from ipu_emu.profiling.memory_map import memory_map
from ipu_emu.profiling.model import Bundle, Line, Profile, Work
from ipu_emu.profiling.recorder import Recording, recorder
from ipu_lang.assembler.listing import Listing, ListingEntry
from ipu_lang.binary.disassembler import bundle_text, label_names
from ipu_lang.binary.program import Program
from ipu_lang.isa.encoding import filler_bits
from ipu_lang.isa.revision import COUNTERS
from ipu_lang.isa.semantics import semantics
from ipu_lang.isa.values import Value
from ipu_lang.project import Case
from ipu_lang.source import Source

_NO_CASE = "no case sets up this program, so it reads 0 in XMEM; give it a `[[case]]` in ipu.toml"


def profile_case(
    job: Job,
    engine: str = "auto",
    drivers: Sequence[Driver] = (),
    on_start: Callable[[Job], None] = lambda _: None,
) -> tuple[Outcome, list[Profile]]:
    """Run a case. Its own program comes first, and then any others that its harness ran."""
    recorded: list[Recording] = []
    outcome = run_case(job, engine, drivers=[*drivers, recorder(recorded)], on_start=on_start)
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
    bundles = tuple(_bundle(record, address, sources[0]) for address in range(size))
    idle, memory = int(record.runs[size:].sum()), memory_map(record.stored, outcome)
    title = sources[0].path.name if sources[0].path else "a program without a file"
    title += f", case {case.name}" if case and case.span else ""
    return Profile(
        title=title,
        program=program,
        setup=record.setup,
        sources=sources,
        labels=labels,
        bundles=bundles,
        idle_cycles=idle,
        memory=memory,
        unoptimized=_unoptimized(program, outcome),
        warnings=tuple(_warnings(case)) if case else (),
    )


def _unoptimized(program: Program, outcome: Outcome | None) -> Program | None:
    if source := program.listing and program.listing.unoptimized:
        return Program(program.revision, tuple(bundle.word for bundle in source.bundles), source)
    return outcome.job.unoptimized if outcome else None


def _warnings(case: Case) -> Sequence[str]:
    if case.span or case.kernel or case.app or case.cr or case.lr or case.load:
        return ()
    return case.notes or [_NO_CASE]


def _bundle(record: Recording, address: int, disassembly: Source) -> Bundle:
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
    lines, calls = [Line(disassembly, address + 1)], frozenset[Line]()
    if listing := record.program.listing:
        origins = [listing.origin(e.statement.mnemonic) for e in _entries(listing, address)]
        lines = [Line.of(origin.span) for origin in origins]
        calls = frozenset(Line.of(f.site) for o in origins for f in o.frames if f.kind != "loop")
    cycles, first = int(record.runs[address]), next(iter(lines), None)
    return Bundle(address, cycles, operations, work, counters, first, calls.union(lines), calls)


def _entries(listing: Listing, address: int) -> Sequence[ListingEntry]:
    """List a bundle's instructions, with the one that its cycles count at first."""
    entries = listing.bundles[address].entries if address < len(listing.bundles) else ()
    if listing.unoptimized is None:
        return entries
    # The author did not choose this order, so the main work leads: a multiply, or vector work.
    counters = [entry.instruction.counter if entry.instruction else None for entry in entries]
    ranks = [COUNTERS.index(counter) if counter else len(COUNTERS) for counter in counters]
    return [entry for _, entry in sorted(zip(ranks, entries, strict=True), key=itemgetter(0))]


def _disassembly(program: Program, labels: Mapping[int, str]) -> Iterator[str]:
    for address, word in enumerate(program.words):
        label = f"{labels[address]}: " if address in labels else ""
        yield label + bundle_text(program.revision, word, address, labels)


def _size(values: Iterable[Value]) -> int:
    return sum(max(value.lanes, 1) * value.kind.size for value in values)
