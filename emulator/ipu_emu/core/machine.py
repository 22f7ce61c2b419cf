"""`Machine`: one IPU core, with its state, its program and resumable runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ipu_emu.core import counters, faults
from ipu_emu.core.data_checks import refuse_objects
from ipu_emu.core.faults import Fault
from ipu_emu.core.float_mode import gradual_underflow
from ipu_emu.core.stops import NO_STOPS, Stop, Stops, Watch, arm, written_by
from ipu_emu.core.used_pages import pages_of, used_pages
from ipu_emu.engines.compilation_unit import CompilationUnit
from ipu_emu.engines.lowering import Hooks, page_table
from ipu_emu.engines.numpy.interpreter import evaluate
from ipu_emu.engines.state import State
from ipu_emu.engines.tiering import ENGINES, TieredEngine
from ipu_lang.binary.program import Program
from ipu_lang.isa import Revision
from ipu_lang.isa.registers import Mode, Place, Storage
from ipu_lang.isa.semantics import HALT, Semantics, Setup, semantics
from ipu_lang.isa.values import Value

if TYPE_CHECKING:
    from ipu_emu.checking import Checker

_WORD = 0xFFFF_FFFF
_PROGRAMS_KEPT = 64


@dataclass(frozen=True)
class Snapshot:
    """All of a machine but its memories, its program and its settings."""

    pc: int
    halted: bool
    cycles: int
    registers: Mapping[str, bytes]
    runs: bytes


class Machine:
    """Separate machines may run on separate threads. Only `interrupt` is for another thread."""

    def __init__(
        self, revision: Revision, mode: str | None = None, engine: str = "auto", **options: object
    ) -> None:
        if engine not in ENGINES:
            raise ValueError(f"unknown engine {engine!r}; choose {', '.join(ENGINES)}")
        self.revision, self.engine = revision, engine
        self.state = State(revision)
        self.program: Program | None = None
        """The one loaded last."""
        self.words: tuple[int, ...] = ()
        self.cycles = 0
        """Completed so far. The host may set it."""
        self.records_pages = False
        """Whether `take_written_pages` has anything to tell."""
        self.checker: Checker | None = None
        self.loaded: set[tuple[int, int, bool]] = set()
        """The start, end and `scratch` of each `write`, until a checker takes note."""
        self._pc, self._halted, self._interrupted = 0, False, False
        self._setup = Setup(revision, revision.default_mode)
        self._earlier_counts: Counter[str] = Counter()
        self._tiers: dict[tuple[CompilationUnit, str], TieredEngine] = {}
        self._armed: tuple[Stops, CompilationUnit] | None = None
        self.lr = self.state.lr
        self.cr = self.state.cr.toreadonly()
        self.xmem = memoryview(self.state.buffer(self.storage("xmem")))
        if mode is not None:
            self.set_mode(mode)
        self.set_options(**options)

    # ---- Settings

    @property
    def setup(self) -> Setup:
        revision = self.revision
        if revision.mode_cr is not None:
            modes, index = list(revision.modes.values()), self.cr[revision.mode_cr]
            mode = modes[index] if index < len(modes) else revision.no_mode
            if mode and mode is not self._setup.mode:
                self._setup = replace(self._setup, mode=mode)
        return self._setup

    @property
    def mode(self) -> Mode:
        return self.setup.mode

    def set_mode(self, name: str) -> None:
        self._setup = replace(self._setup, mode=self.revision.mode_named(name))
        if self.revision.mode_cr is not None:
            self.set_cr(self.revision.mode_cr, list(self.revision.modes).index(name))

    def set_options(self, **options: object) -> None:
        known, chosen = self.revision.options, dict(self._setup.options)
        for name, value in options.items():
            if name not in known:
                names = ", ".join(known) or "none"
                raise ValueError(
                    f"revision {self.revision.name} has no option {name!r}; it has {names}"
                )
            chosen[name] = known[name].check(value)
        changed = sorted((name, v) for name, v in chosen.items() if v != known[name].default)
        self._setup = replace(self._setup, options=tuple(changed))

    def load(self, program: Program, *, overlay: bool = False) -> None:
        """Put a program at address 0. With `overlay`, cells past its end keep their bundles."""
        if program.revision is not self.revision:
            raise ValueError(f"a {self.revision.name} machine cannot run a {program.isa} program")
        words = program.words
        if overlay and self.revision.idles:
            words += self.words[len(words) :]
        if words != self.words:
            self._earlier_counts = self.counters if self.words else self._earlier_counts
            np.asarray(self.state.runs).fill(0)
        self.program, self.words = program, words

    # ---- State

    @property
    def pc(self) -> int:
        return self._pc

    @pc.setter
    def pc(self, address: int) -> None:
        self._pc, self._halted = int(address), False

    @property
    def halted(self) -> bool:
        return self._halted or (self.revision.idles and self._pc >= self.revision.capacity)

    def place(self, name: str) -> Place:
        if name not in self.revision.places:
            raise KeyError(f"revision {self.revision.name} has no register {name!r}")
        return self.revision.places[name]

    def storage(self, name: str) -> Storage:
        """Where the register that holds `name` is kept in the present mode."""
        return self.place(name).register.storage(self.mode)

    def view(self, name: str) -> memoryview:
        """The live bytes of a register, a part of one such as `r1` or `lr3`, or a memory."""
        covered = self.place(name).byte_range(self.mode)
        return memoryview(self.state.buffer(self.storage(name)))[covered.start : covered.stop]

    def set_lr(self, index: int, value: int) -> None:
        self.lr[_register_number("lr", index)] = int(value) & _WORD

    def set_cr(self, index: int, value: int) -> None:
        """A write to a fixed CR is dropped or is a `ValueError`, as the revision has it."""
        fixed = self.revision.fixed_crs
        if _register_number("cr", index) not in fixed:
            self.state.cr[index] = int(value) & _WORD
        elif self.revision.fixed_crs_refuse:
            raise ValueError(f"cr{index} is fixed at {fixed[index]} in {self.revision.name}")

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.xmem[self._span(address, size)])

    def write(self, address: int, data: Any, *, scratch: bool = False) -> None:
        """Copy bytes or an array to XMEM. Raises `ValueError`, with nothing written."""
        refuse_objects(data)
        raw: Any = data.tobytes() if isinstance(data, memoryview) else data
        if isinstance(data, np.ndarray) and data.size:  # without a copy, as it may fill XMEM
            raw = np.ascontiguousarray(data).reshape(-1).view(np.uint8).data
        span = self._span(address, len(raw))
        self.xmem[span] = raw if isinstance(raw, bytearray | memoryview) else bytes(raw)
        self.loaded.add((address, address + len(raw), scratch))

    def _span(self, address: int, size: int) -> slice:
        if address < 0 or size < 0 or address + size > len(self.xmem):
            raise ValueError(
                f"{size} bytes at address {address:#x} are out of bounds: "
                f"XMEM ends at {len(self.xmem):#x}"
            )
        return slice(address, address + size)

    @property
    def flags(self) -> set[str]:
        """The sticky flags that are set."""
        names = self.revision.flags
        return {name for bit, name in enumerate(names) if self.view("flags")[0] >> bit & 1}

    @property
    def runs(self) -> memoryview:
        """How often the bundle at each address has run since its program was loaded."""
        return self.state.runs

    @property
    def counters(self) -> Counter[str]:
        """The revision's counters, and `idle_cycles`, since `reset_counters`."""
        totals = counters.count(self.revision, self.words, self.runs)
        totals.update(self._earlier_counts)
        return totals

    def reset_counters(self) -> None:
        self.cycles, self._earlier_counts = 0, Counter()
        np.asarray(self.state.runs).fill(0)

    def reset_registers(self) -> None:
        """Back to reset, but for the memories, the program and the settings."""
        mode_cr = self.revision.mode_cr
        kept = {} if mode_cr is None else {mode_cr: self.cr[mode_cr]}
        self._restore_registers({})
        self.pc = 0
        for index, value in kept.items():
            self.set_cr(index, value)

    def snapshot(self) -> Snapshot:
        registers = {name: bytes(buffer) for name, buffer in self.state.registers().items()}
        return Snapshot(self._pc, self._halted, self.cycles, registers, self.runs.tobytes())

    def restore(self, snapshot: Snapshot) -> None:
        self._pc, self._halted, self.cycles = snapshot.pc, snapshot.halted, snapshot.cycles
        self.runs.cast("B")[:] = snapshot.runs
        self._restore_registers(snapshot.registers)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle has no engines, and of each memory only the pages in use."""
        memories = {}
        for name in (register.name for register in self.revision.registers if register.memory):
            used = used_pages(self.view(name))
            memories[name] = used, pages_of(self.view(name))[used]
        kept = {n: vars(self)[n] for n in ("program", "words", "loaded", "_earlier_counts")}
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

    def _restore_registers(self, saved: Mapping[str, bytes]) -> None:
        for name, buffer in self.state.registers().items():
            buffer[:] = saved.get(name) or self.state.at_reset(name, len(buffer))

    # ---- Looking ahead

    def bundle(self, address: int | None = None) -> Semantics | None:
        """What the bundle at an address, by default `pc`, does. None where there is none."""
        address = self._pc if address is None else address
        return (
            semantics(self.setup, self.words[address]) if 0 <= address < len(self.words) else None
        )

    def evaluate(self, *values: Value) -> list[Any]:
        """Values of a `bundle`, as they would be if it ran now. Its checks must pass."""
        return evaluate(self.state, values)

    def fault(self) -> Fault | None:
        """The fault that the next cycle would meet."""
        return faults.next_fault(self)

    def limit_fault(self, max_cycles: int) -> Fault:
        """The fault for a caller that treats a `limit` stop as one."""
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
        instrument = self.checker.instrument if self.checker else None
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


def _register_number(bank: str, index: int) -> int:
    if not 0 <= index < 16:
        raise ValueError(f"there is no {bank}{index}: they go from {bank}0 to {bank}15")
    return index
