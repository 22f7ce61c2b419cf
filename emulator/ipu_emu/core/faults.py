"""Faults: their detection, their messages and their source locations."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ipu_emu.core.machine_state import MachineState
from ipu_emu.core.source_locations import origin_of
from ipu_lang.binary.disassembler import operation_text
from ipu_lang.diagnostics import counted
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Mode
from ipu_lang.isa.revision import Hazard, Revision, Slot
from ipu_lang.isa.semantics import Check, Semantics, Setup, semantics
from ipu_lang.isa.values import signed

if TYPE_CHECKING:
    from ipu_lang.templates import Origin


@dataclass(frozen=True)
class Fault:
    kind: str
    pc: int
    cycle: int
    """How many cycles were completed before it."""
    problem: str
    number: str | None = None
    """Its name in the hardware's fault register, such as `F-3`."""
    instruction: str = ""
    operands: Mapping[str, int] = field(default_factory=dict)
    """The scalar registers that the instruction read, signed, as it saw them."""
    origin: Origin | None = field(default=None, compare=False, repr=False)
    """Where the instruction was written, if the program came from a source."""

    @property
    def file(self) -> str | None:
        path = self.origin.span.source.path if self.origin else None
        return None if path is None else str(path)

    @property
    def line(self) -> int | None:
        return self.origin.span.line if self.origin else None

    @property
    def values(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.operands.items())

    @property
    def message(self) -> str:
        context = [f"PC {self.pc}", f"cycle {self.cycle}"]
        if self.origin:
            context.insert(0, f"{self.file}:{self.line}" if self.file else f"line {self.line}")
        if self.instruction:
            context.append(f"in `{self.instruction}`" + (self.values and f" with {self.values}"))
        return f"{self.problem} ({', '.join(context)})"

    def __str__(self) -> str:
        return self.message


def next_fault(machine: MachineState) -> Fault | None:
    pc, size = machine.pc, len(machine.words)
    if bundle := machine.bundle():
        check = failed_check(machine)
        return _explained(machine, pc, bundle, check) if check else None
    if machine.halted or (machine.revision.idles and pc >= 0):
        return None
    hazard = machine.revision.pc_range
    if pc == size:
        problem = "the run went past the last bundle without halting"
        return replace(fault_at(machine, pc - 1, hazard, problem), pc=pc)
    return fault_at(machine, pc, hazard, f"there is no bundle {pc}: the program has {size}")


def failed_check(machine: MachineState) -> Check | None:
    """The first check of the next bundle that does not pass."""
    checks = bundle.checks if (bundle := machine.bundle()) else ()
    return next((check for check in checks if not machine.evaluate(check.passes)[0]), None)


def refusal(machine: MachineState) -> Fault | None:
    """The fault of a program that may not even start in the machine's mode."""
    for slot, opcode in _refused_opcodes(machine.revision, machine.mode):
        for address, word in enumerate(machine.words):
            bundle = machine.bundle(address) if slot.opcode.get(word) == opcode else None
            # A slot with a reserved operand holds no instruction, whatever its opcode.
            if bundle and any(operation.slot is slot for operation in bundle.operations):
                return _explained(machine, address, bundle, bundle.checks[0])
    return None


def flags_after(machine: MachineState, fault: Fault | None, max_cycles: int) -> frozenset[str]:
    """The numbers of the faults that a run met: the one that ended it, and the disabled ones."""
    revision, setup = machine.revision, machine.setup
    met = {fault.number if fault else None}
    if setup.disables(revision.cycle_limit) and 0 < max_cycles < machine.cycles + bool(fault):
        met.add(revision.cycle_limit.number)
    if setup.disables(revision.bad_encoding) and not refusal(machine):
        fetched = {word for word, runs in zip(machine.words, machine.runs, strict=False) if runs}
        if fault and fault.instruction:
            fetched.add(machine.words[fault.pc])
        bundles = (semantics(Setup(revision, machine.mode), word) for word in fetched)
        if any(check.hazard == revision.bad_encoding for b in bundles for check in b.checks):
            met.add(revision.bad_encoding.number)
    return frozenset(filter(None, met))


@cache
def _refused_opcodes(revision: Revision, mode: Mode) -> list[tuple[Slot, int]]:
    refused = [entry for entry in revision.instructions if mode.name in entry.refused_in]
    return [(slot, i.opcode) for i in refused for slot in revision.slots if slot.kind == i.slot]


def _explained(machine: MachineState, pc: int, bundle: Semantics, check: Check) -> Fault:
    values = dict(zip(check.values, machine.evaluate(*check.values.values()), strict=True))
    reads = {
        r.place.name: r.value for r in bundle.reads if r.slot is check.slot and r.place.is_scalar
    }
    operands = dict(zip(reads, machine.evaluate(*map(signed, reads.values())), strict=True))
    texts = [
        operation_text(machine.revision, o, pc, {})
        for o in bundle.operations
        if o.slot is check.slot
    ]
    problem = check.message.format(**values) + _faulty_lanes(machine, bundle, check)
    problem += _garbage_operands(machine, reads)
    return fault_at(machine, pc, check.hazard, problem, check.slot, "".join(texts), operands)


def _garbage_operands(machine: MachineState, names: Container[str]) -> str:
    """Name the LRs that have not been written since a garbage start."""
    garbage = np.frombuffer(machine.garbage.get("lr", b""), np.uint32)
    unset = (f"lr{index}" for index, value in enumerate(garbage) if machine.lr[index] == value)
    used = [name for name in unset if name in names]
    return f"; nothing has set {' or '.join(used)}, and the LRs start as garbage" if used else ""


def _faulty_lanes(machine: MachineState, bundle: Semantics, check: Check) -> str:
    """For a check of the form "no lane is bad", name the first that is, and what it held."""
    if check.passes.op is not Op.NOT or check.passes.args[0].op is not Op.ANY:
        return ""
    reads = (read for read in bundle.reads if read.slot is check.slot)
    source = next((read for read in reads if read.place.register.holds == "lane"), None)
    if source is None or check.hazard.kind != "bad-operand":
        return ""
    bad, inputs = machine.evaluate(check.passes.args[0].args[0], source.value)
    lane, *others = np.flatnonzero(bad).tolist()
    more = f", and {counted(len(others), 'more lane')}" if others else ""
    return f": lane {lane}, whose input is {inputs[lane]:g}{more}"


def fault_at(
    machine: MachineState,
    pc: int,
    hazard: Hazard,
    problem: str,
    slot: Slot | None = None,
    instruction: str = "",
    operands: Mapping[str, int] | None = None,
) -> Fault:
    origin = origin_of(machine, pc, slot)
    return Fault(
        hazard.kind, pc, machine.cycles, problem, hazard.number, instruction, operands or {}, origin
    )
