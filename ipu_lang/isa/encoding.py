"""Encoding and decoding of bundles."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, cached_property, lru_cache

from ipu_lang.isa.operands import Meaning, Operand
from ipu_lang.isa.revision import Instruction, Revision, Slot
from ipu_lang.records import record


@record
class Operation:
    """An instruction in a slot, with the field value of each operand."""

    slot: Slot
    instruction: Instruction
    codes: tuple[int, ...]

    @cached_property
    def bits(self) -> int:
        instruction, operands = self.instruction, self.instruction.preset
        for operand, code in zip(instruction.operands, self.codes, strict=True):
            operands += code << operand.field.low
        return instruction.opcode << self.slot.opcode.low | operands >> self.slot.shift

    @cached_property
    def meanings(self) -> tuple[Meaning | None, ...]:
        return tuple(map(Operand.meaning, self.instruction.operands, self.codes))


def decode_slot(revision: Revision, slot: Slot, word: int) -> Operation | None:
    """The operation in a slot, or None if its opcode is unassigned."""
    return _decoded(revision, slot, word & slot.bits.mask)


@lru_cache(maxsize=4096)
def _decoded(revision: Revision, slot: Slot, word: int) -> Operation | None:
    instruction = revision.with_opcode(slot, slot.opcode.get(word))
    if instruction is None:
        return None
    codes = tuple(operand.field.get(word << slot.shift) for operand in instruction.operands)
    return Operation(slot, instruction, codes)


def encode(revision: Revision, operations: Iterable[Operation], address: int) -> int:
    """The word of a bundle, with fillers in the slots that `operations` leave empty."""
    word = _empty_word(revision, address)
    for operation in operations:
        word = word & ~operation.slot.bits.mask | operation.bits
    return word


@cache
def _empty_word(revision: Revision, address: int) -> int:
    return sum(filler_bits(revision, slot, address) for slot in revision.slots)


def filler(revision: Revision, slot: Slot, address: int) -> Operation:
    """What an empty slot holds. It can depend on the address: one revision fills with `b +1`."""
    mnemonic, *words = slot.filler.split()
    instruction = next(i for i in revision.lookup(mnemonic) if i.slot == slot.kind)
    codes = tuple(
        operand.type.codes[word]
        if word in operand.type.codes
        else operand.encode(int(word) + (address if operand.type.is_target else 0))
        for operand, word in zip(instruction.operands, words, strict=True)
    )
    return Operation(slot, instruction, codes)


@cache
def filler_bits(revision: Revision, slot: Slot, address: int) -> int:
    return filler(revision, slot, address).bits


def fills(revision: Revision, slot: Slot, address: int) -> bool:
    """Whether the slot may be left empty there: its filler must not branch out of range."""
    return "+" not in slot.filler or address + 1 < revision.capacity


def is_canonical(revision: Revision, word: int) -> bool:
    """Whether some source assembles to this word."""
    again = 0
    for slot in revision.slots:
        operation = decode_slot(revision, slot, word)
        if operation is None:
            return False
        fields = zip(operation.instruction.operands, operation.codes, strict=True)
        if any(operand.written(code) is None for operand, code in fields):
            return False
        again |= operation.bits
    return again == word
