"""Instrumentation: the guards and stores that `--check` adds to a bundle."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from ipu_emu.checking.shadow import Shadow, store_code, through_store
from ipu_emu.engines.lowering import Store
from ipu_lang.isa.registers import Register, Storage, contents
from ipu_lang.isa.semantics import Setup, Write, semantics
from ipu_lang.isa.values import (
    INT,
    LANES,
    U8,
    U16,
    Value,
    all_of,
    any_of,
    const,
    element,
    insert,
    maximum,
    minimum,
    part,
    select,
    splat,
)
from ipu_lang.records import record

UNDEFINED_LANE, OVERWRITTEN_INPUT, OVERWRITTEN_RESULT = CODES = (
    "undefined-lane",
    "overwritten-input",
    "overwritten-result",
)

# The use of an element of XMEM. Only the first element of a store is marked as unread, so that the
# next store may cover its tail. That mark is `UNREAD` plus the address of the bundle.
UNWRITTEN, INPUT, STORED, UNREAD = range(4)

# A flag of `reported` lets its bundle run unchecked from now on, or just once.
DONE, ONCE = 1, 2

STORED_RANGE = Storage("hook:stored", INT, 2)
"""The elements at which the lowest and the highest store started."""
PROGRAM_NUMBER = Storage("hook:program", INT, 1)
"""Which of the machine's programs is running."""

SPARE = 4 * LANES
"""The elements of the longest store."""


@record
class ShadowLayout:
    """Where the checks keep what they know about a machine."""

    xmem: Storage
    uses: Storage
    tags: dict[Register, Storage]
    reported: Storage
    """A byte for each code at each address. A finding is made once, and then costs nothing."""


class OutputLayout(NamedTuple):
    """More about each element of XMEM, for a run whose outputs are known."""

    judged: Storage
    tags: Storage
    writers: Storage
    """Where the tag is not 0, the `store_code` of the last store."""


@record(eq=False)
class Probe:
    """One check of one store."""

    code: str
    write: Write
    evidence: Value
    """For each element stored: its tag, or the use of what it replaces."""
    fine: Value
    """Likewise, a truth."""
    flag: int
    """Its index in `reported`."""


@record(eq=False)
class Instrumented:
    probes: tuple[Probe, ...]
    guards: tuple[Value, ...]
    stores: tuple[Store, ...]


@cache
def layout(setup: Setup) -> ShadowLayout:
    revision, mode = setup.revision, setup.mode
    xmem = revision.places["xmem"].register.storage(mode)
    held = {r: r.storage(mode) for r in revision.registers if r.holds_data and not r.memory}
    return ShadowLayout(
        xmem,
        Storage(f"hook:uses:{xmem.count}", U16, xmem.count),
        {r: Storage(f"hook:tags:{s.name}:{s.count}", INT, s.count) for r, s in held.items()},
        Storage("hook:reported", U8, revision.capacity * len(CODES)),
    )


@cache
def output_layout(setup: Setup) -> OutputLayout:
    """Each storage ends in spare elements, which take the stores that would change nothing."""
    count = layout(setup).xmem.count
    if setup.mode.scaled:
        count = setup.revision.places["xmem_meta"].register.count * LANES
    kinds = {"judged": U8, "xmem_tags": INT, "writers": U16}
    count += SPARE
    return OutputLayout(*(Storage(f"hook:{n}:{count}", kind, count) for n, kind in kinds.items()))


def instrument(setup: Setup, word: int, address: int) -> Instrumented:
    """Check every store. A lane that was stored counts as defined, so it is reported once."""
    return _instrument(setup, word, address, None)


def instrument_for_outputs(setup: Setup, word: int, address: int) -> Instrumented:
    """Follow undefined lanes through XMEM, and check them only where they are judged."""
    return _instrument(setup, word, address, output_layout(setup))


@lru_cache(maxsize=4096)
def _instrument(
    setup: Setup, word: int, address: int, outputs: OutputLayout | None
) -> Instrumented:
    bundle, where = semantics(setup, word), layout(setup)
    tags = {register.storage(setup.mode): storage for register, storage in where.tags.items()}
    in_xmem = outputs.tags if outputs else None
    shadow = Shadow(setup.revision, bundle, address, tags, {where.xmem: where.uses}, in_xmem)
    probes, stores = list[Probe](), list[Store]()
    uses, span = contents(where.uses), contents(STORED_RANGE)

    reads = (read for read in bundle.reads if read.place.name == "xmem")
    loads = {read.start: read.value.lanes for read in reads if read.start is not None}
    for start, lanes in loads.items():
        stores.append(Store(where.uses, start, minimum(part(uses, start, lanes), STORED)))
    for write in bundle.writes:
        if write.storage in tags:
            stores.append(Store(tags[write.storage], write.start, shadow(write.value), write.when))
        elif write.storage == where.xmem:
            found = _probes(write, shadow(write.value), uses, loads, address)
            if outputs:
                found = [_where_judged(probe, outputs) for probe in found]
                stores += _stored_tags(write, shadow(write.value), outputs, address)
            probes += found
            marks = const([UNREAD + address, *[STORED] * (write.count - 1)], U16)
            span = insert(span, 0, minimum(element(span, 0), write.start))
            span = insert(span, 1, maximum(element(span, 1), write.start))
            stores += [Store(where.uses, write.start, marks), Store(STORED_RANGE, const(0), span)]

    reported = contents(where.reported)
    for probe in probes if outputs else ():
        stores.append(
            Store(where.reported, const(probe.flag), element(reported, probe.flag) & DONE)
        )
    guards = (all_of(probe.fine) | element(reported, probe.flag).ne(0) for probe in probes)
    return Instrumented(tuple(probes), tuple(guards), tuple(stores))


def _probes(
    write: Write, tags: Value, uses: Value, loads: Iterable[Value], address: int
) -> list[Probe]:
    replaced = part(uses, write.start, write.count)
    was_read = replaced < UNREAD
    for start in loads:  # beside the store, and so before it
        was_read |= write.start.eq(start)
    tests = {
        UNDEFINED_LANE: (tags, tags.eq(0)),
        OVERWRITTEN_INPUT: (replaced, replaced.ne(INPUT)),
        OVERWRITTEN_RESULT: (replaced, was_read),
    }
    first = address * len(CODES)
    return [Probe(code, write, *tests[code], first + index) for index, code in enumerate(CODES)]


def _where_judged(probe: Probe, outputs: OutputLayout) -> Probe:
    if probe.code == OVERWRITTEN_INPUT:
        return probe
    judged = part(contents(outputs.judged), probe.write.start, probe.write.count)
    return replace(probe, fine=probe.fine | judged.eq(0))


def _stored_tags(write: Write, tags: Value, outputs: OutputLayout, address: int) -> Iterator[Store]:
    """Skip zeros over zeros, so that defined data takes no memory."""
    replaced = part(contents(outputs.tags), write.start, write.count)
    changes = any_of(tags.ne(0)) | any_of(replaced.ne(0))
    start = select(changes, write.start, outputs.tags.count - SPARE)
    code = store_code(element(contents(PROGRAM_NUMBER), 0), address)
    yield Store(outputs.tags, start, through_store(tags, code))
    yield Store(outputs.writers, start, splat(code, U16, write.count))
