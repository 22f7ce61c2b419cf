"""The `--check` findings of a run that can also execute in reverse.

No checkpoint holds what the checker knows, so it must see each cycle once and in order. It is taken
off the machine for a replay, in which its findings are met again by their cycle.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ipu_debug.core.events import Event
from ipu_emu.core.driver import UNLIMITED
from ipu_emu.core.machine import Machine

if TYPE_CHECKING:
    from ipu_emu.checking import Finding


class Checks:
    """On a machine that has no checker, it does nothing."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._checker = machine, machine.checker
        self.is_on = self._checker is not None
        self._all = self._checker.findings if self._checker else []
        self._earlier = len(self._all)
        """So many findings are from earlier runs of the machine."""
        self._frontier = machine.cycles
        """The checker has seen the cycles before this one."""

    @contextmanager
    def running(self, cycles: int) -> Iterator[int]:
        """Gives how many of these cycles may run in one go."""
        machine = self._machine
        behind = self._frontier - machine.cycles if self.is_on else UNLIMITED
        machine.checker = None if behind else self._checker
        try:
            yield min(cycles, behind or cycles)
        finally:
            machine.checker = self._checker
            self._frontier = max(self._frontier, machine.cycles)

    def next_cycle(self) -> int:
        """Of the first known finding after the present."""
        later = (f.cycle for f in self._findings if f.cycle > self._machine.cycles)
        return min(later, default=UNLIMITED)

    def event(self) -> Event | None:
        """For what is known to be wrong with the next bundle."""
        found = [f for f in self._findings if f.cycle == self._machine.cycles]
        text = "\n".join(map(_explained, found))
        return Event("finding", text, finding=found[0]) if found else None

    def forget_after(self, cycle: int) -> None:
        """The run will take another course from here. If the checker is past it, it is lost."""
        if cycle < self._frontier:
            self._all[self._earlier :] = [f for f in self._findings if f.cycle < cycle]
            self.is_on = False

    @property
    def _findings(self) -> list[Finding]:
        return self._all[self._earlier :]


def _explained(finding: Finding) -> str:
    cause = [f"{finding.cause.span}: {finding.cause.message}"] if finding.cause else []
    return "\n  ".join([f"{finding.code}: {finding.message}", *cause, finding.remedy])
