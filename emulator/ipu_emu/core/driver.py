"""A hook that lets tools wrap every host API run except single steps.

A tool that wants to take part in the runs of an unchanged application, such as a debugger or a
profiler, installs a driver:

    with driver.installed(lambda machine, max_cycles: machine.run(max_cycles)):
        app.run()
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop

Driver = Callable[[Machine, int], Stop]
"""Runs a machine that is set up, and whose `cycles` is 0, for at most that many cycles.

To the application, a `fault` or `limit` stop is a fault and `interrupt` is a `KeyboardInterrupt`.
Any other stop ends the run normally. What a driver raises reaches the application unchanged.
"""

UNLIMITED = 1 << 62
"""The `max_cycles` of a run that has no limit."""

_installed: list[Driver] = []


def drive(machine: Machine, max_cycles: int, default: Driver = Machine.run) -> Stop:
    """Run with the driver that was installed last, or else with `default`."""
    return (_installed[-1] if _installed else default)(machine, max_cycles)


def current() -> Driver:
    """The driver in force, for a new one that builds on it."""
    return _installed[-1] if _installed else Machine.run


def is_installed() -> bool:
    return bool(_installed)


@contextmanager
def installed(driver: Driver) -> Iterator[None]:
    """Give `driver` the runs of all threads. It takes the place of any `debug_callback`."""
    _installed.append(driver)
    try:
        yield
    finally:
        _installed.remove(driver)


def cycle_budget(machine: Machine, max_cycles: int) -> int:
    """The cycles that a caller's limit allows, on a machine that may ignore it."""
    revision = machine.revision
    unlimited = machine.setup.disables(revision.cycle_limit) or (
        max_cycles == 0 and revision.counts_per_run
    )
    return UNLIMITED if unlimited else int(min(max_cycles, UNLIMITED))
