"""Recording of the rows that each run of a library kernel accesses."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ipu_emu.cases import Job
from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.machine import Machine
from ipu_emu.core.monitors import Added
from ipu_emu.core.row_accesses import row_accesses
from ipu_emu.core.stops import Stop
from ipu_emu.engines.lowering import Store
from ipu_emu.engines.numpy.ops import Array
from ipu_emu.profiling.tables.walks import Walks
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.semantics import Setup, semantics
from ipu_lang.isa.values import INT, const, element
from ipu_lang.project.tensor_tables import TensorTable

if TYPE_CHECKING:
    from ipu_lang.templates import Origin

LOG_ENTRIES = 1 << 16
_LOGGED = Storage("hook:accesses:logged", INT, 1)
_LOG = Storage("hook:accesses:log", INT, 2 * LOG_ENTRIES)
"""For each access: its site and its row."""

_CRS = _SLOTS = 16
"""A *site* is the number `(address * _SLOTS + slot) * _CRS + base CR`."""


@dataclass
class RunAccesses:
    """What one run did in each of its case's tables."""

    job: Job
    walks: dict[TensorTable, Walks]
    strays: dict[int, int] = field(default_factory=dict)
    """For each CR that is no tensor's, the site of its first access."""
    finished: bool = False

    def add(self, sites: Array, rows: Array) -> None:
        crs = sites % _CRS
        is_stray = ~np.isin(crs, [table.cr for table in self.walks])
        for table, walks in self.walks.items():
            inside, chosen = rows - table.first, crs == table.cr
            if table.also_via:
                chosen |= is_stray & (inside >= 0) & (inside < table.rows + table.overhead_rows)
                is_stray &= ~chosen
            walks.add(inside[chosen], sites[chosen])
        found, firsts = np.unique(crs[is_stray], return_index=True)
        for cr, site in zip(found.tolist(), sites[is_stray][firsts].tolist(), strict=True):
            self.strays.setdefault(cr, site)

    def origin(self, site: int) -> Origin | None:
        program, (address, slot) = self.job.program, divmod(site // _CRS, _SLOTS)
        listing = program.listing
        return listing.origin_of(address, program.revision.slots[slot]) if listing else None


class AccessRecorder:
    """Give `start` each run's job, and use `driver` for the run."""

    def __init__(self) -> None:
        self.runs: list[RunAccesses] = []
        self.driver = Driver(Layer.OBSERVE, self._drive)

    def start(self, job: Job) -> None:
        self.runs.append(RunAccesses(job, {t: Walks.of(t) for t in job.case.tensor_tables}))

    def _drive(self, machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
        if not (self.runs and self.runs[-1].walks):
            return run_next(machine, max_cycles)
        log = AccessLog(machine, self.runs[-1])
        machine.monitors.append(log)
        try:
            return run_next(machine, max_cycles)
        finally:
            machine.monitors.remove(log)
            log.review()
            self.runs[-1].finished = machine.halted


class AccessLog:
    """A monitor that logs each access. A bundle that finds the log full waits until it is read."""

    def __init__(self, machine: Machine, run: RunAccesses) -> None:
        self._state, self._run = machine.state, run

    @staticmethod
    @lru_cache(maxsize=4096)
    def instrument(setup: Setup, word: int, address: int) -> Added:
        accesses, logged = row_accesses(semantics(setup, word)), element(contents(_LOGGED), 0)
        if not accesses:
            return Added()
        stores = [Store(_LOGGED, const(0), logged + len(accesses))]
        for index, access in enumerate(accesses):
            slot = setup.revision.slots.index(access.operation.slot)
            site = (address * _SLOTS + slot) * _CRS + access.base.place.start
            entry = (logged + index) * 2
            stores += Store(_LOG, entry, const(site)), Store(_LOG, entry + 1, access.row)
        return Added((logged <= LOG_ENTRIES - len(accesses),), tuple(stores))

    def review(self) -> None:
        logged = self._state.array(_LOGGED)
        self._run.add(*self._state.array(_LOG).reshape(-1, 2)[: logged[0]].T)
        logged[0] = 0
