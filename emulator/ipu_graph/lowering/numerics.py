"""Reference arithmetic: compute exactly or in float64, and round once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ipu_graph.shapes import INT8, INT32, Array, DType
from ipu_graph.verify import SUMS, Tolerance


def rounded_once(function: Callable[..., Any], *arrays: Array, dtype: DType | None = None) -> Array:
    """As `dtype`, by default the first array's. int32 wraps, and int8 saturates."""
    arrays = tuple(map(np.asarray, arrays))
    dtype = arrays[0].dtype if dtype is None else dtype
    with np.errstate(all="ignore"):
        result = function(
            *(a.astype(np.float64 if dtype.kind == "f" else np.int64) for a in arrays)
        )
        return np.asarray(np.clip(result, -128, 127) if dtype == INT8 else result).astype(dtype)


def sum_dtype(dtype: DType) -> DType:
    """That of a sum of products."""
    return INT32 if dtype == INT8 else dtype


def sum_tolerance(dtype: DTypeLike | None) -> Tolerance:
    return Tolerance.exact() if dtype is not None and np.dtype(dtype).kind == "i" else SUMS


def maximum(x: Array, y: Array) -> Array:
    return np.where(y > x, y, x)


def minimum(x: Array, y: Array) -> Array:
    return np.where(y < x, y, x)


def largest(x: Array, axis: tuple[int, ...]) -> Any:
    return np.fmax.reduce(x, axis, initial=-np.inf if x.dtype.kind == "f" else -(2**31))


def relu(x: Array) -> Array:
    return np.where(x > 0, x, 0)


def logistic(x: Array) -> Any:
    small = np.exp(-np.abs(x))
    return np.where(x >= 0, 1, small) / (1 + small)


def silu(x: Array) -> Any:
    return x * logistic(x)


def gelu(x: Array) -> Any:
    return x * (0.5 * (1 + np.vectorize(math.erf, [np.float64])(x / math.sqrt(2))))


def softmax(x: Array) -> Any:
    powers = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)
