"""Registers, modes and machine options."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field
from functools import cache, cached_property
from typing import Any, Literal, SupportsFloat

from ipu_lang.isa.ops import Kind, Op
from ipu_lang.isa.values import U32, Value, convert
from ipu_lang.records import record


@record
class Scaling:
    """How to read elements whose value also depends on a format operand and their row's metadata.

    The metadata of a register `x` is in `x_meta`, an entry for each 128 elements.
    """

    operand: str
    usual_format: int
    is_legal: Callable[[Value], Value]
    decode: Callable[[Value, Value, Value], Value]
    """From the elements, the format and the metadata."""


@record(eq=False)
class Mode:
    """An element format. The host chooses one, and a binary runs in all of them."""

    name: str
    doc: str
    element: Kind
    """What XMEM and the multiplier's inputs hold."""
    lane: Kind
    """What products and the accumulator hold."""
    decoder: Callable[[Value], Value] | None = None
    """From elements to lanes, where that takes more than a conversion."""
    scaling: Scaling | None = None

    @property
    def scaled(self) -> bool:
        return self.scaling is not None

    @property
    def wide(self) -> bool:
        return self.element.size > 1

    def decode(self, elements: Value) -> Value:
        return self.decoder(elements) if self.decoder else convert(elements, self.lane)


@record
class Option:
    """A machine setting besides the mode."""

    name: str
    doc: str
    default: Any
    parse: Callable[[Any], Any]

    def check(self, value: object) -> Any:
        """The value in its normal, hashable form. Raises `ValueError`."""
        try:
            return self.parse(value)
        except (TypeError, ValueError) as error:
            raise ValueError(f"option `{self.name}` cannot be {value!r}: {error}") from None


@record
class Storage:
    """The bytes behind a register, as one mode sees them."""

    name: str
    kind: Kind
    count: int

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def size(self) -> int:
        return self.count * self.kind.size


_interned_storage = cache(Storage)
"""Dictionaries find the same object much faster than an equal one."""


def contents(storage: Storage) -> Value:
    """What a storage holds when the cycle starts."""
    return Value(Op.STATE, storage.kind, storage.count, (), storage)


@record(eq=False)
class Register:
    """A piece of state: a register, a file of them, or a memory."""

    name: str
    doc: str
    holds: Kind | Literal["element", "lane"]
    count: int = 0
    size: int = 0
    """In bytes, instead of `count`, where the size is the same in every mode."""
    parts: tuple[str, ...] = ()
    """Names for equal parts of it. A part of one element is a scalar."""
    reset: bytes = b""
    """Its first bytes at reset; the others are zero."""
    memory: bool = False
    host_only: bool = False
    """No instruction writes it."""
    settled: bool = False
    """It takes data from XMEM or from lanes, yet programs may count on its value at reset."""

    @property
    def starts_undefined(self) -> bool:
        return not isinstance(self.holds, Kind)

    @property
    def holds_data(self) -> bool:
        """Whether something undefined can get into it, and on from it into a result."""
        return self.starts_undefined or self.settled

    def storage(self, mode: Mode) -> Storage:
        kind = self.holds if isinstance(self.holds, Kind) else getattr(mode, self.holds)
        # A register that grows in the wide modes keeps its two forms apart.
        grows = self.holds == "element" and self.count and mode.wide
        name = f"{self.name}_wide_debug" if grows else self.name
        return _interned_storage(name, kind, self.count or self.size // kind.size)

    @cached_property
    def whole(self) -> Place:
        return Place(self.name, self)

    @cached_property
    def places(self) -> tuple[Place, ...]:
        """Its named parts, or else all of it."""
        step = self.count // max(len(self.parts), 1)
        parts = (Place(name, self, i * step, step) for i, name in enumerate(self.parts))
        return tuple(parts) or (self.whole,)


@record
class Place:
    """A register or a named part of one: `r_acc`, `r1`, `lr3`, `lrd2`, `cr7.H`."""

    name: str
    register: Register = field(repr=False)
    start: int = 0
    count: int = 0
    """In elements; 0 for all of the register."""
    half: int | None = None
    """Which 16 bits of a scalar it names, if not all 32."""
    operand: Any = field(default=None, compare=False, repr=False)
    """The `Operand` that named it, while a behaviour runs."""

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def is_scalar(self) -> bool:
        return self.count == 1

    @cached_property
    def parts(self) -> tuple[Place, ...]:
        """The register's own named parts that this place covers."""
        end = self.start + self.count
        parts = self.register.places
        covered = [p for p in parts if self.start <= p.start < end] if self.count else parts
        return tuple(part.named_by(self.operand) for part in covered)

    @cached_property
    def bits(self) -> int:
        """One bit for each of its register's smallest places that it covers."""
        return sum(1 << self.register.places.index(part) for part in self.parts)

    def named_by(self, operand: Any) -> Place:
        return Place(self.name, self.register, self.start, self.count, self.half, operand)

    def byte_range(self, mode: Mode) -> range:
        storage = self.register.storage(mode)
        size = storage.kind.size
        return range(self.start * size, (self.start + (self.count or storage.count)) * size)


def register_file(name: str, count: int, doc: str, **details: Any) -> Register:
    """`count` registers of 32 bits, called `name0` and so on."""
    parts = tuple(f"{name}{i}" for i in range(count))
    return Register(name, doc, U32, count, parts=parts, **details)


def real(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, SupportsFloat):
        raise ValueError("expected a number")
    return float(value)


def switch(value: object) -> bool:
    if value not in (True, False):
        raise ValueError("expected true or false")
    return bool(value)
