"""The LR values that follow from the program alone, and the paths that they leave open.

The host may preset any LR or CR, so at entry only the fixed CRs are known.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from ipu_lang.flow.steps import Step
from ipu_lang.isa import Revision
from ipu_lang.isa.state import Storage
from ipu_lang.isa.values import Value, fold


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
        return fold(value, self._element)

    def after(self, step: Step) -> Constants:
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

    def targets(self, step: Step, address: int) -> tuple[int | None, ...]:
        """Where the bundle may lead: an address, `HALT`, or None for one that is not known."""
        jump = step.meaning.jump
        taken = jump is not None and self.value(jump.when)
        if jump is None or taken is False:
            return (address + 1,)
        target = self.value(jump.target)
        return (target,) if taken or target == address + 1 else (address + 1, target)

    def _element(self, storage: Storage, index: int) -> int | None:
        if storage.name == "lr":
            return self.lr[index]
        return self.revision.fixed_crs.get(index, self.other_crs) if storage.name == "cr" else None


def on_every_path(revision: Revision, steps: Sequence[Step]) -> dict[int, Constants]:
    """What is known at each bundle that can run. A computed branch may lead to any."""
    return _propagate(revision, steps, stops=(), anywhere=range(len(steps)))


def up_to(revision: Revision, steps: Sequence[Step], stops: Container[int]) -> dict[int, Constants]:
    """The same, on the paths from entry that end at the first of `stops` or a computed branch.

    Fewer paths meet, so more is known: a loop whose body is a stop is seen on its first pass.
    """
    return _propagate(revision, steps, stops, anywhere=())


def _propagate(
    revision: Revision, steps: Sequence[Step], stops: Container[int], anywhere: Sequence[int]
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
