"""The value graph: the IR in which each instruction's behaviour is written.

Calling these functions computes nothing. It builds a graph of `Value`s: pure, typed operations on
scalars and lanes, which each engine reads in its own way. Operations on constant integers fold at
once, so that an instruction's fixed operands leave no trace.

A scalar integer is always an `INT`: exact, and never beyond 64 bits. Lanes of narrower integers
wrap. A scalar beside a vector stands for every lane, and must fit in one.

Nodes are interned: equal expressions are one object, which says nothing of where it is used.
"""

from __future__ import annotations

import os
import struct
import threading
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from ipu_lang.isa.ops import COMPARISONS, FOLDS, Kind, Op
from ipu_lang.isa.ops import LANES as LANES

SCALAR = 0
"""The `lanes` of a value that is no vector."""

ALL_LANES = (1 << LANES) - 1

BOOL, INT, MASK = Kind.BOOL, Kind.INT, Kind.MASK
I8, U8, U16, I32, U32 = Kind.I8, Kind.U8, Kind.U16, Kind.I32, Kind.U32
F16, F32, F64 = Kind.F16, Kind.F32, Kind.F64


class Value:
    """A node of the graph. `is` tells equal expressions; `eq` builds a test for equal contents."""

    __slots__ = ("__weakref__", "args", "attr", "constant", "kind", "lanes", "op")

    op: Op
    kind: Kind
    lanes: int
    args: tuple[Value, ...]
    attr: Any
    constant: Any
    """The number that a constant scalar holds, else None."""

    def __new__(
        cls,
        op: Op | None = None,
        kind: Kind = INT,
        lanes: int = SCALAR,
        args: tuple[Value, ...] = (),
        attr: Any = None,
    ) -> Value:
        if op is None:  # a pickle of version 0.1.0 fills in a blank node, which is then discarded
            return super().__new__(cls)
        # Floats are keyed by their bits, so that the two zeros differ and a NaN equals itself.
        is_constant = op is Op.CONST
        is_float = is_constant and kind.is_float
        key = (op, kind, lanes, args, _float_bits(attr) if is_float else attr)
        node = _NODES.get(key)
        if node is None:
            node = super().__new__(cls)
            node.op = op
            node.kind = kind
            node.lanes = lanes
            node.args = args
            node.attr = attr
            node.constant = attr if is_constant and not lanes else None
            with _INTERNING:
                node = _NODES.setdefault(key, node)
        return node

    def __reduce__(self) -> tuple[Any, ...]:
        return Value, (self.op, self.kind, self.lanes, self.args, self.attr)

    def __add__(self, other: Number) -> Value:
        return binary(Op.ADD, self, other)

    def __sub__(self, other: Number) -> Value:
        return binary(Op.SUB, self, other)

    def __rsub__(self, other: Number) -> Value:
        return binary(Op.SUB, other, self)

    def __mul__(self, other: Number) -> Value:
        return binary(Op.MUL, self, other)

    def __truediv__(self, other: Number) -> Value:
        return binary(Op.DIV, self, other)

    def __rtruediv__(self, other: Number) -> Value:
        return binary(Op.DIV, other, self)

    def __and__(self, other: Number) -> Value:
        return binary(Op.AND, self, other)

    def __or__(self, other: Number) -> Value:
        return binary(Op.OR, self, other)

    def __lshift__(self, other: Number) -> Value:
        """The count must be less than the width, as for `>>`."""
        return binary(Op.SHL, self, other)

    def __rlshift__(self, other: Number) -> Value:
        return binary(Op.SHL, other, self)

    def __rshift__(self, other: Number) -> Value:
        return binary(Op.SHR, self, other)

    def __rrshift__(self, other: Number) -> Value:
        return binary(Op.SHR, other, self)

    def __lt__(self, other: Number) -> Value:
        return binary(Op.LT, self, other)

    def __le__(self, other: Number) -> Value:
        return binary(Op.LE, self, other)

    def __gt__(self, other: Number) -> Value:
        return binary(Op.LT, other, self)

    def __ge__(self, other: Number) -> Value:
        return binary(Op.LE, other, self)

    def eq(self, other: Number) -> Value:
        return binary(Op.EQ, self, other)

    def ne(self, other: Number) -> Value:
        """True where either side is NaN, unlike every other comparison."""
        return binary(Op.NE, self, other)

    def __invert__(self) -> Value:
        return _inverse(self)

    def __bool__(self) -> bool:
        raise TypeError("a Value is not known until the bundle runs: use select() or either()")

    def __repr__(self) -> str:
        parts = [*map(repr, self.args), *([] if self.attr is None else [repr(self.attr)])]
        return repr(self.attr) if self.op is Op.CONST else f"{self.op.name}({', '.join(parts)})"


