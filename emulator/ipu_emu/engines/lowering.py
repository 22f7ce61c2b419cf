"""Lowering of a bundle to guards, stores and a next address.

An engine never explains anything. When a guard fails it stops before the bundle, and the machine
works out whether that was a fault or one of a debugger's hooks. The hooks are just more guards and
stores, on storage that no instruction can see, so they cost nothing when they are off.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache, partial
from typing import NamedTuple, Protocol

from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.rewriting import substitute
from ipu_lang.isa.semantics import ScaledRead, Semantics, Setup, semantics
from ipu_lang.isa.values import INT, TRUE, U8, Value, const, element, walk
from ipu_lang.records import record

PAGE_BITS = 12
PAGE_SIZE = 1 << PAGE_BITS

# In ordinary vector operations. The interpreter looks a table up, where compiled code computes it.
_WORK = {Op.LIBM: 30, Op.CALL: 50}
_TABLE_SIZE = 25

CONTROL = Storage("hook:control", INT, 3)
"""Whether `break` instructions stop, then the first and the last watched byte of XMEM."""


def stop_table(setup: Setup) -> Storage:
    """A byte per address, which is 1 where a run must stop."""
    return Storage("hook:stops", U8, setup.revision.capacity)


def page_table(memory: Storage) -> Storage:
    """A byte per page of a memory, which is 1 once the page has been written."""
    return Storage(f"hook:pages:{memory.name}", U8, memory.size >> PAGE_BITS)


class Additions(Protocol):
    @property
    def guards(self) -> tuple[Value, ...]: ...
    @property
    def stores(self) -> tuple[Store, ...]: ...


class Hooks(NamedTuple):
    stopping: bool = False
    recording: bool = False
    conditions: tuple[tuple[int, Value], ...] = ()
    instrument: Callable[[Setup, int, int], Additions] | None = None
    """From a word and its address to more work for that bundle."""


@record(eq=False)
class Store:
    storage: Storage
    start: Value
    value: Value
    when: Value = TRUE


@record(eq=False)
class LoweredBundle:
    guards: tuple[Value, ...]
    stores: tuple[Store, ...]
    """Every value is from before the first of them."""
    jumps: Value
    target: Value
    scaled_reads: tuple[ScaledRead, ...] = ()

    def values(self) -> list[Value]:
        stored = (v for store in self.stores for v in (store.when, store.start, store.value))
        return [*stored, self.jumps, self.target]

    def substituted(self, replacements: Mapping[Value, Value]) -> LoweredBundle:
        if not replacements:
            return self
        new = partial(substitute, replacements=replacements)
        stores = (Store(s.storage, new(s.start), new(s.value), new(s.when)) for s in self.stores)
        return LoweredBundle(
            tuple(map(new, self.guards)), tuple(stores), new(self.jumps), new(self.target)
        )

    @property
    def operations(self) -> int:
        """How much work it is to run."""
        return 1 + sum(_WORK.get(op, 1) * count for op, count in self._vector_ops.items())

    @property
    def code_size(self) -> int:
        """How much work it is to compile."""
        return self.operations + _TABLE_SIZE * self._vector_ops[Op.TABLE]

    @cached_property
    def _vector_ops(self) -> Counter[Op]:
        return Counter(v.op for v in walk([*self.guards, *self.values()]) if v.lanes and v.args)

    def overwritten_views(self) -> list[Value]:
        """The stored vectors that are part of some storage which an earlier store changes.

        Engines leave a vector in its storage for as long as they can, so these need a copy.
        """
        views: dict[Value, None] = {}
        written: set[str] = set()
        for store in self.stores:
            if written & _viewed(store.value):
                views[store.value] = None
            written.add(store.storage.name)
        return list(views)


def lower_bundle(setup: Setup, word: int, address: int, hooks: Hooks) -> LoweredBundle:
    if hooks.conditions:
        hooks = hooks._replace(conditions=tuple(c for c in hooks.conditions if c[0] == address))
    # Without these a bundle means the same wherever it stands.
    return _step(setup, word, address if hooks.stopping or hooks.instrument else 0, hooks)


@lru_cache(maxsize=4096)
def _step(setup: Setup, word: int, address: int, hooks: Hooks) -> LoweredBundle:
    bundle = semantics(setup, word)
    guards = [check.passes for check in bundle.checks]
    stores = [Store(write.storage, write.start, write.value, write.when) for write in bundle.writes]
    if hooks.stopping:
        guards += _stop_guards(setup, bundle, address)
        guards += (~truth for _, truth in hooks.conditions)
    if hooks.instrument:
        additions = hooks.instrument(setup, word, address)
        guards += additions.guards
        stores += additions.stores
    if hooks.recording:
        for storage, first, last in _memory_writes(bundle):
            stores += [
                Store(page_table(storage), end >> PAGE_BITS, const(1)) for end in (first, last)
            ]
    jumps, target = (bundle.jump.when, bundle.jump.target) if bundle.jump else (~TRUE, const(0))
    needed = tuple(guard for guard in guards if guard.constant is not True)
    return LoweredBundle(needed, tuple(stores), jumps, target, tuple(bundle.scaled_reads))


def _viewed(value: Value) -> set[str]:
    if not value.lanes:
        return set()
    if value.op is Op.EITHER:
        return _viewed(value.args[1]) | _viewed(value.args[2])
    if value.op is Op.SLICE or value.op is Op.BITCAST:
        return _viewed(value.args[0])
    return {value.attr.name} if value.op is Op.STATE else set()


def _stop_guards(setup: Setup, bundle: Semantics, address: int) -> Iterator[Value]:
    breaks, watched_first, watched_last = (element(contents(CONTROL), i) for i in range(3))
    yield element(contents(stop_table(setup)), address).eq(0)
    yield ~bundle.pause | breaks.eq(0)
    for storage, first, last in _memory_writes(bundle):
        if storage.name == "xmem":
            yield (last < watched_first) | (first > watched_last)


def _memory_writes(bundle: Semantics) -> Iterator[tuple[Storage, Value, Value]]:
    """The first and last byte of each store to a memory. None is larger than a page."""
    for write in bundle.writes:
        if write.place.register.memory:
            size = write.storage.kind.size
            first = write.start * size
            yield write.storage, first, first + (write.count * size - 1)
