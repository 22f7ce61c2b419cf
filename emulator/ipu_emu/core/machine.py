"""`Machine`: one IPU core, with its state, its program and resumable runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from ipu_emu.core import faults
from ipu_emu.core.faults import Fault
from ipu_emu.core.findings import Finding
from ipu_emu.core.float_mode import gradual_underflow
from ipu_emu.core.machine_state import MachineState
from ipu_emu.core.monitors import Combined, Monitor
from ipu_emu.core.stops import NO_STOPS, Stop, Stops, Watch, arm, written_by
from ipu_emu.core.used_pages import pages_of, used_pages
from ipu_emu.engines.compilation_unit import CompilationUnit
from ipu_emu.engines.lowering import Hooks, page_table
from ipu_emu.engines.tiering import ENGINES, TieredEngine
from ipu_lang.isa import Revision
from ipu_lang.isa.semantics import HALT, Setup
from ipu_lang.records import record

_PROGRAMS_KEPT = 64


@record
class Snapshot:
    """All of a machine but its memories, its program and its settings."""

    pc: int
    halted: bool
    cycles: int
    registers: Mapping[str, bytes]
    runs: bytes
    has_tables: bool = False


class RunChecker(Monitor, Protocol):
    """The run-time checker that a machine consults. `ipu_emu.checking` implements it."""

    findings: list[Finding]

    def begin_run(self) -> None:
        """Take account of what the host has read and written since the last run."""

    def review(self) -> bool:
        """Check the next bundle, and tell whether it gives a new finding."""

    def settle(self) -> None:
        """Make `findings` final, after the last run."""


class Machine(MachineState):
    """Separate machines may run on separate threads. Only `interrupt` is for another thread."""

    def __init__(
        self, revision: Revision, mode: str | None = None, engine: str = "auto", **options: object
    ) -> None:
        if engine not in ENGINES:
            raise ValueError(f"unknown engine {engine!r}; choose {', '.join(ENGINES)}")
        super().__init__(revision, mode, **options)
        self.engine = engine
        self.records_pages = False
        """Whether to record the pages for `take_written_pages`."""
        self.checker: RunChecker | None = None
        self.monitors: list[Monitor] = []
        self._interrupted = False
        self._tiers: dict[tuple[CompilationUnit, str], TieredEngine] = {}
        self._armed: tuple[Stops, CompilationUnit] | None = None

    # ---- Snapshots and pickling

    def snapshot(self) -> Snapshot:
        registers = {name: bytes(buffer) for name, buffer in self.state.registers().items()}
        runs, has_tables = self.runs.tobytes(), self._setup.has_tables
        return Snapshot(self._pc, self._halted, self.cycles, registers, runs, has_tables)

    def restore(self, snapshot: Snapshot) -> None:
        self._pc, self._halted, self.cycles = snapshot.pc, snapshot.halted, snapshot.cycles
        self.runs.cast("B")[:] = snapshot.runs
        self._restore_registers(snapshot.registers)
        self._setup = replace(self._setup, has_tables=snapshot.has_tables)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle has no engines, and of each memory only the pages in use."""
        memories = {}
        for name in (register.name for register in self.revision.registers if register.memory):
            used = used_pages(self.view(name))
            memories[name] = used, pages_of(self.view(name))[used]
        names = ("program", "words", "loaded", "garbage", "_earlier_counts")
        kept = {name: vars(self)[name] for name in names}
        contents = kept, self._setup.options, self.snapshot(), memories
        return Machine, (self.revision, None, self.engine), (self._setup.mode.name, *contents)

    def __setstate__(self, contents: tuple[Any, ...]) -> None:
        mode, kept, options, snapshot, memories = contents
        vars(self).update(kept)
        self._setup = Setup(self.revision, self.revision.modes.get(mode, self.mode), options)
        for name, (used, pages) in memories.items():
            pages_of(self.view(name))[used] = pages
        for name, data in snapshot.registers.items():
            self.state.buffers.setdefault(name, bytearray(data))
        self.restore(snapshot)

    # ---- Faults

    def fault(self) -> Fault | None:
        """The fault that the next cycle would meet."""
        return faults.next_fault(self)

    def fault_of(self, stop: Stop, max_cycles: int) -> Fault | None:
        """Return the fault that a run ended with. Reaching the cycle limit counts as one."""
        return self.limit_fault(max_cycles) if stop.reason == "limit" else stop.fault

    def limit_fault(self, max_cycles: int) -> Fault:
        """Build the fault of a run that has reached its cycle limit."""
        problem = f"Exceeded {max_cycles} cycles without halting"
        return faults.fault_at(self, self._pc, self.revision.cycle_limit, problem)

    # ---- Running

    @gradual_underflow()
    def run(self, max_cycles: int, stops: Stops = NO_STOPS, *, resume: bool = False) -> Stop:
        """Run at most `max_cycles` more cycles. Nothing is raised, and a fault changes nothing.

        With `resume`, the first bundle runs even if it is one to stop before.
        """
        if fault := faults.refusal(self):
            return Stop("fault", fault)
        started, end = self.cycles, self.cycles + max_cycles
        tiers = self._engines(stops)
        stop = None
        while stop is None:
            if self.halted:
                stop = Stop("halted")
            elif self.cycles >= end:
                stop = Stop("limit")
            elif self._interrupted:
                self._interrupted, stop = False, Stop("interrupt")
            elif (ran := tiers.run(self._pc, end - self.cycles)) and not self._advance(*ran):
                stop = self._careful_cycle(stops, end, resuming=resume and self.cycles == started)
        if self.cycles != started:
            self._settle_nans()
        return stop

    def step(self) -> Stop:
        return self.run(1)

    def interrupt(self) -> None:
        """Make the present or the next `run` return soon. Safe in a signal handler or a thread."""
        self._interrupted = True

    def _advance(self, pc: int, cycles: int) -> bool:
        if cycles:
            self._halted = pc == HALT
            self._pc = self.revision.capacity if self._halted else pc
            self.cycles += cycles
        return cycles > 0

    def _careful_cycle(self, stops: Stops, end: int, resuming: bool) -> Stop | None:
        """Deal with the bundle at which an engine gave up: stop for it, or run it."""
        pc, bundle = self._pc, self.bundle()
        if not resuming and stops.before(self):
            return Stop("address")
        if bundle and stops.breaks and not resuming and self.evaluate(bundle.pause)[0]:
            return Stop("break")
        if fault := self.fault():
            return Stop("fault", fault)
        if bundle is None:
            last = min(
                self.revision.capacity,
                pc + end - self.cycles,
                *(a for a in stops.addresses if a > pc),
            )
            np.asarray(self.runs)[pc:last] += 1
            self._advance(last, last - pc)
            return None
        if self.checker and self.checker.review() and stops.findings:
            return Stop("finding")
        for monitor in self.monitors:
            monitor.review()
        written = written_by(self, bundle, stops.watches)
        self._advance(*self._engines(NO_STOPS).interpreter.run(pc, 1))
        return Stop("watch", watches=written, writer=pc) if written else None

    def _settle_nans(self) -> None:
        """Give every NaN among the lanes the same bits, whichever engine made it."""
        mode = self.mode
        if mode.lane.is_float:
            for register in self.revision.registers:
                if register.holds == "lane":
                    lanes = self.state.array(register.storage(mode))
                    np.putmask(lanes, np.isnan(lanes), np.nan)

    # ---- Hooks

    def watch(self, name: str, start: int = 0, size: int | None = None) -> Watch:
        """A watch on a register or a memory, or on `size` of its bytes from `start`."""
        covered = self.place(name).byte_range(self.mode)
        return Watch(
            self.storage(name).name, covered[start : None if size is None else start + size]
        )

    def take_written_pages(self) -> dict[str, list[int]]:
        """For each memory, the pages that bundles wrote since the last call. See `PAGE_SIZE`."""
        pages = {}
        for register in self.revision.registers:
            if register.memory:
                table = self.state.array(page_table(register.storage(self.mode)))
                pages[register.name] = written = np.flatnonzero(table.view(bool)).tolist()
                table[written] = 0
        return pages

    def _engines(self, stops: Stops) -> TieredEngine:
        tools = [*self.monitors, self.checker] if self.checker else self.monitors
        instrument = Combined(tuple(tool.instrument for tool in tools)) if tools else None
        hooks = Hooks(bool(stops), self.records_pages, stops.conditions, instrument)
        code = CompilationUnit(self.setup, self.words, hooks)
        if stops and self._armed != (stops, code):
            arm(self, stops)
            self._armed = stops, code
        tiers = self._tiers.get((code, self.engine))
        if tiers is None:
            if len(self._tiers) >= _PROGRAMS_KEPT:
                self._tiers.clear()
            tiers = self._tiers[code, self.engine] = TieredEngine(code, self.state, self.engine)
        return tiers
