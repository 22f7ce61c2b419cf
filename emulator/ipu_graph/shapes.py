"""Shapes and dtypes, and how a shard lies in the lines of a tile's memory."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ipu_lang.isa import REVISIONS, VERTEX_DEFAULT
from ipu_lang.isa.values import LANES
from ipu_lang.project.tensor_layout import Layout

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]

FLOAT32, INT32, INT8 = DTYPES = (np.dtype("float32"), np.dtype("int32"), np.dtype("int8"))

LINE_BYTES = LANES * FLOAT32.itemsize
"""In every dtype, as a store always writes this much. int8 fills the first quarter."""
TILE_LINES = REVISIONS[VERTEX_DEFAULT].places["xmem"].register.size // LINE_BYTES


@dataclass(frozen=True, init=False)
class ShapedArray:
    """A shape and a dtype, without data."""

    shape: Shape
    dtype: DType

    def __init__(self, shape: Iterable[int], dtype: DTypeLike) -> None:
        if not isinstance(shape, Iterable):
            raise TypeError(f"a shape is a tuple of integers, not {shape!r}")
        sizes = tuple(integer(size, "a size") for size in shape)
        if any(size < 1 for size in sizes):
            raise ValueError(f"every axis needs at least one element, but the shape is {sizes}")
        if np.dtype(dtype) not in DTYPES:
            raise TypeError(
                f"tiles hold float32, int32 or int8, not {np.dtype(dtype)}; convert with astype()"
            )
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "dtype", np.dtype(dtype))

    @staticmethod
    def of(like: Any) -> ShapedArray:
        """Of anything that has a `shape` and a `dtype`."""
        if not (hasattr(like, "shape") and hasattr(like, "dtype")):
            raise TypeError(f"expected an array or a ShapedArray(shape, dtype), not {like!r}")
        return ShapedArray(like.shape, like.dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


def integer(value: Any, what: str) -> int:
    """Raises `TypeError` for a float or a bool, even one that equals an integer."""
    if not isinstance(value, bool):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise TypeError(f"{what} must be an integer, not {value!r}")


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def lines_per_row(shape: Shape) -> int:
    """The last axis is padded to whole lines, and a scalar takes one."""
    return ceil_div(shape[-1], LANES) if shape else 1


def lines_in(shape: Shape) -> int:
    return Layout().rows(shape)


def lane_offsets(shape: Shape) -> Array:
    """For each element of a shard, its line times 128 plus its lane."""
    lanes = np.arange(lines_in(shape) * LANES, dtype=np.int64).reshape(*shape[:-1], -1)
    return lanes[..., : shape[-1]] if shape else lanes[..., 0]


def pitch(dtype: DType) -> int:
    """The XMEM rows in a line, as a kernel of this dtype counts them."""
    return LINE_BYTES // (LANES * dtype.itemsize)


def frozen_copy(data: Any) -> Array:
    """Data that later changes to the caller's array cannot reach."""
    is_frozen = isinstance(data, np.ndarray) and not data.flags.writeable and _is_final(data.base)
    array = data if is_frozen else np.array(data)
    ShapedArray.of(array)
    array.flags.writeable = False
    return array


def _is_final(base: object) -> bool:
    """Whether nothing can write to the memory of a read-only array, so that it needs no copy."""
    if isinstance(base, np.ndarray):
        return not base.flags.writeable and _is_final(base.base)
    return base is None or isinstance(base, bytes)
