"""Caches of decoded rows, so that a row is decoded once for all reads of it.

A register or a memory has a cache for each format operand that reads it, and each row there has a
valid flag. The first read fills the row, and a write of the row's metadata clears its flag. A cache
is a temporary, so nothing that the host or the interpreter writes can make it stale.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cached_property

from ipu_emu.engines.invariants import Invariants
from ipu_emu.engines.llvm.loops import loops_of
from ipu_emu.engines.llvm.temporaries import RowTransfer, temporary
from ipu_emu.engines.lowering import LoweredBundle, Store
from ipu_lang.isa.registers import Scaling, Storage, contents
from ipu_lang.isa.semantics import ScaledRead
from ipu_lang.isa.values import F32, LANES, U8, Value, const, element, part, select
from ipu_lang.records import record

# In the time that it takes to decode one element.
_DECODING_A_ROW = 8
_FILLING_A_ROW = 12


@record
class RowCache:
    codes: Storage
    metadata: Storage
    scaling: Scaling
    format: Value
    number: int
    """Tells apart the caches of one storage."""
    wraps: bool
    """Whether the first row is repeated at the end, for the windows that pass the last."""

    @cached_property
    def rows(self) -> Storage:
        count = (self.metadata.count + self.wraps) * LANES
        return temporary(f"decoded:{self.codes.name}:{self.number}", F32, count)

    @cached_property
    def flags(self) -> Storage:
        return temporary(f"valid:{self.codes.name}:{self.number}", U8, self.metadata.count)

    def read(self, start: Value, lanes: int) -> Value:
        rows = contents(self.rows)
        return part(rows, start, lanes) if lanes else element(rows, start)

    def fill(self, row: Value) -> RowTransfer:
        start, meta = row * LANES, element(contents(self.metadata), row)
        decoded = self.scaling.decode(part(contents(self.codes), start), self.format, meta)
        copies = [Store(self.rows, start, decoded)]
        if self.wraps:
            copies.append(Store(self.rows, select(row.eq(0), self.codes.count, start), decoded))
        is_valid = element(contents(self.flags), row).ne(0)
        return RowTransfer(is_valid, tuple(copies), Store(self.flags, row, const(1)))

    def invalidations(self, step: LoweredBundle) -> list[Store]:
        written = (store.start for store in step.stores if store.storage == self.metadata)
        return [Store(self.flags, row, const(0)) for row in written]


def rows_of(read: ScaledRead) -> tuple[Value, ...]:
    first = read.start >> 7
    if not read.value.lanes or (read.start & LANES - 1).constant == 0:
        return (first,)
    return first, (read.start + LANES - 1) >> 7 & read.metadata.count - 1


def repeated_reads(steps: Mapping[int, LoweredBundle]) -> dict[int, list[ScaledRead]]:
    """Choose the reads that gain from a register's cache, in the shortest loop around each."""
    chosen: dict[int, list[ScaledRead]] = {}
    for loop in (*loops_of(steps), steps):
        body = {address: steps[address] for address in loop if address in steps}
        if undecided := [a for a in body if a not in chosen and body[a].scaled_reads]:
            usage = _RowUsage(body.values())
            chosen |= {a: list(filter(usage.pays, body[a].scaled_reads)) for a in undecided}
    return chosen


class _RowUsage:
    """How often one pass of a loop loads and reads each row. A row of None may be any."""

    def __init__(self, body: Collection[LoweredBundle]) -> None:
        stores = [store for step in body for store in step.stores]
        self._invariants = Invariants.of(stores)
        self._loads = Counter((store.storage, store.start.constant) for store in stores)
        self._work = Counter[tuple[Storage, Value, int | None]]()
        for read in (read for step in body for read in step.scaled_reads):
            work = _DECODING_A_ROW if read.value.lanes else 1
            self._work[read.codes, read.format, rows_of(read)[0].constant] += work

    def pays(self, read: ScaledRead) -> bool:
        if not read.value.lanes and read.value in self._invariants:
            return False  # it is hoisted
        row = rows_of(read)[0].constant
        rows = {None, *(range(read.metadata.count) if row is None else [row])}
        loads = sum(self._loads[read.metadata, each] for each in rows)
        work = sum(self._work[read.codes, read.format, each] for each in rows)
        return work > loads * _FILLING_A_ROW
