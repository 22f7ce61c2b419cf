"""Instrumentation: the guards and stores that `--check` adds to a bundle."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from ipu_emu.checking.shadow import Shadow
from ipu_emu.engines.lowering import Store
from ipu_lang.isa.registers import Register, Storage, contents
from ipu_lang.isa.semantics import Setup, Write, semantics
from ipu_lang.isa.values import (
    INT,
    U8,
    U16,
    Value,
    all_of,
    const,
    element,
    insert,
    maximum,
    minimum,
    part,
)

UNDEFINED_LANE, OVERWRITTEN_INPUT, OVERWRITTEN_RESULT = CODES = (
    "undefined-lane",
    "overwritten-input",
    "overwritten-result",
)

# The use of an element of XMEM. Only the first element of a store is marked as unread, so that the
# next store may cover its tail. That mark is `UNREAD` plus the address of the bundle.
UNWRITTEN, INPUT, STORED, UNREAD = range(4)

STORED_RANGE = Storage("hook:stored", INT, 2)
"""The elements at which the lowest and the highest store started."""


@dataclass(frozen=True)
class ShadowLayout:
    """Where the checks keep what they know about a machine."""

    xmem: Storage
    uses: Storage
    tags: dict[Register, Storage]
    reported: Storage
    """A byte for each code at each address. A finding is made once, and then costs nothing."""


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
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


@lru_cache(maxsize=4096)
def instrument(setup: Setup, word: int, address: int) -> Instrumented:
    bundle, where = semantics(setup, word), layout(setup)
    tags = {register.storage(setup.mode): storage for register, storage in where.tags.items()}
    shadow = Shadow(bundle, address, tags, {where.xmem: where.uses})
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
            probes += _probes(write, shadow(write.value), uses, loads, address)
            marks = const([UNREAD + address, *[STORED] * (write.count - 1)], U16)
            span = insert(span, 0, minimum(element(span, 0), write.start))
            span = insert(span, 1, maximum(element(span, 1), write.start))
            stores += [Store(where.uses, write.start, marks), Store(STORED_RANGE, const(0), span)]

    reported = contents(where.reported)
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
