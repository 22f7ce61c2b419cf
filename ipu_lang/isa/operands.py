"""Operand types, bit fields and packed register layouts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from functools import cached_property

from ipu_lang.isa.registers import Place
from ipu_lang.isa.values import Value, bits
from ipu_lang.records import record

Meaning = Place | str | int
"""What a behaviour receives for an operand: a register, a keyword or a number."""

_NUMBER = re.compile(
    r"[+-]?(0x(_?[0-9a-f])+|0o(_?[0-7])+|0b(_?[01])+|[1-9](_?[0-9])*|0(_?0)*)", re.IGNORECASE
)
_MAX_DECIMAL_DIGITS = 4000  # Python refuses to convert many more


def parse_number(word: str) -> int | None:
    """The value of a signed Python integer literal, or None if `word` is not one."""
    if not word.isascii() or not _NUMBER.fullmatch(word):
        return None
    sign, digits = -1 if word[0] == "-" else 1, word.lstrip("+-").replace("_", "")
    return sign * (int(digits[:_MAX_DECIMAL_DIGITS]) if digits.isdigit() else int(digits, 0))


@record(eq=False)
class OperandType:
    name: str
    summary: str
    """What may be written, as a phrase that can follow "expected"."""
    names: Mapping[int, Place | str] = field(default_factory=dict)
    """Registers and keywords, by field value."""
    numbers: range = range(0)
    bias: int = 0
    """A number's field holds the number minus this."""
    signed: bool = False
    """Whether a field with its top bit set stands for a negative number."""
    is_target: bool = False
    """A bundle's address, written as a label or as `+N`."""
    reserved: frozenset[str] = frozenset()
    """Keywords that assemble, but cannot run."""
    too_large: frozenset[str] = frozenset()
    """Registers of the right kind for which the field has no room."""
    fallback: str | None = None
    """What an unassigned field value runs as, if it runs."""
    deceptive: bool = False
    """Whether it is a likely mistake to write a number that runs as a different one."""

    @cached_property
    def codes(self) -> Mapping[str, int]:
        """Field values by lower-case name."""
        return {spelling(meaning).lower(): code for code, meaning in self.names.items()}

    def takes(self, word: str) -> bool:
        """Whether a word may stand for an operand of this type. Any may be a label."""
        number = parse_number(word)
        is_named = self.is_target or word.lower() in self.codes
        return is_named or (number is not None and number in self.numbers)


def named(
    name: str, summary: str, *groups: Iterable[Place | str], reserved: Iterable[str] = ()
) -> OperandType:
    """A type whose names are encoded by their position."""
    names = dict(enumerate(meaning for group in groups for meaning in group))
    return OperandType(name, summary, names, reserved=frozenset(reserved))


def keywords(name: str, words: Iterable[str], reserved: Iterable[str] = ()) -> OperandType:
    words, reserved = tuple(words), tuple(reserved)
    listed = ", ".join(f"`{word}`" for word in words if word not in reserved)
    return named(name, f"one of {listed}", words, reserved=reserved)


def number(name: str, low: int, high: int, *, bias: int = 0, signed: bool = False) -> OperandType:
    summary = f"a number from {low} to {high}"
    return OperandType(name, summary, numbers=range(low, high + 1), bias=bias, signed=signed)


def spelling(meaning: Meaning) -> str:
    return meaning.name if isinstance(meaning, Place) else str(meaning)


@record
class Field:
    """Bits `high` down to `low` of a bundle."""

    high: int
    low: int

    @property
    def width(self) -> int:
        return self.high - self.low + 1

    @cached_property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.low

    def get(self, word: int) -> int:
        return (word & self.mask) >> self.low


@record
class Packed:
    """One of several numbers that share a register's value."""

    name: str
    field: Field
    meanings: tuple[str, ...] = ()
    """What its values stand for, where they are not plain numbers."""

    @property
    def key(self) -> str:
        """Its name as a keyword of `pack`."""
        return self.name.replace(" ", "_")


def pack(layout: Iterable[Packed], **fields: int) -> int:
    """Build a register's value. Raises `ValueError` unless each field is given and fits."""
    by_key = {packed.key: packed for packed in layout}
    if fields.keys() != by_key.keys():
        raise ValueError(f"the fields are {', '.join(by_key)}, not {', '.join(fields)}")
    word = 0
    for key, packed in by_key.items():
        limit = 1 << packed.field.width
        if not 0 <= fields[key] < limit:
            raise ValueError(f"{key} must be from 0 to {limit - 1}, not {fields[key]}")
        word |= fields[key] << packed.field.low
    return word


def unpack(word: Value, layout: Iterable[Packed]) -> list[Value]:
    return [bits(word, packed.field.high, packed.field.low) for packed in layout]


@record(eq=False)
class Operand:
    name: str
    type: OperandType
    role: str
    unit: str = ""
    """What its value counts: `row`, `byte`, `element`, `lane`."""
    field: Field = Field(0, 0)

    def at(self, high: int, low: int, type: OperandType | None = None) -> Operand:
        return replace(self, field=Field(high, low), type=type or self.type)

    def encode(self, number: int) -> int:
        return (number - self.type.bias) % (1 << self.field.width)

    def code_of(self, word: str) -> int | None:
        """The field value of a register, a keyword or a number, but never of a target."""
        code = self.type.codes.get(word.lower())
        if code is not None or self.type.is_target:
            return code
        number = parse_number(word)
        return self.encode(number) if number is not None and number in self.type.numbers else None

    def written(self, code: int) -> Meaning | None:
        """What an author writes to get this field value, or None if nothing gives it."""
        if code in self.type.names:
            return self.type.names[code]
        if self.type.signed and code >> (self.field.width - 1):
            code -= 1 << self.field.width
        number = code + self.type.bias
        return number if number in self.type.numbers else None

    def meaning(self, code: int) -> Meaning | None:
        """What this field value runs as, or None if it cannot run."""
        if code in self._places:
            return self._places[code]
        meaning = self.written(code)
        if meaning is None:
            return self.type.fallback
        return None if meaning in self.type.reserved else meaning

    @cached_property
    def _places(self) -> Mapping[int, Place]:
        names = self.type.names.items()
        return {code: place.named_by(self) for code, place in names if isinstance(place, Place)}