_NODES: WeakValueDictionary[Hashable, Value] = WeakValueDictionary()
_INTERNING = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from another thread
    os.register_at_fork(
        before=_INTERNING.acquire,
        after_in_parent=_INTERNING.release,
        after_in_child=_INTERNING.release,
    )


def _float_bits(numbers: float | tuple[float, ...]) -> bytes:
    lanes = numbers if isinstance(numbers, tuple) else (numbers,)
    return struct.pack(f"{len(lanes)}d", *lanes)


Number = Value | int | float

_Builder = TypeVar("_Builder", bound=Callable[..., Any])


def shared(build: _Builder) -> _Builder:
    """Memoise a function that builds nodes. It saves time, and changes no result."""
    return cast(_Builder, lru_cache(maxsize=4096, typed=True)(build))


def const(number: float | Sequence[float], kind: Kind = INT) -> Value:
    if isinstance(number, int):
        return _whole(number, kind)
    if isinstance(number, float):
        return Value(Op.CONST, kind, SCALAR, (), number)
    return Value(Op.CONST, kind, len(number), (), tuple(map(_python_type(kind), number)))


@shared
def _whole(number: int, kind: Kind) -> Value:
    return Value(Op.CONST, kind, SCALAR, (), _python_type(kind)(number))


def _python_type(kind: Kind) -> type[float | int | bool]:
    """1, 1.0 and True are one key, so a node must not depend on which of them came first."""
    if kind is BOOL:
        return bool
    return float if kind.is_float else int


TRUE, FALSE = const(True, BOOL), const(False, BOOL)
LANE_INDEX = const(range(LANES), I32)


def lift(number: Number, kind: Kind = INT) -> Value:
    """A Python number as a scalar that can stand beside lanes of `kind`.

    Any zero gives +0, as a cache takes the two for one. `const` keeps the sign.
    """
    if isinstance(number, Value):
        return number
    if isinstance(number, bool):
        return TRUE if number else FALSE
    return const(number or 0, scalar_kind(kind))


def scalar_kind(kind: Kind) -> Kind:
    return kind if kind.is_float or kind is BOOL or kind is MASK else INT


# ---- Lane by lane


def minimum(a: Number, b: Number) -> Value:
    """Neither side may be NaN, as for `maximum`."""
    return binary(Op.MIN, a, b)


def maximum(a: Number, b: Number) -> Value:
    return binary(Op.MAX, a, b)


@shared
def clamp(value: Value, low: Number, high: Number) -> Value:
    return minimum(maximum(value, low), high)


@shared
def bits(value: Value, high: int, low: int) -> Value:
    return (value >> low) & ((1 << (high - low + 1)) - 1)


@shared
def signed(value: Value, width: int = 32) -> Value:
    """The low bits of a scalar, read as two's complement."""
    if value.constant is None:
        return Value(Op.SIGNED, INT, SCALAR, (value,), width)
    half = 1 << (width - 1)
    return const((value.attr + half) % (2 * half) - half)


@shared
def select(condition: Value, a: Number, b: Number) -> Value:
    a, b, kind = _unify(a, b)
    if condition.constant is not None and a.lanes == b.lanes:
        return a if condition.attr else b
    lanes = max(condition.lanes, a.lanes, b.lanes)
    if not lanes:
        return Value(Op.SELECT, kind, SCALAR, (condition, a, b))
    if not a.lanes and not b.lanes:
        a = splat(a, I32 if kind is INT else kind, lanes)
        kind = a.kind
    return Value(Op.SELECT, kind, lanes, (condition, a, b))


