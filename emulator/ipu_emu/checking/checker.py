"""The run-time checker of one machine."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from ipu_emu.checking import messages
from ipu_emu.checking.instrument import (
    DONE,
    INPUT,
    ONCE,
    OVERWRITTEN_INPUT,
    STORED,
    STORED_RANGE,
    UNDEFINED_LANE,
    UNREAD,
    Instrumented,
    instrument,
    instrument_for_outputs,
    layout,
)
from ipu_emu.checking.messages import LoadedProgram, StoreEvent
from ipu_emu.checking.outputs import Outputs
from ipu_emu.checking.shadow import PROGRAMS_NAMED, UndefinedOrigin
from ipu_emu.core.findings import Finding
from ipu_emu.core.machine import Machine, RunChecker
from ipu_emu.core.source_locations import program_in
from ipu_emu.engines.numpy.ops import Array
from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa.registers import Register, Storage
from ipu_lang.isa.semantics import Setup
from ipu_lang.isa.values import LANES

Ignores = Callable[[Diagnostic], bool]

_EVENTS_KEPT = 256
"""For each store of undefined outputs. They give a finding its cycle, but each stops the engine."""


def check_next_run(
    machine: Machine, ignores: Ignores = lambda _: False, outputs: Iterable[Array] = ()
) -> RunChecker:
    """Call this once the host has set a machine up, and again before each later run.

    `outputs` has the indices of the XMEM elements to be judged, and is read on the first call.
    With none, every store counts as an output. With some, call `settle` after the last run.
    """
    machine.checker = machine.checker or Checker(machine, ignores, outputs)
    machine.checker.begin_run()
    return machine.checker


class Checker:
    """The state of a machine's checks. Each bundle gets each kind of finding once."""

    def __init__(self, machine: Machine, ignores: Ignores, outputs: Iterable[Array] = ()) -> None:
        self.findings: list[Finding] = []
        # Or the two would keep each other, and XMEM, until garbage is collected.
        self._machine: Machine = weakref.proxy(machine)
        self._ignores = ignores
        self._memories: set[Storage] = set()
        self._garbage: Mapping[str, bytes] = machine.garbage
        self._programs: list[LoadedProgram] = []
        self._current: LoadedProgram | None = None
        self._outputs = Outputs.marked(machine.state, machine.setup, outputs)

    @property
    def instrument(self) -> Callable[[Setup, int, int], Instrumented]:
        return instrument_for_outputs if self._outputs else instrument

    def begin_run(self) -> None:
        """Catch up with the host, which may have written anything and read any result."""
        machine, where = self._machine, layout(self._machine.setup)
        state, size = machine.state, where.xmem.kind.size
        if where.uses not in self._memories or self._garbage is not machine.garbage:
            self._garbage = machine.garbage
            self._memories.add(where.uses)
            for register, storage in where.tags.items():
                state.array(storage)[:] = self._at_reset(register)
        uses, stored = state.array(where.uses), state.array(STORED_RANGE)
        results = uses[stored[0] : stored[1] + 1]
        results[results >= UNREAD] = STORED
        stored[:] = len(uses), 0
        while machine.loaded:
            start, stop, scratch = machine.loaded.pop()
            elements = slice(start // size, -(-stop // size))
            uses[elements] = STORED if scratch else INPUT
            if self._outputs and self._programs:
                self._outputs.define(elements)
        self._note_program()

    def review(self) -> bool:
        """Whether the next bundle, which does not fault, gives a new finding."""
        machine, known = self._machine, len(self.findings)
        reported = machine.state.array(layout(machine.setup).reported)
        for probe in self.instrument(machine.setup, machine.words[machine.pc], machine.pc).probes:
            fine, evidence, start = machine.evaluate(probe.fine, probe.evidence, probe.write.start)
            if reported[probe.flag] or fine.all():
                continue
            store = StoreEvent(self._note_program(), machine.pc, machine.cycles, probe.write, start)
            count, reported[probe.flag] = 1, DONE
            if self._outputs and probe.code == UNDEFINED_LANE:
                count = self._outputs.note_undefined(store)
                reported[probe.flag] = ONCE if count < _EVENTS_KEPT else DONE
            if count == 1:
                wrong = np.flatnonzero(~fine)
                self._report(self._finding(probe.code, store, wrong, int(evidence[wrong[0]])))
        return len(self.findings) > known

    def settle(self) -> None:
        """Report only the undefined lanes that are in the outputs now, and were not overwritten."""
        if self._outputs:
            self.findings[:] = [f for f in self.findings if f.code != UNDEFINED_LANE]
            for store, offsets, tag in self._outputs.undefined():
                self._report(messages.undefined_lanes(store, offsets, tag, self._programs))
            self.findings.sort(key=lambda finding: finding.cycle)

    def _note_program(self) -> LoadedProgram:
        machine, last = self._machine, self._current
        if last and (last.program.words, last.setup) == (machine.words, machine.setup):
            return last
        if last and (self._outputs or last.program.words != machine.words):
            machine.state.array(layout(machine.setup).reported).fill(0)
        self._current = LoadedProgram(machine.setup, program_in(machine))
        if self._outputs:
            # Past the programs that a tag can name, a finding may show the wrong one's lines.
            self._programs[PROGRAMS_NAMED - 1 :] = []
            self._outputs.begin_program(len(self._programs))
            self._programs.append(self._current)
        return self._current

    def _finding(self, code: str, store: StoreEvent, wrong: Array, evidence: int) -> Finding:
        if code == UNDEFINED_LANE:
            return messages.undefined_lanes(store, wrong, evidence, self._programs)
        if code == OVERWRITTEN_INPUT:
            return messages.overwritten_input(store, wrong)
        return messages.overwritten_result(store, int(wrong[0]), evidence)

    def _report(self, finding: Finding) -> None:
        """An ignore comment counts at the output's store, and at the first store on the way."""
        places = [finding.diagnostic]
        if finding.via:
            places.append(replace(finding.diagnostic, span=finding.via.span, related=()))
        if not any(map(self._ignores, places)):
            self.findings.append(finding)

    def _at_reset(self, register: Register) -> Array:
        """A register's tags. The host must have set a row that holds neither zeros nor garbage."""
        machine = self._machine
        storage = register.storage(machine.mode)
        count = storage.count
        if not register.starts_undefined:
            return np.zeros(count, np.int64)
        index = machine.revision.registers.index(register)
        raw = np.frombuffer(machine.state.buffer(storage), np.uint8)
        unset = np.frombuffer(machine.garbage.get(storage.name, bytes(storage.size)), np.uint8)
        is_set = (raw != unset).reshape(count // LANES, -1).any(axis=1).repeat(LANES)
        return np.where(is_set, 0, [UndefinedOrigin(i, register=index).tag for i in range(count)])
