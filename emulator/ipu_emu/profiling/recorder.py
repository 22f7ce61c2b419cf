"""Recording of the execution counts of each run."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ipu_emu.core import driver
from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.machine import Machine
from ipu_emu.core.source_locations import program_in
from ipu_emu.core.stops import Stop
from ipu_emu.profiling.store_map import StoreMap, union
from ipu_lang.binary.program import Program
from ipu_lang.isa.semantics import Setup


@dataclass(eq=False)
class Recording:
    """All the runs of one program in one mode."""

    program: Program
    setup: Setup
    runs: NDArray[np.int64]
    """For each cell of instruction memory, and not only those of the program."""
    stored: list[range] = field(default_factory=list)
    """The bytes of XMEM that it stored to."""


@contextmanager
def recording() -> Iterator[list[Recording]]:
    """Record the runs of all threads, in the order in which their programs first end."""
    recorded: list[Recording] = []
    with driver.installed(recorder(recorded)):
        yield recorded


def recorder(recorded: list[Recording]) -> Driver:
    """Make a driver that adds each run to `recorded`."""
    lock = threading.Lock()

    def drive(machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
        stores = StoreMap(machine)
        machine.monitors.append(stores)
        before = np.array(machine.runs)
        try:
            return run_next(machine, max_cycles)
        finally:
            machine.monitors.remove(stores)
            with lock:
                record = _recording_for(machine, recorded)
                record.runs += np.asarray(machine.runs) - before
                record.stored = union([*record.stored, *stores.take()])

    return Driver(Layer.OBSERVE, drive)


def _recording_for(machine: Machine, recorded: list[Recording]) -> Recording:
    for record in recorded:
        if (record.program.words, record.setup) == (machine.words, machine.setup):
            return record
    program = program_in(machine)
    recorded.append(Recording(program, machine.setup, np.zeros(len(machine.runs), np.int64)))
    return recorded[-1]
