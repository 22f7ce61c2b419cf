"""The types and the primitive operations of the value graph."""

from __future__ import annotations

import operator
from collections.abc import Callable
from enum import Enum, auto
from string import ascii_lowercase
from typing import Any

LANES = 128


class Kind(Enum):
    """The type of a scalar or a lane. Apart from `MASK`, the values are NumPy's names."""

    BOOL = "bool"
    INT = "int64"
    MASK = "mask"  # a scalar with one bit per lane
    I8 = "int8"
    U8 = "uint8"
    U16 = "uint16"
    I32 = "int32"
    U32 = "uint32"
    F16 = "float16"  # only ever converted to F32
    F32 = "float32"
    F64 = "float64"

    def __init__(self, name: str) -> None:
        self.is_float = name.startswith("float")
        self.is_signed = name.startswith("int")
        self.bits = {"bool": 1, "mask": LANES}.get(name) or int(name.lstrip(ascii_lowercase))
        self.size = self.bits // 8

    __hash__ = object.__hash__


class OpClass(Enum):
    """How the lanes of a result depend on the lanes of the arguments."""

    LEAF = auto()
    """It has no arguments."""
    LANE_WISE = auto()
    """Each lane is computed from the same lane of the arguments."""
    MOVEMENT = auto()
    """Bits are copied unchanged, possibly to other lanes."""
    REDUCTION = auto()
    """One scalar is computed from all lanes."""
    COMPOSITE = auto()
    """It stands for a graph of other operations."""


class Op(Enum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[Any]) -> int:
        return count + 1

    CONST = auto(), OpClass.LEAF  # attr: a number, or a tuple of them
    STATE = auto(), OpClass.LEAF  # attr: a Storage; its contents when the cycle starts

    ADD = auto(), OpClass.LANE_WISE
    SUB = auto(), OpClass.LANE_WISE
    MUL = auto(), OpClass.LANE_WISE
    DIV = auto(), OpClass.LANE_WISE
    AND = auto(), OpClass.LANE_WISE
    OR = auto(), OpClass.LANE_WISE
    SHL = auto(), OpClass.LANE_WISE
    SHR = auto(), OpClass.LANE_WISE
    MIN = auto(), OpClass.LANE_WISE
    MAX = auto(), OpClass.LANE_WISE
    LT = auto(), OpClass.LANE_WISE
    LE = auto(), OpClass.LANE_WISE
    EQ = auto(), OpClass.LANE_WISE
    NE = auto(), OpClass.LANE_WISE
    NOT = auto(), OpClass.LANE_WISE
    SELECT = auto(), OpClass.LANE_WISE
    SIGNED = auto(), OpClass.LANE_WISE  # attr: a width in bits
    CONVERT = auto(), OpClass.LANE_WISE
    FINITE = auto(), OpClass.LANE_WISE
    SQRT = auto(), OpClass.LANE_WISE
    RINT = auto(), OpClass.LANE_WISE
    LIBM = auto(), OpClass.LANE_WISE  # attr: the C function's name
    TABLE = auto(), OpClass.LANE_WISE  # attr: the function that is tabulated

    EITHER = auto(), OpClass.MOVEMENT
    BITCAST = auto(), OpClass.MOVEMENT
    SPLAT = auto(), OpClass.MOVEMENT
    ELEMENT = auto(), OpClass.MOVEMENT
    SLICE = auto(), OpClass.MOVEMENT
    INSERT = auto(), OpClass.MOVEMENT
    CONCAT = auto(), OpClass.MOVEMENT
    SHUFFLE = auto(), OpClass.MOVEMENT  # attr: the lane that each result lane copies

    SUM = auto(), OpClass.REDUCTION
    GREATEST = auto(), OpClass.REDUCTION
    ANY = auto(), OpClass.REDUCTION
    ALL = auto(), OpClass.REDUCTION

    CALL = auto(), OpClass.COMPOSITE  # attr: a function that builds values, and which of them

    op_class: OpClass

    def __new__(cls, number: int, op_class: OpClass) -> Op:
        member = object.__new__(cls)
        member._value_ = number  # pickles of version 0.1.0 look an operation up by its number
        member.op_class = op_class
        return member

    __hash__ = object.__hash__


FOLDS: dict[Op, Callable[[Any, Any], Any]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.SHL: operator.lshift,
    Op.SHR: operator.rshift,
    Op.MIN: min,
    Op.MAX: max,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
}
"""The binary operations that fold on constant integers."""

COMPARISONS = frozenset({Op.LT, Op.LE, Op.EQ, Op.NE})
