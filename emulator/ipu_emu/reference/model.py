"""`ReferenceModel`: a `Machine` with the reference's states, records and refusals."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from ipu_emu.commit import ArithmeticEvent, CommitRecord, FaultId, Json
from ipu_emu.core import driver, faults
from ipu_emu.core.faults import Fault
from ipu_emu.core.machine import Machine
from ipu_emu.errors import ConfigurationError, CrContentError, EmulatorError
from ipu_emu.host.formats import ElementFormat
from ipu_emu.ipu_state import IpuState
from ipu_emu.reference.accesses import Attempt, XmemAccess, next_accesses
from ipu_emu.reference.host_access import HostAccess, refusing
from ipu_emu.reference.statistics import LaneCounter, Stats
from ipu_emu.trace import TraceWriter, fault_record, header_of, traced_step
from ipu_lang.binary.program import Program, split_words
from ipu_lang.isa import LIBRARY_DEFAULT, REVISIONS, Revision
from ipu_lang.isa.semantics import HALT
from ipu_lang.isa.values import LANES, depends_only_on
from ipu_lang.source import StrPath

DEFAULT_MAX_CYCLES = 1_000_000

_NEVER_RAISED = (FaultId.F7, FaultId.F8)


class RunState(StrEnum):
    RUNNING = "running"
    HALTED = "halted"
    FAULTED = "faulted"


@dataclass(frozen=True)
class Status:
    state: RunState
    pc: int
    """The next bundle's address, or that of the one that halted or faulted."""
    fault: FaultId | None = None


@dataclass(frozen=True)
class RunResult:
    status: Status
    cycles: int
    """Those of this call."""
    quit: bool = False


