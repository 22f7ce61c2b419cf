"""Loop-invariant code motion for scalars."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice

from ipu_emu.engines.invariants import Invariants
from ipu_emu.engines.llvm.cpu import Cpu
from ipu_emu.engines.llvm.routines import CallingEmitter
from ipu_emu.engines.llvm.values import LlvmValue
from ipu_lang.isa.values import Value, select


@dataclass
class Preheader:
    """The code that runs once before some bundles, with the scalars that they cannot change."""

    invariants: Invariants
    block: str
    lines: list[str] = field(default_factory=list)
    known: dict[Value, LlvmValue] = field(default_factory=dict)


class HoistingEmitter(CallingEmitter):
    def __init__(self, cpu: Cpu, invariants: Invariants) -> None:
        super().__init__(cpu)
        self.prologue = Preheader(invariants, "entry")
        self.preheader: Preheader | None = None
        """That of the loop which is being emitted."""
        self._numbered: dict[str, str] = {}
        """The result of each instruction in the prologue, so that none is repeated."""

    def emit(self, value: Value) -> LlvmValue:
        if value.lanes or value in self.known or self.lines is self.prologue.lines:
            return super().emit(value)
        if value in self.prologue.invariants:
            return self._hoist(value, self.prologue)
        loop = self.preheader
        if loop and self.lines is not loop.lines and value in loop.invariants:
            # A loop may be entered often, so what only a rare path needs stays there.
            is_rare = self.unlikely_arms and value not in loop.known
            return super().emit(value) if is_rare else self._hoist(value, loop)
        return super().emit(value)

    def _hoist(self, value: Value, place: Preheader) -> LlvmValue:
        if value in place.known:
            return place.known[value]
        body, count = (self.known, self.lines, self.block), len(place.known)
        self.known, self.lines, self.block = place.known, place.lines, place.block
        operand = super().emit(value)
        # The next bundle takes over the scratch space, so no vector stays.
        for new in list(islice(reversed(self.known), len(self.known) - count)):
            if new.lanes:
                del self.known[new]
        place.known, place.block = self.known, self.block
        self.known, self.lines, self.block = body
        return operand

    def branch(self, value: Value) -> LlvmValue:
        if self.lines is self.prologue.lines:
            return LlvmValue(self.loaded(select(*value.args)))
        return super().branch(value)

    def label(self, block: str) -> None:
        if self.lines is self.prologue.lines:
            self._numbered.clear()  # the block that ends here may not be on every path
        super().label(block)

    def let(self, instruction: str) -> str:
        if self.lines is not self.prologue.lines or self.scratch_in_use:
            return super().let(instruction)
        if instruction not in self._numbered:
            self._numbered[instruction] = super().let(instruction)
        return self._numbered[instruction]
