"""Dependence analysis: the order that the instructions of a block or a loop must keep."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from ipu_lang.isa import Revision
from ipu_lang.isa.effects import runs_before
from ipu_lang.isa.registers import Register
from ipu_lang.optimizer.ir.blocks import Instr
from ipu_lang.optimizer.ir.effects import Effects, RegisterAccess
from ipu_lang.optimizer.ir.terms import Term
from ipu_lang.records import record

_ALL = -1


@record(slots=True)
class Dependence:
    """`second` must be at least `latency` bundles after `first`. Both are indices."""

    first: int
    second: int
    latency: int
    register: Register | None = None
    """None for memory, or for the result of an LR instruction."""
    distance: int = 0
    """In a loop, how many passes later `second` is."""


def block_dependences(revision: Revision, instrs: Sequence[Instr]) -> list[Dependence]:
    found = list(_through_registers(revision, instrs))
    memory = [(index, instr) for index, instr in enumerate(instrs) if instr.effects.memory]
    stores = [item for item in memory if _is_store(item[1])]
    for second, later in memory:
        for first, earlier in memory if _is_store(later) else stores:
            if first >= second:
                break
            if _may_overlap(earlier, later):
                found.append(Dependence(first, second, _memory_latency(revision, earlier, later)))
    producers = {atom: index for index, instr in enumerate(instrs) for atom in instr.results}
    for second, instr in enumerate(instrs):
        for use, item in zip(instr.uses, instr.effects.inputs, strict=True):
            sources = (producers[atom] for atom in use.term.variables() if atom in producers)
            found += (Dependence(first, second, int(item.timing == "old")) for first in sources)
    return found


def loop_dependences(
    revision: Revision,
    instrs: Sequence[Instr],
    advance: Callable[..., Term],
    max_distance: int,
    *,
    may_alias: bool,
) -> list[Dependence]:
    """Find the dependences within a pass, and on passes up to `max_distance` before it.

    Unless `may_alias`, no load reads what an earlier pass stored through another base CR.
    """
    count = len(instrs)
    found = block_dependences(revision, instrs)
    # A part of a register that moves with the passes is no constant, and so counts as all of it.
    found += (
        replace(dependence, second=dependence.second - count, distance=1)
        for dependence in _through_registers(revision, [*instrs, *instrs])
        if dependence.first < count <= dependence.second
    )
    memory = [(index, instr) for index, instr in enumerate(instrs) if instr.effects.memory]
    for second, later in memory:
        passes = [later.rewritten(partial(advance, passes=d)) for d in range(1, max_distance + 1)]
        for first, earlier in memory:
            if not (_is_store(earlier) or _is_store(later)):
                continue
            if not may_alias and not _is_store(later) and _bases_differ(earlier, later):
                continue
            for distance, shifted in enumerate(passes, start=1):
                if _may_overlap(earlier, shifted):
                    latency = _memory_latency(revision, earlier, later)
                    found.append(Dependence(first, second, latency, None, distance))
                    break
    return found


def runs_first(revision: Revision, a: Effects, b: Effects) -> bool:
    """Tell whether, in one bundle, `a` takes effect before `b` where the two interfere."""
    a_is_earlier = runs_before(revision, a.operation.slot, b.operation.slot)
    if a.memory and b.memory and b.memory.is_write and (a_is_earlier or not a.memory.is_write):
        return True
    return any(
        _register_latency(revision, a, first, b, second) == 0
        for first in a.registers
        for second in b.registers
        if first.register is second.register and (first.is_write or second.is_write)
    )


# ---- Registers


def _through_registers(revision: Revision, instrs: Sequence[Instr]) -> Iterator[Dependence]:
    pending: dict[Register, list[tuple[int, RegisterAccess, int]]] = {}
    for second, instr in enumerate(instrs):
        accesses = [(access, _elements(instr, access)) for access in instr.effects.registers]
        for access, elements in accesses:
            for first, earlier, touched in pending.get(access.register, ()):
                if touched & elements and (access.is_write or earlier.is_write):
                    effects = instrs[first].effects
                    latency = _register_latency(revision, effects, earlier, instr.effects, access)
                    yield Dependence(first, second, latency, access.register)
        for access, elements in accesses:
            kept = pending.setdefault(access.register, [])
            if access.is_write:  # what follows is ordered after these through the write
                kept[:] = [item for item in kept if item[2] & ~elements or item[0] == second]
            kept.append((second, access, elements))


def _elements(instr: Instr, access: RegisterAccess) -> int:
    """Find the elements that an access may touch, as a set of bits."""
    start: int | None
    if isinstance(access.start, int):
        start = access.start
    else:
        start = instr.effects.evaluate(access.start, [use.term for use in instr.uses])
    size = access.register.count
    if start is None or not access.count or not 0 <= start < size:
        return _ALL
    elements = (1 << access.count) - 1 << start
    return (elements | elements >> size) & (1 << size) - 1


def _register_latency(
    revision: Revision, a: Effects, first: RegisterAccess, b: Effects, second: RegisterAccess
) -> int:
    """Return 0 if the two accesses keep their order in one bundle, and 1 if not."""
    if first.is_write:
        return int(
            second.timing == "old" or not runs_before(revision, a.operation.slot, b.operation.slot)
        )
    return int(first.timing == "new" and runs_before(revision, b.operation.slot, a.operation.slot))


# ---- Memory


def _is_store(instr: Instr) -> bool:
    return bool(instr.effects.memory and instr.effects.memory.is_write)


def _bases_differ(a: Instr, b: Instr) -> bool:
    first, second = a.effects.memory, b.effects.memory
    assert first and second
    return first.base is not None and second.base is not None and first.base != second.base


def _may_overlap(a: Instr, b: Instr) -> bool:
    first, second = a.effects.memory, b.effects.memory
    assert first and second
    if first.base is None or first.base != second.base:
        return True
    distance = (b.uses[second.offset].term - a.uses[first.offset].term).value
    return distance is None or -second.size < distance < first.size


def _memory_latency(revision: Revision, a: Instr, b: Instr) -> int:
    """A load sees memory from before its bundle, and stores commit in the order of their slots."""
    if not _is_store(a):
        return 0
    in_order = runs_before(revision, a.effects.operation.slot, b.effects.operation.slot)
    return int(not (_is_store(b) and in_order))
