"""A revision of the instruction set, as data."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

from ipu_lang.isa.operands import Field, Operand, Packed
from ipu_lang.isa.registers import Mode, Option, Place, Register
from ipu_lang.records import record

Behaviour = Callable[..., None]
"""Takes a `Cycle`, then the meaning of each operand."""

_B = TypeVar("_B", bound=Behaviour)

COUNTERS = ("mult_active_cycles", "acc_active_cycles", "xmem_reads", "xmem_writes")


@record(eq=False)
class Slot:
    kind: str
    """Which instructions it takes. A bundle may have several slots of a kind."""
    bits: Field
    opcode: Field
    filler: str
    """What the assembler puts here when the author leaves it empty."""
    shift: int = 0
    """How far its fields lie below those of the first slot of its kind."""
    counter: str | None = None
    """The counter that its instructions advance, unless they name another."""
    hardware: bool = True
    """False for a slot that exists only in simulation."""


@record(eq=False)
class Instruction:
    mnemonic: str
    slot: str
    opcode: int
    operands: tuple[Operand, ...]
    doc: str
    behaviour: Behaviour | None
    """None for a no-op, and for a pseudo-instruction, which never comes out of a binary."""
    counter: str | None = None
    barred: frozenset[str] = frozenset()
    """Kinds of slot that must hold no-ops in its bundle."""
    simulated: bool = False
    """Whether only the emulator has it."""
    refused_in: frozenset[str] = frozenset()
    """Modes in which a program that holds it faults before it starts."""
    stands_for: str = ""
    """For a pseudo-instruction, the real one as it would be written."""
    preset: int = 0
    """The bits of the operands that a pseudo-instruction supplies itself."""

    @property
    def is_nop(self) -> bool:
        return self.behaviour is None and not self.stands_for

    @property
    def summary(self) -> str:
        return " ".join(self.doc.split("\n\n")[0].split())

    @property
    def signature(self) -> str:
        return " ".join([self.mnemonic, *(operand.name for operand in self.operands)])

    def takes(self, words: Sequence[str]) -> bool:
        pairs = zip(self.operands, words, strict=False)
        return len(words) == len(self.operands) and all(o.type.takes(word) for o, word in pairs)

    def excludes(self, other: Instruction) -> bool:
        """Whether the two cannot share a bundle, although each has a slot."""
        clash = other.slot in self.barred or self.slot in other.barred
        return clash and not (self.is_nop or other.is_nop)


@record
class Hazard:
    """A way in which a bundle can fault."""

    kind: str
    priority: int = 0
    """The lowest is reported; among equals, the one whose slot runs first."""
    number: str | None = None
    """Its name in the hardware's fault register."""


@record
class Dialect:
    """Where the source language of one revision differs from another's."""

    exact_case: bool = False
    """Mnemonics must be written as the table has them."""
    local_labels: bool = False
    """`1:` may be defined many times, and is reached as `1b` and `1f`."""
    declared_parameters: bool = False
    """A template's variables come from its header, and an undefined name is an error."""
    vertices: bool = False
    """The kernels of tile graphs may be written in this revision."""


@record
class Pipeline:
    """The registers that data passes through on its way from a load to a store, by name."""

    inputs: tuple[str, ...] = ("r0", "r1", "r_cyclic")
    mask: str = "r_mask"
    products: str = "mult_res"
    accumulator: str = "r_acc"
    activation: str | None = None
    """None where an activation goes straight to memory."""
    tables: tuple[str, ...] = ()
    """Lookup tables that the hardware's activations read, and the emulator's do not."""


@record
class TableUnit:
    """The address translation of a revision whose host may bind tables."""

    register: Register
    """Each table's first row and row count, which is 0 if it is not bound. No operand names it."""
    rows: Callable[[Mode], int]
    """How many rows of XMEM a program can reach."""


@record
class Retired:
    """What became of an earlier revision's mnemonic."""

    successor: str
    note: str = ""
    """What else must change; empty for a plain rename."""


