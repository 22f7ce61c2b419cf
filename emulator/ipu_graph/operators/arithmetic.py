"""The operators behind `+`, `-`, `*` and `@` on handles."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ipu_graph.handle import Handle, weight
from ipu_graph.operators.elementwise import ElementwiseAdd, ElementwiseMul, ElementwiseSub
from ipu_graph.operators.products import GEMM, GEMV
from ipu_graph.scratchpad import Scratchpad
from ipu_graph.sharded import as_handle

_ELEMENTWISE = {"+": ElementwiseAdd, "-": ElementwiseSub, "*": ElementwiseMul}


def arithmetic(symbol: str, left: Any, right: Any) -> Handle:
    if isinstance(left, Scratchpad) or isinstance(right, Scratchpad):
        raise TypeError("a per-call value cannot be an operand; use it in a slice")
    if symbol == "@":
        return as_handle(_product(as_handle(left), as_handle(right)))
    return as_handle(_ELEMENTWISE[symbol].step(_filled(left, right), _filled(right, left)))


def _filled(value: Any, like: Any) -> Any:
    """A number stands for a tensor like the other operand."""
    if not np.isscalar(value):
        return value
    if np.result_type(value, like.dtype) != like.dtype:
        raise TypeError(f"{value!r} is not an element of {like}")
    filled = weight(np.array(value, like.dtype)).broadcast_to(like.shape)
    return replace(filled, bound=like.bound)


def _product(a: Handle, b: Handle) -> Any:
    operator = GEMV if b.ndim == 1 else GEMM
    return operator.step(a.reshape(1, -1), b)[0] if a.ndim == 1 else operator.step(a, b)
