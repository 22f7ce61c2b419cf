"""Load forwarding: a loop that streams rows through a register reads them in memory instead.

A load only notes which row it would have copied. That row is written back to the register when the
loop is left, so the loop must not write the memory.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from ipu_emu.engines.llvm.temporaries import RowTransfer, temporary
from ipu_emu.engines.lowering import LoweredBundle, Store
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.values import (
    INT,
    LANES,
    TRUE,
    Value,
    concat,
    const,
    either,
    element,
    part,
    select,
    walk,
    window,
)
from ipu_lang.records import record


@record
class Forwarding:
    register: Storage
    memory: Storage

    @cached_property
    def sources(self) -> Storage:
        """For each row of the register, 1 plus its start in the memory if it is forwarded, else 0.

        One more entry is always 0, and stands for any window that is not a whole row.
        """
        return temporary(f"sources:{self.register.name}:{self.memory.name}", INT, self._rows + 1)

    @property
    def _rows(self) -> int:
        return self.register.count // LANES

    def read(self, start: Value, rows: Storage, otherwise: Value) -> Value:
        """Give the window at `start` from `rows` if it is a forwarded row.

        `rows` is the memory, or has the same rows in another form.
        """
        entry = select((start & LANES - 1).eq(0), start >> 7, self._rows)
        source = element(contents(self.sources), entry)
        return either(source.ne(0), part(contents(rows), row_start(source, rows)), otherwise)

    def applied_to(self, step: LoweredBundle) -> LoweredBundle:
        reads = _reads(step, self.register)
        step = step.substituted({node: self._window(start) for node, start in reads.items()})
        return replace(step, stores=tuple(map(self._deferred, step.stores)))

    def write_backs(self) -> Iterator[RowTransfer]:
        for row in range(self._rows):
            source = element(contents(self.sources), row)
            data = part(contents(self.memory), row_start(source, self.memory))
            copy = Store(self.register, const(row * LANES), data)
            yield RowTransfer(source.eq(0), (copy,), Store(self.sources, const(row), const(0)))

    def _deferred(self, store: Store) -> Store:
        if store.storage != self.register:
            return store
        return Store(self.sources, store.start >> 7, store.value.args[1] | 1)

    def _window(self, start: Value) -> Value:
        skipped = start & LANES - 1
        first = start - skipped
        second = select(first < self.register.count - LANES, first + LANES, 0)
        both = concat(self._row(first), self._row(second))
        general = either(skipped.eq(0), self._row(first), part(both, skipped))
        return self.read(start, self.memory, general)

    def _row(self, start: Value) -> Value:
        return self.read(start, self.memory, part(contents(self.register), start))


def row_start(index: Value, storage: Storage) -> Value:
    """Round an index of a storage down to a row. The mask also spares LLVM a bounds check."""
    return index & (1 << (storage.count - 1).bit_length()) - LANES


def forwardings_of(body: Sequence[LoweredBundle]) -> Iterator[Forwarding]:
    """Find the registers that a loop fills with rows of one memory, and reads no more often."""
    if any(step.target.constant is None for step in body):
        return  # a computed jump would leave without the write-back
    origins = defaultdict[Storage, list[Storage | None]](list)
    for step in body:
        for store in step.stores:
            origins[store.storage].append(_origin(store, step.guards))
    for register, memories in origins.items():
        memory = memories[0]
        if memory is None or memory in origins or len(set(memories)) > 1:
            continue
        is_streamed = 0 < sum(len(_reads(step, register)) for step in body) <= len(memories)
        if is_streamed and not any(_reads_otherwise(step, register) for step in body):
            yield Forwarding(register, memory)


def _origin(store: Store, guards: Sequence[Value]) -> Storage | None:
    """Give the storage from which a store copies one whole row to another, if it does."""
    value = store.value
    if store.when is not TRUE or value.op is not Op.SLICE or value.lanes != LANES:
        return None
    source, start = value.args
    if source.op is Op.STATE and _is_aligned(start) and _is_aligned(store.start, guards):
        memory: Storage = source.attr
        return memory
    return None


def _is_aligned(start: Value, guards: Sequence[Value] = ()) -> bool:
    """Whether it is sure to be a multiple of a row, by its form or by one of the guards."""
    factor = start.args[1] if start.op is Op.MUL else start
    if factor.constant is not None:
        return not factor.constant % LANES
    zeros = (guard.args[0] for guard in guards if guard.op is Op.EQ and guard.args[1] is const(0))
    masks = (zero.args[1].constant for zero in zeros if zero.op is Op.AND and zero.args[0] is start)
    return any(mask is not None and mask % LANES == LANES - 1 for mask in masks)


def _reads(step: LoweredBundle, register: Storage) -> dict[Value, Value]:
    """Find the windows and the rows that a bundle reads of a register, each with its start."""
    held, roots = contents(register), [*step.guards, *step.values()]
    starts = [node.args[1] for node in walk(roots) if node.op is Op.SLICE and node.args[0] is held]
    candidates = {window(held, start): start for start in starts}
    candidates |= {part(held, start): start for start in starts if _is_aligned(start)}
    outermost = {*roots, *(arg for node in walk(roots, known=candidates) for arg in node.args)}
    return {node: start for node, start in candidates.items() if node in outermost}


def _reads_otherwise(step: LoweredBundle, register: Storage) -> bool:
    reads = _reads(step, register)
    roots = [*step.guards, *step.values(), *reads.values()]
    return contents(register) in set(walk(roots, known=reads))
