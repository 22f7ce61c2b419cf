"""NumPy helpers for the operations that need more than one expression."""

from __future__ import annotations

import math
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@lru_cache(maxsize=256)
def mask_lanes(mask: int) -> Array:
    packed = np.frombuffer(mask.to_bytes(16, "little"), np.uint8)
    return np.unpackbits(packed, bitorder="little").view(bool)


def splat(number: Any, dtype: np.dtype[Any], lanes: int) -> Array:
    vector = np.empty(lanes, dtype)
    vector.fill(number)
    return vector


def insert(vector: Array, start: int, lanes: int, data: Any) -> Array:
    vector = vector.copy()
    vector[start : start + lanes] = data
    return vector


def libm(name: str, *args: Any) -> Array:
    """Lane by lane through `math`, as NumPy's own versions differ from C's in the last bit."""
    function = getattr(math, name)

    def overflowing(*numbers: float) -> float:
        try:
            return float(function(*numbers))
        except OverflowError:
            return math.inf

    columns = [arg.tolist() if arg.ndim else repeat(float(arg)) for arg in args]
    try:
        return np.array(list(map(function, *columns)))
    except OverflowError:
        return np.array(list(map(overflowing, *columns)))