@shared
def either(condition: Value, a: Number, b: Number) -> Value:
    """Like `select` on a scalar condition, but only one side is computed. `a` is the usual one."""
    a, b, kind = _unify(a, b)
    assert not condition.lanes and a.lanes == b.lanes
    if condition.constant is not None:
        return a if condition.attr else b
    return Value(Op.EITHER, kind, a.lanes, (condition, a, b))


@shared
def blend(lanes: Value, a: Value, b: Number) -> Value:
    """`select` for when all lanes are usually on."""
    return either(all_of(lanes), a, select(lanes, a, b))


@shared
def convert(value: Value, kind: Kind) -> Value:
    """The nearest number of another kind. A float must be whole and fit to become an integer."""
    kind = kind if value.lanes else scalar_kind(kind)
    return value if kind is value.kind else Value(Op.CONVERT, kind, value.lanes, (value,))


@shared
def finite(value: Value) -> Value:
    return Value(Op.FINITE, BOOL, value.lanes, (value,))


def is_nan(value: Value) -> Value:
    return value.ne(value)


@shared
def sqrt(value: Value) -> Value:
    return Value(Op.SQRT, value.kind, value.lanes, (value,))


@shared
def rint(value: Value) -> Value:
    return Value(Op.RINT, value.kind, value.lanes, (value,))


@shared
def libm(name: str, *args: Number) -> Value:
    """A function of the host's C library, on lanes of binary64."""
    values = tuple(lift(arg, F64) for arg in args)
    return Value(Op.LIBM, F64, max(value.lanes for value in values), values, name)


@shared
def tabulated(function: Callable[..., Value], codes: Value, *parameters: Number) -> Value:
    """`function(codes, *parameters)`, from unsigned bytes in `I32` lanes to `F32` lanes.

    An engine may compute the function, or look each byte up among its 256 results.
    """
    return Value(Op.TABLE, F32, codes.lanes, (codes, *map(lift, parameters)), function)


# ---- Moving bits


@shared
def bitcast(value: Value, kind: Kind) -> Value:
    """The same bits as another kind.

    A scalar integer stands for a float's bits, unsigned. A `MASK` is made of 16 bytes, and turns
    into 128 lanes of `BOOL`.
    """
    if kind is value.kind:
        return value
    if value.kind is MASK:
        return Value(Op.BITCAST, BOOL, LANES, (value,))
    lanes = SCALAR if kind is MASK else value.lanes * value.kind.bits // kind.bits
    return Value(Op.BITCAST, kind, lanes, (value,))


@shared
def splat(number: Number, kind: Kind, lanes: int = LANES) -> Value:
    value = lift(number, kind)
    if value.constant is not None:
        return const((value.attr,) * lanes, kind)
    return Value(Op.SPLAT, kind, lanes, (value,))


@shared
def element(vector: Value, index: Number) -> Value:
    index = lift(index)
    vector = _past_unrelated_inserts(vector, index, 1)
    if vector.op is Op.INSERT and not vector.args[2].lanes and vector.args[1] is index:
        return vector.args[2]
    return Value(Op.ELEMENT, scalar_kind(vector.kind), SCALAR, (vector, index))


@shared
def part(vector: Value, start: Number, lanes: int = LANES) -> Value:
    """`lanes` consecutive lanes, which must all exist."""
    start = lift(start)
    vector = _past_unrelated_inserts(vector, start, lanes)
    if lanes == vector.lanes:
        return vector
    if vector.op is Op.INSERT and vector.args[2].lanes == lanes and vector.args[1] is start:
        return vector.args[2]
    return Value(Op.SLICE, vector.kind, lanes, (vector, start))


@shared
def window(ring: Value, start: Value) -> Value:
    """128 consecutive lanes of a ring, from any lane of it on."""
    last = ring.lanes - LANES
    seam = concat(part(ring, last), part(ring, 0))
    return either(start <= last, part(ring, start), part(seam, start - last))


@shared
def insert(vector: Value, start: Number, data: Value) -> Value:
    """A copy of `vector` with the scalar or vector `data` at `start`, where it must fit."""
    if data.lanes == vector.lanes:
        return data
    return Value(Op.INSERT, vector.kind, vector.lanes, (vector, lift(start), data))