@dataclass(eq=False, repr=False)
class Revision:
    name: str
    doc: str
    word_bytes: int
    slots: tuple[Slot, ...]
    """In the order in which the assembler fills them."""
    order: tuple[str, ...]
    """Kinds of slot, in the order in which they run."""
    registers: tuple[Register, ...]
    modes: Mapping[str, Mode]
    """The first is the default."""
    bad_encoding: Hazard
    lr_conflict: Hazard
    cycle_limit: Hazard = Hazard("cycle-limit")
    pc_range: Hazard = Hazard("pc-range")
    capacity: int = 1024
    """The bundles in instruction memory, and the `pc` of a machine that has halted."""
    idles: bool = True
    """Whether a run walks through empty cells and ends past the last, or faults on the first."""
    counts_per_run: bool = False
    """Whether the counters start from zero on each run."""
    zero_is_unlimited: bool = False
    """Whether a cycle limit of 0 means no limit."""
    options: Mapping[str, Option] = field(default_factory=dict)
    fixed_crs: Mapping[int, int] = field(default_factory=dict)
    fixed_crs_refuse: bool = False
    """Whether writing a fixed CR is an error. If not, the write is dropped."""
    mode_cr: int | None = None
    """The CR that holds the mode's position in `modes`, if one does."""
    no_mode: Mode | None = None
    """How the machine behaves when that CR names no mode."""
    ocp_fp8: bool = False
    """Whether its FP8 modes are the OCP's E4M3 and E5M2, as in `ml_dtypes`."""
    flags: tuple[str, ...] = ()
    """The sticky flags, by their bit in the register `flags`."""
    dialect: Dialect = Dialect()
    pipeline: Pipeline = Pipeline()
    tables: TableUnit | None = None
    packed: Mapping[str, tuple[Packed, ...]] = field(default_factory=dict)
    """By an operand's name, the numbers that its register holds."""
    retired: Mapping[str, Retired] = field(default_factory=dict)
    with_immediate: Mapping[str, str] = field(default_factory=dict)
    """For an instruction on three registers, the one that updates a register by a number."""
    hardware_word_bytes: int | None = None
    """The size of a word without the slots that only simulation has, if it defines one."""
    trace_header: Mapping[str, str] | None = None
    """What identifies its commit trace, if it defines one."""
    instructions: list[Instruction] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Revision({self.name!r})"

    # ---- Writing the table

    def instruction(
        self, mnemonic: str, slot: str, opcode: int, *operands: Operand, **details: Any
    ) -> Callable[[_B], _B]:
        """Define an instruction by its behaviour, whose docstring documents it."""

        def define(behaviour: _B) -> _B:
            doc = inspect.getdoc(behaviour) or ""
            counter = next(s.counter for s in self.slots if s.kind == slot)
            entry = Instruction(mnemonic, slot, opcode, operands, doc, behaviour, counter)
            self.add(replace(entry, **details))
            return behaviour

        return define

    def nop(self, mnemonic: str, slot: str, opcode: int, doc: str) -> None:
        self.add(Instruction(mnemonic, slot, opcode, (), doc, None))

    def pseudo(self, written: str, stands_for: str, doc: str) -> None:
        """Define shorthand, as in `pseudo("BZ reg label", "BEQ reg cr0 label", ...)`."""
        mnemonic, *parameters = written.split()
        real_mnemonic, *arguments = stands_for.split()
        real = self[real_mnemonic]
        passed = dict(zip(arguments, real.operands, strict=True))
        preset = sum(
            operand.type.codes[word] << operand.field.low
            for word, operand in zip(arguments, real.operands, strict=True)
            if word not in parameters
        )
        roles = {operand.name: operand.role for operand in real.operands}
        operands = tuple(
            replace(passed[name], name=name, role=roles.get(name, passed[name].role))
            for name in parameters
        )
        entry = Instruction(mnemonic, real.slot, real.opcode, operands, doc, None)
        self.add(replace(entry, stands_for=stands_for, preset=preset))

    def add(self, instruction: Instruction) -> None:
        self.instructions.append(instruction)
        for index in ("_by_mnemonic", "_by_opcode"):
            vars(self).pop(index, None)

    # ---- Reading it

    def __getitem__(self, mnemonic: str) -> Instruction:
        return self._by_mnemonic[self._key(mnemonic)][0]

    def lookup(self, mnemonic: str) -> Sequence[Instruction]:
        """What a mnemonic may mean: nothing, one instruction, or one for each kind of slot."""
        return self._by_mnemonic.get(self._key(mnemonic), ())

    def with_opcode(self, slot: Slot, opcode: int) -> Instruction | None:
        return self._by_opcode.get((slot.kind, opcode))

    @property
    def mnemonics(self) -> list[str]:
        return [entries[0].mnemonic for entries in self._by_mnemonic.values()]

    @property
    def default_mode(self) -> Mode:
        return next(iter(self.modes.values()))

    def mode_named(self, name: str) -> Mode:
        """The mode of that name, or a `ValueError` that lists the known ones."""
        if name not in self.modes:
            known = ", ".join(self.modes)
            raise ValueError(f"revision {self.name} has no mode {name!r}; choose {known}")
        return self.modes[name]

    @cached_property
    def slots_in_running_order(self) -> tuple[Slot, ...]:
        return tuple(sorted(self.slots, key=lambda slot: self.order.index(slot.kind)))

    @cached_property
    def places(self) -> Mapping[str, Place]:
        """Every register, and every named part of one."""
        return {p.name: p for r in self.registers for p in (r.whole, *r.places)}

    @cached_property
    def operand_places(self) -> Mapping[str, Place]:
        """By lower-case name, all that an operand can name, pairs and halves included."""
        kinds = {operand.type for each in self.instructions for operand in each.operands}
        meanings = (meaning for kind in kinds for meaning in kind.names.values())
        return {place.name.lower(): place for place in meanings if isinstance(place, Place)}

    def register_set(self, place: Place) -> int:
        """A place as a set of registers, with one bit for each of the smallest places."""
        return place.bits << self._first_bits[place.register]

    @cached_property
    def scalar_registers(self) -> int:
        return sum(self.register_set(p) for r in self.registers for p in r.places if p.is_scalar)

    @cached_property
    def word_bits(self) -> int:
        return max(slot.bits.high for slot in self.slots) + 1

    def _key(self, mnemonic: str) -> str:
        return mnemonic if self.dialect.exact_case else mnemonic.upper()

    @cached_property
    def _first_bits(self) -> dict[Register, int]:
        sizes = (len(register.places) for register in self.registers)
        return dict(zip(self.registers, accumulate(sizes, initial=0), strict=False))

    @cached_property
    def _by_mnemonic(self) -> dict[str, list[Instruction]]:
        index: dict[str, list[Instruction]] = {}
        for instruction in self.instructions:
            index.setdefault(self._key(instruction.mnemonic), []).append(instruction)
        return index

    @cached_property
    def _by_opcode(self) -> dict[tuple[str, int], Instruction]:
        return {(i.slot, i.opcode): i for i in self.instructions if not i.stands_for}


def by_name(*items: Any) -> dict[str, Any]:
    return {item.name: item for item in items}
