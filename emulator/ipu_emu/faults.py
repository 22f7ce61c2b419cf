"""Why a machine cannot go on, in the words and at the line of the program's author."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ipu_lang.isa.cycle import Check, Semantics
from ipu_lang.isa.revision import Hazard, Slot
from ipu_lang.isa.values import signed

if TYPE_CHECKING:
    from ipu_emu.machine import Machine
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
        where = f"PC {self.pc}, cycle {self.cycle}"
        if self.origin:
            where = f"{self.file or 'line '}{':' if self.file else ''}{self.line}, {where}"
        doing = f", in `{self.instruction}`" if self.instruction else ""
        return f"{self.problem} ({where}{doing}{f' with {self.values}' if self.operands else ''})"


def failed_check(machine: Machine, bundle: Semantics) -> Check | None:
    """The check of highest priority that the bundle fails in the machine's present state."""
    return next((c for c in bundle.checks if not machine.evaluate(c.passes)[0]), None)


def fault_for(machine: Machine, pc: int, bundle: Semantics, check: Check) -> Fault:
    from ipu_lang.disassembler import operation_text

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
    problem = check.message.format(**values)
    return fault_at(machine, pc, check.hazard, problem, check.slot, "".join(texts), operands)


def fault_at(
    machine: Machine,
    pc: int,
    hazard: Hazard,
    problem: str,
    slot: Slot | None = None,
    instruction: str = "",
    operands: Mapping[str, int] | None = None,
) -> Fault:
    listing = machine.program.listing if machine.program else None
    origin = listing.origin_of(pc, slot) if listing else None
    return Fault(
        hazard.kind, pc, machine.cycles, problem, hazard.number, instruction, operands or {}, origin
    )
