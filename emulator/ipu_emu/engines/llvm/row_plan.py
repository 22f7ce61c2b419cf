"""Rewriting a set of bundles to use load forwarding and the caches of decoded rows.

A row that is read several times for each load is cached in its register's cache. A row that a loop
streams through a register is forwarded, and if it is scaled, read from the memory's cache.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ipu_emu.engines.llvm.forwarding import Forwarding, forwardings_of, row_start
from ipu_emu.engines.llvm.row_cache import RowCache, repeated_reads, rows_of
from ipu_emu.engines.llvm.temporaries import RowTransfer
from ipu_emu.engines.lowering import LoweredBundle, Store
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Storage
from ipu_lang.isa.semantics import ScaledRead
from ipu_lang.isa.values import Value, const, walk

_NO_LOOP = range(0)


class RowPlan:
    def __init__(self, steps: Mapping[int, LoweredBundle], loops: Sequence[range]) -> None:
        """`loops` are the innermost ones that are entered only at their first bundle."""
        self.fills = defaultdict[int | range, list[RowTransfer]](list)
        """What must come before the bundle at an address, or before a loop."""
        self.forwardings = defaultdict[range, list[Forwarding]](list)
        self._originals = steps
        self._caches = defaultdict[Storage, dict[Value, RowCache]](dict)
        self._cached_reads = defaultdict[int, dict[Value, Value]](dict)
        loop_at = dict.fromkeys(steps, _NO_LOOP) | {a: loop for loop in loops for a in loop}
        repeated = repeated_reads(steps)
        for address, reads in repeated.items():
            for read in reads:
                self._use_register_cache(read, address, loop_at[address])
        for loop in loops:
            cached = {read.codes for address in loop for read in repeated.get(address, ())}
            for forwarding in forwardings_of([steps[address] for address in loop]):
                if forwarding.register not in cached:
                    self._forward(forwarding, loop)
        self.steps = {address: self._rewritten(address, loop_at[address]) for address in steps}

    def stores(self, addresses: Iterable[int]) -> Iterator[Store]:
        """Yield the stores of some bundles, with those of their fills."""
        for address in addresses:
            yield from self.steps[address].stores
            yield from _stores(self.fills[address])

    def all_stores(self) -> Iterator[Store]:
        for step in self.steps.values():
            yield from step.stores
        for transfers in (*self.fills.values(), self.write_backs(self.forwardings)):
            yield from _stores(transfers)

    def write_backs(self, loops: Iterable[range]) -> list[RowTransfer]:
        distinct = dict.fromkeys(each for loop in loops for each in self.forwardings[loop])
        return [transfer for each in distinct for transfer in each.write_backs()]

    def _use_register_cache(self, read: ScaledRead, address: int, loop: range) -> None:
        cache, rows = self._cache(read, read.codes, read.metadata), rows_of(read)
        self._cached_reads[address][read.value] = cache.read(read.start, read.value.lanes)
        if not loop or any(cache.invalidations(self._originals[each]) for each in loop):
            self._fill(address, cache, rows)
        elif rows[0].constant is None:
            self._fill(loop, cache, map(const, range(cache.flags.count)))
        else:
            self._fill(loop, cache, rows)

    def _forward(self, forwarding: Forwarding, loop: range) -> None:
        body, register = {a: self._originals[a] for a in loop}, forwarding.register
        reads = [(a, r) for a in loop for r in body[a].scaled_reads if r.codes == register]
        loads = [(a, s) for a in loop for s in body[a].stores if s.storage == register]
        if not reads and register.kind.size == 1:
            return  # copying a row of bytes costs no more than noting where it is
        self.forwardings[loop].append(forwarding)
        for address, read in reads:
            metadata = _metadata(forwarding.memory, body.values())
            cache = self._cache(read, forwarding.memory, metadata)
            cached = forwarding.read(read.start, cache.rows, otherwise=read.value)
            self._cached_reads[address][read.value] = cached
            for at, load in loads:
                self._fill(at, cache, [row_start(load.value.args[1], cache.rows) >> 7])

    def _cache(self, read: ScaledRead, codes: Storage, metadata: Storage) -> RowCache:
        caches, wraps = self._caches[codes], codes == read.codes
        new = RowCache(codes, metadata, read.scaling, read.format, len(caches), wraps)
        return caches.setdefault(read.format, new)

    def _fill(self, before: int | range, cache: RowCache, rows: Iterable[Value]) -> None:
        for fill in map(cache.fill, rows):
            if all(fill.is_done is not other.is_done for other in self.fills[before]):
                self.fills[before].append(fill)

    def _rewritten(self, address: int, loop: range) -> LoweredBundle:
        step = self._originals[address].substituted(self._cached_reads[address])
        caches = (cache for each in self._caches.values() for cache in each.values())
        if invalidations := [store for cache in caches for store in cache.invalidations(step)]:
            step = replace(step, stores=(*step.stores, *invalidations))
        for forwarding in self.forwardings[loop]:
            step = forwarding.applied_to(step)
        return step


def _stores(transfers: Iterable[RowTransfer]) -> Iterator[Store]:
    for transfer in transfers:
        yield from (*transfer.copies, transfer.mark)


def _metadata(memory: Storage, body: Iterable[LoweredBundle]) -> Storage:
    """Find the metadata that a loop loads with a memory's rows."""
    nodes = walk(store.value for step in body for store in step.stores)
    read: Iterator[Storage] = (node.attr for node in nodes if node.op is Op.STATE)
    return next(storage for storage in read if storage.name == f"{memory.name}_meta")
