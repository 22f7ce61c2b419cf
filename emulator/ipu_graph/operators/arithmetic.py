"""The operators behind `+`, `-`, `*`, `/` and `@` on handles."""

from __future__ import annotations

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Scratchpad
from ipu_graph.ir.sharded import as_handle
from ipu_graph.operators.built_in import is_staged
from ipu_graph.operators.elementwise import (
    ElementwiseAdd,
    ElementwiseDiv,
    ElementwiseMul,
    ElementwiseSub,
    WithNumber,
)
from ipu_graph.operators.products import GEMM, GEMV, MatMul, WeightedSum
from ipu_graph.shapes import DType

_ELEMENTWISE = {"+": ElementwiseAdd, "-": ElementwiseSub, "*": ElementwiseMul, "/": ElementwiseDiv}


def arithmetic(symbol: str, left: Any, right: Any) -> Handle:
    if isinstance(left, Scratchpad) or isinstance(right, Scratchpad):
        raise TypeError("a per-call value cannot be an operand; use it in a slice")
    if symbol == "@":
        return as_handle(_product(as_handle(left), as_handle(right)))
    if symbol == "/" and isinstance(right, Real):
        with np.errstate(divide="ignore"):
            return _with_number("x * a", left, float(1 / np.float64(right)))
    if symbol == "/" and isinstance(left, Real):
        left = as_handle(np.float32(left)).broadcast_to(right.shape).with_bounds(right.bounds)
    if np.isscalar(right):
        return _with_number(f"x {symbol} a", left, right)
    if np.isscalar(left):
        return _with_number("a - x" if symbol == "-" else f"x {symbol} a", right, left)
    return as_handle(_ELEMENTWISE[symbol].step(left, right))


def _with_number(formula: str, x: Handle, a: Any) -> Handle:
    if not _is_element(a, x.dtype):
        raise TypeError(f"{a!r} is not an element of {x}")
    return as_handle(WithNumber.step(x, formula=formula, a=a))


def _is_element(number: Any, dtype: DType) -> bool:
    """Whether NumPy would combine the two in that dtype, and the number is in its range."""
    with suppress(ArithmeticError), np.errstate(over="raise"):
        return isinstance(number, Real) and (np.zeros((), dtype) + number).dtype == dtype
    return False


def _product(a: Handle, b: Handle) -> Any:
    if is_staged() and (a.ndim != 2 or b.ndim > 2):
        return MatMul.step(a, b)
    operator = GEMV if b.ndim == 1 else GEMM
    if a.ndim != 1:
        return operator.step(a, b)
    if a.bound is None and b.bound is None:
        return operator.step(a.reshape(1, -1), b)[0]
    return WeightedSum.step(a, b)
