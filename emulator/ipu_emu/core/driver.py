"""Drivers: middleware through which tools wrap every run except single steps.

A driver calls `run_next` to pass the run on, and its layer decides its place in the chain:

    def drive(machine, max_cycles, run_next):
        stop = run_next(machine, max_cycles)
        print(machine.cycles)
        return stop

    counter = Driver(Layer.OBSERVE, drive)
    run_case(job, drivers=[counter])

An unchanged application takes no such argument, so wrap it in `with installed(counter):`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum, auto

from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_lang.records import record

UNLIMITED = 1 << 62
"""The `max_cycles` of a run that has no limit."""

Runner = Callable[[Machine, int], Stop]
"""Runs a machine that is set up, and whose `cycles` is 0, for at most that many cycles.

To the application, a `fault` or `limit` stop is a fault and `interrupt` is a `KeyboardInterrupt`.
Any other stop ends the run normally. An exception reaches the application unchanged.
"""


class Layer(IntEnum):
    """A driver's place in the chain, outermost first. Within a layer, the last is outermost."""

    SET_UP = auto()
    """Changes the machine before the run."""
    OUTCOME = auto()
    """Collects the outcome of a case."""
    VALIDATE = auto()
    """May refuse to start the run."""
    OBSERVE = auto()
    """Changes no result, and may be called from several threads at once."""
    PROGRESS = auto()
    """Uses the terminal and the signal handlers while the run lasts."""
    EXECUTE = auto()
    """Runs the machine itself, in place of `run_next` and so of any `debug_callback`."""


@record(eq=False)
class Driver:
    layer: Layer
    drive: Callable[[Machine, int, Runner], Stop]
    """Takes the machine, `max_cycles` and the rest of the chain."""

    def around(self, run_next: Runner) -> Runner:
        return lambda machine, max_cycles: self.drive(machine, max_cycles, run_next)


_installed: list[Driver] = []
_of_harness: list[Driver] = []


def chain(drivers: Iterable[Driver], innermost: Runner = Machine.run) -> Runner:
    """Compose these drivers and the installed ones, in the order of their layers."""
    runner = innermost
    for driver in sorted([*_installed, *drivers], key=lambda driver: -driver.layer):
        runner = driver.around(runner)
    return runner


def drive(machine: Machine, max_cycles: int, default: Runner = Machine.run) -> Stop:
    """Make a run of the host API or of a tile. A harness's `debug_callback` is ignored."""
    runner = chain(_of_harness) if _of_harness else chain((), default)
    return runner(machine, max_cycles)


def active_layers() -> set[Layer]:
    """Return the layers of the drivers that `drive` would use."""
    return {driver.layer for driver in (*_installed, *_of_harness)}


def installed(*drivers: Driver) -> AbstractContextManager[None]:
    """Apply drivers to every run in the block, on any thread."""
    return _added(drivers, _installed)


def installed_for_harness(*drivers: Driver) -> AbstractContextManager[None]:
    """Apply a case's drivers to the runs of its harness, but not to other cases."""
    return _added(drivers, _of_harness)


@contextmanager
def _added(drivers: Sequence[Driver], registry: list[Driver]) -> Iterator[None]:
    registry.extend(drivers)
    try:
        yield
    finally:
        for driver in drivers:
            registry.remove(driver)


def cycle_budget(machine: Machine, max_cycles: int) -> int:
    """The cycles that a caller's limit allows, on a machine that may ignore it."""
    revision = machine.revision
    unlimited = machine.setup.disables(revision.cycle_limit) or (
        max_cycles == 0 and revision.zero_is_unlimited
    )
    return UNLIMITED if unlimited else int(min(max_cycles, UNLIMITED))