@shared
def concat(a: Value, b: Value) -> Value:
    return Value(Op.CONCAT, a.kind, a.lanes + b.lanes, (a, b))


def shuffle(vector: Value, indices: Sequence[int]) -> Value:
    if list(indices) == list(range(vector.lanes)):
        return vector
    return Value(Op.SHUFFLE, vector.kind, len(indices), (vector,), tuple(indices))


# ---- Across lanes


@shared
def total(vector: Value) -> Value:
    """The sum from +0, lane 0 first: exact for integers, in binary64 for floats."""
    wide = convert(vector, F64 if vector.kind.is_float else INT)
    return Value(Op.SUM, wide.kind, SCALAR, (wide,))


@shared
def greatest(vector: Value) -> Value:
    """The first lane that no other exceeds, which tells +0 from -0. No lane may be NaN."""
    return Value(Op.GREATEST, scalar_kind(vector.kind), SCALAR, (vector,))


@shared
def any_of(truth: Value) -> Value:
    return Value(Op.ANY, BOOL, SCALAR, (truth,)) if truth.lanes else truth


@shared
def all_of(truth: Value) -> Value:
    return Value(Op.ALL, BOOL, SCALAR, (truth,)) if truth.lanes else truth


# ---- For readers of the graph


def walk(roots: Iterable[Value], known: Container[Value] = ()) -> Iterator[Value]:
    """Yield each node that `roots` depend on, after its arguments. Stop at the `known` ones."""
    seen: set[Value] = set()
    for root in roots:
        pending = [(root, False)]
        while pending:
            value, is_expanded = pending.pop()
            if is_expanded:
                yield value
            elif value not in seen and value not in known:
                seen.add(value)
                pending.append((value, True))
                pending += [(arg, False) for arg in reversed(value.args)]


def depends_only_on(value: Value, storage: str) -> bool:
    """Whether the storage of that name is all the state that a value reads."""
    return all(node.attr.name == storage for node in walk([value]) if node.op is Op.STATE)


_NEUTRAL = {Op.ADD: 0, Op.SUB: 0, Op.MUL: 1, Op.OR: 0, Op.SHL: 0, Op.SHR: 0}


@shared
def binary(op: Op, left: Number, right: Number) -> Value:
    a, b, kind = _unify(left, right)
    result = BOOL if op in COMPARISONS else kind
    if not kind.is_float:
        x, y = a.constant, b.constant
        if x is not None and y is not None:
            number = FOLDS[op](x, y)
            return const(number & ALL_LANES if result is MASK else number, result)
        if y is not None and y == _NEUTRAL.get(op):
            return a
        is_logic = kind is BOOL and op in (Op.AND, Op.OR) and not (a.lanes or b.lanes)
        if is_logic and (x is not None or y is not None):
            fixed, other = (a, b) if y is None else (b, a)
            return other if fixed.attr == (op is Op.AND) else fixed
    return Value(op, result, a.lanes or b.lanes, (a, b))


@shared
def _inverse(value: Value) -> Value:
    if value.constant is None:
        return Value(Op.NOT, value.kind, value.lanes, (value,))
    return const(not value.attr if value.kind is BOOL else value.attr ^ ALL_LANES, value.kind)


def _unify(a: Number, b: Number) -> tuple[Value, Value, Kind]:
    if not isinstance(a, Value):
        a = lift(a, b.kind if isinstance(b, Value) else INT)
    b = lift(b, a.kind)
    kind = b.kind if b.lanes else a.kind
    assert kind is MASK or scalar_kind(a.kind) is scalar_kind(b.kind), (a.kind, b.kind)
    assert not (a.lanes and b.lanes) or (a.lanes, a.kind) == (b.lanes, b.kind)
    return a, b, kind


def _past_unrelated_inserts(vector: Value, start: Value, lanes: int) -> Value:
    while vector.op is Op.INSERT and start.constant is not None:
        base, at, data = vector.args
        if at.constant is None or -lanes < start.attr - at.attr < max(data.lanes, 1):
            break
        vector = base
    return vector
