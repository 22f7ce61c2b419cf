"""The run-time checker of one machine."""

from __future__ import annotations

import weakref
from collections.abc import Callable

import numpy as np

from ipu_emu.checking.instrument import (
    INPUT,
    OVERWRITTEN_INPUT,
    STORED,
    STORED_RANGE,
    UNDEFINED_LANE,
    UNREAD,
    Probe,
    instrument,
    layout,
)
from ipu_emu.checking.ranges import ranges_text
from ipu_emu.checking.shadow import UndefinedOrigin
from ipu_emu.core.findings import Finding
from ipu_emu.core.machine import Machine, RunChecker
from ipu_emu.core.source_locations import origin_of
from ipu_emu.engines.numpy.ops import Array
from ipu_lang.diagnostics import Diagnostic, Related
from ipu_lang.isa.registers import Register, Storage
from ipu_lang.isa.values import LANES

Ignores = Callable[[Diagnostic], bool]

_SHOWN_RUNS = 4


def check_next_run(machine: Machine, ignores: Ignores = lambda _: False) -> RunChecker:
    """Call this once the host has set a machine up, and again before each later run."""
    machine.checker = machine.checker or Checker(machine, ignores)
    machine.checker.begin_run()
    return machine.checker


class Checker:
    """The state of a machine's checks. Each bundle gets each kind of finding once."""

    instrument = staticmethod(instrument)

    def __init__(self, machine: Machine, ignores: Ignores) -> None:
        self.findings: list[Finding] = []
        # Or the two would keep each other, and XMEM, until garbage is collected.
        self._machine: Machine = weakref.proxy(machine)
        self._ignores, self._words = ignores, machine.words
        self._memories: set[Storage] = set()

    def begin_run(self) -> None:
        """Catch up with the host, which may have written anything and read any result."""
        machine, where = self._machine, layout(self._machine.setup)
        state, size = machine.state, where.xmem.kind.size
        if where.uses not in self._memories:
            self._memories.add(where.uses)
            for register, storage in where.tags.items():
                state.array(storage)[:] = self._at_reset(register)
        uses, stored = state.array(where.uses), state.array(STORED_RANGE)
        results = uses[stored[0] : stored[1] + 1]
        results[results >= UNREAD] = STORED
        stored[:] = len(uses), 0
        while machine.loaded:
            start, stop, scratch = machine.loaded.pop()
            uses[start // size : -(-stop // size)] = STORED if scratch else INPUT
        if machine.words != self._words:
            self._words = machine.words
            state.array(where.reported).fill(0)

    def review(self) -> bool:
        """Whether the next bundle, which does not fault, gives a new finding."""
        machine, known = self._machine, len(self.findings)
        reported = machine.state.array(layout(machine.setup).reported)
        for probe in instrument(machine.setup, machine.words[machine.pc], machine.pc).probes:
            fine, evidence, start = machine.evaluate(probe.fine, probe.evidence, probe.write.start)
            if not reported[probe.flag] and not fine.all():
                reported[probe.flag] = 1
                finding = self._finding(probe, np.flatnonzero(~fine), evidence, start)
                if not self._ignores(finding.diagnostic):
                    self.findings.append(finding)
        return len(self.findings) > known

    def _at_reset(self, register: Register) -> Array:
        """A register's tags. A row of it that is not all zeros must have been set by the host."""
        machine = self._machine
        count = register.storage(machine.mode).count
        if not register.starts_undefined:
            return np.zeros(count, np.int64)
        index = machine.revision.registers.index(register)
        raw = np.frombuffer(machine.state.buffer(register.storage(machine.mode)), np.uint8)
        is_set = raw.reshape(count // LANES, -1).any(axis=1).repeat(LANES)
        return np.where(is_set, 0, [UndefinedOrigin(i, register=index).tag for i in range(count)])

    # ---- Wording

    def _finding(self, probe: Probe, wrong: Array, evidence: Array, start: int) -> Finding:
        machine, size = self._machine, probe.write.storage.kind.size
        first, cause = int(evidence[wrong[0]]), None
        covered = f"{(start + wrong[0]) * size:#x}"
        if probe.code == UNDEFINED_LANE:
            lanes = np.unique(wrong * size // self._lane_size(probe))
            source, cause = self._source(UndefinedOrigin.of(first))
            listed = ranges_text(lanes.tolist(), _SHOWN_RUNS)
            subject = f"lanes {listed} are" if len(lanes) > 1 else f"lane {lanes[0]} is"
            problem = (
                f"{subject} undefined in the store to {start * size:#x}: "
                f"lane {lanes[0]} depends on {source}"
            )
            remedy = "load or clear it first, or mask the lanes off"
        elif probe.code == OVERWRITTEN_INPUT:
            problem = (
                f"the store of {probe.write.count * size} bytes to {start * size:#x} overwrites "
                f"{len(wrong) * size} bytes that the host loaded, from {covered} on"
            )
            remedy = f"if that is intended, add `# ipu: ignore[{probe.code}]`"
        else:
            problem = (
                f"the store of {probe.write.count * size} bytes to {start * size:#x} overwrites "
                f"the result at {covered}, which nothing has read"
            )
            remedy = "check that its address advances by enough between stores"
            cause = self._access(first - UNREAD, "writes", "that result was stored here")
        origin = origin_of(machine, machine.pc, probe.write.slot)
        return Finding(probe.code, machine.pc, machine.cycles, problem, remedy, origin, cause)

    def _lane_size(self, probe: Probe) -> int:
        """The bytes in a lane of a store: those of the register that it takes them from."""
        machine, slot = self._machine, probe.write.slot
        bundle, stored = machine.bundle(), probe.write.count * probe.write.storage.kind.size
        assert bundle
        read = (r.place.register.storage(machine.mode) for r in bundle.reads if r.slot is slot)
        return next((s.kind.size for s in read if s.size == stored), stored // LANES)

    def _source(self, source: UndefinedOrigin) -> tuple[str, Related | None]:
        machine = self._machine
        if source.load is not None:
            size = machine.mode.element.size
            where = f"XMEM at {source.element * size:#x} (row {source.element // LANES})"
            loaded = self._access(source.load, "reads", "it was loaded here")
            return f"{where}, which nothing had written when bundle {source.load} loaded it", loaded
        places = machine.revision.registers[source.register or 0].places
        place = [p for p in places if p.start <= source.element][-1]
        return f"{place.name}[{source.element - place.start}], which nothing has written", None

    def _access(self, address: int, accesses: str, message: str) -> Related | None:
        """The instruction that `reads` or `writes` XMEM in a bundle."""
        of_bundle = getattr(self._machine.bundle(address), accesses, ())
        slot = next((access.slot for access in of_bundle if access.place.name == "xmem"), None)
        origin = origin_of(self._machine, address, slot)
        return Related(origin.span, message) if origin else None