class ReferenceModel(HostAccess):
    """One core, for comparison with RTL. Every refusal is a `ConfigurationError`.

    `engine` and the machine's `options`, such as `generic="gelu"`, are those of `ipu_emu.run`.
    """

    def __init__(
        self, fmt: str = ElementFormat.NX8, *, engine: str = "auto", **options: object
    ) -> None:
        self._engine, self._options = engine, options
        self._observers: dict[object, Callable[[Attempt], None]] = {}
        self._start(fmt, Program(REVISIONS[LIBRARY_DEFAULT], ()))

    # ---- Setting up

    def reset(self, fmt: str | None = None) -> None:
        """Reset all but the program and the observers. By default the format stays too."""
        assert self._machine.program
        self._start(self._machine.mode.name if fmt is None else fmt, self._machine.program)

    @refusing()
    def load_program(self, words: bytes | Iterable[int]) -> None:
        """Take a `.bin` or its words. Only the program counter and the counters are reset."""
        self._require_halted("load a program")
        machine = self._machine
        program = _program(machine.revision, words)
        _refuse_for_mode(program, machine.mode.name)
        machine.load(program)
        machine.pc = 0
        machine.reset_counters()
        self._lanes.reset()
        self._status = Status(RunState.HALTED, 0)

    @refusing()
    def _start(self, fmt: str, program: Program) -> None:
        machine = Machine(program.revision, ElementFormat(fmt).value, self._engine, **self._options)
        _refuse_for_mode(program, machine.mode.name)
        machine.load(program)
        self._state = IpuState.of(machine)
        self._lanes = LaneCounter(machine)
        machine.monitors.append(self._lanes)
        self._status = Status(RunState.HALTED, 0)
        self._fault_flags: set[FaultId] = set()
        self._disabled = set(map(FaultId.from_label, machine.setup.option("disabled_faults")))

    def _require_halted(self, action: str) -> None:
        state = self._status.state
        if state is not RunState.HALTED:
            raise ConfigurationError(f"cannot {action} while the model is {state}; reset it first")

    # ---- Running

    @property
    def status(self) -> Status:
        return self._status

    def step(self) -> CommitRecord:
        """Run one bundle. A numbered fault gives a record, and any other an `EmulatorError`."""
        self._require_runnable()
        machine = self._machine
        for attempt in list(next_accesses(machine)) if self._observers else ():
            for observer in list(self._observers.values()):
                observer(attempt)
        stop, record = traced_step(machine)
        self._settle(stop.fault)
        if record is None:
            assert stop.fault
            return fault_record(stop.fault)
        return record

    def run(
        self, max_cycles: int | None = None, *, trace: TraceWriter | StrPath | None = None
    ) -> RunResult:
        """Run to `HALT` or a fault. None means a million cycles, and 0 no limit.

        `trace` is a writer, or the path of a new trace. Its records are numbered from 0.
        """
        self._require_runnable()
        with refusing():
            limit = DEFAULT_MAX_CYCLES if max_cycles is None else operator.index(max_cycles)
        if limit < 0:
            raise ConfigurationError(f"max_cycles cannot be {limit}; 0 means no limit")
        if trace is not None and not isinstance(trace, TraceWriter):
            with TraceWriter(trace, self.trace_header()) as writer:
                return self.run(limit, trace=writer)
        machine = self._machine
        start, budget = machine.cycles, driver.cycle_budget(machine, limit)

        def emit(record: CommitRecord) -> None:
            if trace:
                trace.write(replace(record, cycle=record.cycle - start))

        if not (trace or self._observers):
            self._settle(machine.run(budget).fault)
        while self._can_run and machine.cycles - start < budget:
            emit(self.step())
        cycles = machine.cycles - start
        if self._can_run:
            fault = machine.limit_fault(limit)
            self._settle(fault)
            emit(fault_record(fault))
        elif 0 < limit < cycles + (self._status.state is RunState.FAULTED):
            self._fault_flags.add(FaultId.F9)  # it is disabled, or the run would have stopped
        return RunResult(self._status, cycles)

    def _settle(self, fault: Fault | None) -> None:
        """Bring the status and the flags up to date. Raises for a fault that has no number."""
        machine = self._machine
        self._fault_flags.update(map(FaultId.from_label, faults.flags_after(machine, fault, 0)))
        if fault and fault.number:
            self._status = Status(RunState.FAULTED, fault.pc, FaultId.from_label(fault.number))
        elif machine.halted:
            self._status = Status(RunState.HALTED, _halting_bundle(machine))
        elif machine.cycles:
            self._status = Status(RunState.RUNNING, machine.pc)
        if fault and not fault.number:
            raise _error(machine, fault)

    @property
    def _can_run(self) -> bool:
        return not (self._machine.halted or self._status.fault)

    def _require_runnable(self) -> None:
        if fault := self._status.fault:
            raise ConfigurationError(f"the model has met fault {fault.label}; reset it first")
        if self._machine.halted:
            raise ConfigurationError("the program has halted; reset the model or load a program")

    # ---- Faults and flags

    @refusing()
    def set_fault_enable(self, fault: FaultId, enabled: bool) -> None:
        disabled = (
            self._disabled - {FaultId(fault)} if enabled else {*self._disabled, FaultId(fault)}
        )
        labels = [each.label for each in disabled if each not in _NEVER_RAISED]
        try:
            self._machine.set_options(disabled_faults=labels)
        except ValueError:
            raise ValueError(f"fault {FaultId(fault).label} cannot be disabled") from None
        self._disabled = disabled

    @refusing()
    def fault_enabled(self, fault: FaultId) -> bool:
        return FaultId(fault) not in self._disabled

    def fault_flags(self) -> frozenset[FaultId]:
        """The faults met since the last reset, disabled ones included."""
        return frozenset(self._fault_flags)

    def arith_flags(self) -> frozenset[ArithmeticEvent]:
        return frozenset(map(ArithmeticEvent, self._machine.flags))

    # ---- Observing

    def stats(self) -> Stats:
        """The counters since the last reset or load."""
        return self._lanes.stats(self._machine)

    def trace_header(self) -> Json:
        return header_of(self._machine)

    def observe_xmem_reads(self, callback: Callable[[int, int], object]) -> Callable[[], None]:
        """Call `callback(address, size)` for each load. Returns a function that stops that."""

        def observer(attempt: Attempt) -> None:
            if attempt.size and attempt.access.kind == "read":
                callback(attempt.access.row * LANES * self._machine.mode.element.size, attempt.size)

        return self._observe(observer)

    def observe_xmem_accesses(self, callback: Callable[[XmemAccess], Any]) -> Callable[[], None]:
        """The same for loads and stores, and for an access that faults."""
        return self._observe(lambda attempt: callback(attempt.access))

    def _observe(self, observer: Callable[[Attempt], None]) -> Callable[[], None]:
        def stop() -> None:
            self._observers.pop(stop, None)

        self._observers[stop] = observer
        return stop


def _program(revision: Revision, code: bytes | Iterable[int]) -> Program:
    if isinstance(code, str):
        raise TypeError("a program is the bytes of a `.bin` or its words, not text or a path")
    if isinstance(code, bytes | bytearray | memoryview):
        Program.from_binary(bytes(code), revision.name)  # which refuses a partial word
        code = split_words(bytes(code), revision.word_bytes)
    words = tuple(map(operator.index, code))
    for address, word in enumerate(words):
        if not 0 <= word < 1 << revision.word_bits:
            raise ValueError(f"bundle {address} does not fit in {revision.word_bits} bits")
    return Program(revision, words)


def _refuse_for_mode(program: Program, mode: str) -> None:
    trial = Machine(program.revision, mode)
    trial.load(program)
    if fault := faults.refusal(trial):
        raise ConfigurationError(fault.message)


def _halting_bundle(machine: Machine) -> int:
    """Find the bundle that ended a run: of those that halt, only it can have run."""
    ran = (address for address, runs in enumerate(machine.runs) if runs)
    bundles = ((address, machine.bundle(address)) for address in ran)
    return next(a for a, b in bundles if b and b.jump and b.jump.target.constant == HALT)


def _error(machine: Machine, fault: Fault) -> EmulatorError:
    check = faults.failed_check(machine)
    is_in_cr = check is not None and depends_only_on(check.passes, "cr")
    error = (CrContentError if is_in_cr else EmulatorError)(fault.message)
    error.fault = fault
    return error
