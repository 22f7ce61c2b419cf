"""Constant propagation for the LRs.

The host may preset any LR or CR, so at entry only the fixed CRs are known.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import heappop, heappush

from ipu_lang.flow.use_def import UseDef
from ipu_lang.isa import Revision
from ipu_lang.isa.constant_folding import fold
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Storage
from ipu_lang.isa.semantics import CACHED_BUNDLES
from ipu_lang.isa.values import Value

_VALUES = 8 * CACHED_BUNDLES


@dataclass(frozen=True, slots=True)
class Constants:
    """What is known when a bundle starts."""

    revision: Revision
    lr: tuple[int | None, ...]
    other_crs: int | None = None
    """What to suppose of the CRs that the host sets."""

    @classmethod
    def at_entry(cls, revision: Revision) -> Constants:
        return cls(revision, (None,) * len(revision.places["lr"].register.parts))

    def value(self, value: Value) -> int | None:
        """The integer or truth that a value of the bundle must have, or None."""
        if value.constant is not None:
            number: int = value.constant
            return number
        return _folded(value, self.revision, self.other_crs, *[self.lr[i] for i in _lrs_in(value)])

    def after(self, step: UseDef) -> Constants:
        if not step.lr_writes:
            return self
        lr = list(self.lr)
        for write in step.lr_writes:
            lr[write.place.start] = None if write.partial else self.value(write.value)
        return Constants(self.revision, tuple(lr))

    def joined(self, other: Constants) -> Constants:
        """What both agree on."""
        lr = tuple(a if a == b else None for a, b in zip(self.lr, other.lr, strict=True))
        return self if lr == self.lr else Constants(self.revision, lr)

    def targets(self, step: UseDef, address: int) -> tuple[int | None, ...]:
        """Where the bundle may lead: an address, `HALT`, or None for one that is not known."""
        jump = step.meaning.jump
        taken = jump is not None and self.value(jump.when)
        if jump is None or taken is False:
            return (address + 1,)
        target = self.value(jump.target)
        return (target,) if taken or target == address + 1 else (address + 1, target)


def on_every_path(revision: Revision, steps: Sequence[UseDef]) -> dict[int, Constants]:
    """What is known at each bundle that can run. A computed branch may lead to any."""
    return _propagate(revision, steps, stops=(), anywhere=range(len(steps)))


def up_to(
    revision: Revision, steps: Sequence[UseDef], stops: Container[int]
) -> dict[int, Constants]:
    """The same, on the paths from entry that end at the first of `stops` or a computed branch.

    Fewer paths meet, so more is known: a loop whose body is a stop is seen on its first pass.
    """
    return _propagate(revision, steps, stops, anywhere=())


def _propagate(
    revision: Revision, steps: Sequence[UseDef], stops: Container[int], anywhere: Sequence[int]
) -> dict[int, Constants]:
    known: dict[int, Constants] = {}
    waiting: list[int] = []  # lowest address first, so that a loop settles before what follows it
    queued: set[int] = set()
    scattered: Constants | None = None

    def arrive(address: int, arriving: Constants) -> None:
        before = known.get(address)
        known[address] = before.joined(arriving) if before else arriving
        if known[address] is not before and address not in queued and address not in stops:
            queued.add(address)
            heappush(waiting, address)

    if steps:
        arrive(0, Constants.at_entry(revision))
    while waiting:
        queued.remove(address := heappop(waiting))
        before, step = known[address], steps[address]
        after = before.after(step)
        for target in before.targets(step, address):
            if target is None:
                widened = scattered.joined(after) if scattered else after
                for landing in anywhere if widened is not scattered else ():
                    arrive(landing, widened)
                scattered = widened
            elif 0 <= target < len(steps):
                arrive(target, after)
    return known


@lru_cache(maxsize=_VALUES)
def _folded(value: Value, revision: Revision, other_crs: int | None, *lr: int | None) -> int | None:
    """Remembered by the few LRs that matter, as loops and edits ask the same again and again."""
    lrs = dict(zip(_lrs_in(value), lr, strict=True))

    def element(storage: Storage, index: int) -> int | None:
        if storage.name == "cr":
            return revision.fixed_crs.get(index, other_crs)
        return lrs[index] if storage.name == "lr" else None

    return fold(value, element)


@lru_cache(maxsize=_VALUES)
def _lrs_in(value: Value) -> tuple[int, ...]:
    """The LRs that a scalar is computed from, by way of other scalars."""
    found, waiting, seen = [], [value], {value}
    for node in waiting:
        if node.op is Op.ELEMENT and node.args[0].op is Op.STATE and node.args[0].attr.name == "lr":
            found.append(node.args[1].constant)
        for argument in node.args:
            if argument.args and not argument.lanes and argument not in seen:
                seen.add(argument)
                waiting.append(argument)
    return tuple(found)
