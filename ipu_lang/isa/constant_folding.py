"""Constant folding of scalar values."""

from __future__ import annotations

from collections.abc import Callable

from ipu_lang.isa.ops import FOLDS, Op
from ipu_lang.isa.registers import Storage
from ipu_lang.isa.values import ALL_LANES, BOOL, MASK, Value, const, signed

Known = Callable[[Storage, int], int | None]
"""An element's value at the start of the cycle, or None."""


def fold(value: Value, known: Known) -> int | None:
    """The integer or truth that `value` must have, or None."""
    op, args = value.op, value.args
    if value.lanes or value.kind.is_float:
        return None
    if op is Op.CONST:
        number: int = value.attr
        return number
    if op in FOLDS:
        return _combined(value, known)
    if op is Op.ELEMENT and args[0].op is Op.STATE:
        index = fold(args[1], known)
        return None if index is None else known(args[0].attr, index)
    if op not in (Op.SELECT, Op.EITHER, Op.SIGNED, Op.NOT):
        return None
    first = fold(args[0], known)
    if first is None:
        return None
    if op is Op.SIGNED:
        return fold(signed(const(first), value.attr), known)
    if op is Op.NOT:
        return not first if value.kind is BOOL else first ^ ALL_LANES
    return fold(args[1 if first else 2], known)


def _combined(value: Value, known: Known) -> int | None:
    op, (left, right) = value.op, value.args
    if op is Op.SUB and left is right:
        return 0
    a, b = fold(left, known), fold(right, known)
    if a is not None and b is not None:
        number: int = FOLDS[op](a, b)
        return number & ALL_LANES if value.kind is MASK else number
    settling = op is Op.OR
    return settling if left.kind is BOOL and op in (Op.AND, Op.OR) and settling in (a, b) else None
