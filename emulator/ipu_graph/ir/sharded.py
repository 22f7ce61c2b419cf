"""`TileShardedArray`: an array that is sharded over tiles along axis 0."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, replace
from importlib import import_module
from threading import Event, Lock
from typing import Any, overload

import numpy as np

from ipu_graph.ir.device import Tiles, tile_ids
from ipu_graph.ir.handle import Handle, weight
from ipu_graph.ir.indexing import one_key_per_axis, static_index, static_range
from ipu_graph.ir.per_call_values import Scratchpad
from ipu_graph.ir.views import Take
from ipu_graph.shapes import Array, DType, Shape, ShapedArray

pytree_registered = Event()
"""Set once JAX is in use with this package."""

_registration_lock = Lock()


@dataclass(frozen=True, eq=False)
class TileShardedArray:
    """`array[i]` lives on `tiles[i]`."""

    array: Any
    """An ndarray; in a body a `Handle`; under `jax.jit` a tracer."""
    tiles: Tiles

    def __post_init__(self) -> None:
        array, tiles = self.array, tile_ids(self.tiles)
        if sys.modules.get("jax"):
            register_pytree()  # JAX's functions take and return only pytrees
        if isinstance(array, Handle):
            if array.bound is not None:
                raise TypeError(f"{array} is bounded, so it cannot be sharded over fixed tiles")
            array = replace(array, tiles=tiles) if array.tiles else array
        elif not is_traced(array):
            array = np.asarray(array)
        shape = ShapedArray.of(array).shape
        if shape[:1] != (len(tiles),):
            raise ValueError(f"{len(tiles)} tiles need as many entries, but the shape is {shape}")
        object.__setattr__(self, "array", array)
        object.__setattr__(self, "tiles", tiles)

    @property
    def shape(self) -> Shape:
        return tuple(self.array.shape)

    @property
    def dtype(self) -> DType:
        dtype: DType = self.array.dtype
        return dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def num_tiles(self) -> int:
        return len(self.tiles)

    @property
    def tile_shape(self) -> Shape:
        return self.shape[1:]

    def __len__(self) -> int:
        return len(self.tiles)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype, copy=copy)

    def __jax_array__(self) -> Any:
        return import_module("jax.numpy").asarray(self.array)

    @overload
    def reshape(self, *shape: Any) -> TileShardedArray: ...
    @overload
    def reshape(self, *shape: Any, order: str) -> Any: ...
    def reshape(self, *shape: Any, order: str | None = None) -> Any:
        """Axis 0 must stay as it is.

        `numpy.reshape` and `jax.numpy.reshape` call this with `order`. Like the other functions of
        those modules they give a plain array, of any shape.
        """
        if order is not None:
            return self.array.reshape(*shape, order=order)
        return TileShardedArray(self.array.reshape(*shape), self.tiles)

    def __getitem__(self, key: Any) -> TileShardedArray:
        """Axis 0 is kept, and picks tiles. What is left of each shard must be contiguous."""
        first, *inner = one_key_per_axis(key, self.ndim)
        if isinstance(first, Scratchpad):
            raise IndexError("tiles are fixed when a graph is compiled; index `.array` instead")
        _check_contiguous(inner, self.tile_shape)
        if not isinstance(first, slice):
            index = static_index(first, len(self))
            first = slice(index, index + 1)
        tiles, array = tile_ids(self.tiles[first]), self.array[(slice(None), *inner)]
        if isinstance(array, Handle):
            rows = tuple(range(len(self))[first])
            return TileShardedArray(array.moved((len(rows), *array.shape[1:]), Take(rows)), tiles)
        return TileShardedArray(array[first], tiles)


def as_handle(value: Any) -> Handle:
    """In a body: data that is not a handle yet becomes a weight."""
    if isinstance(value, TileShardedArray):
        return replace(as_handle(value.array), tiles=value.tiles)
    return value if isinstance(value, Handle) else weight(value)


def is_traced(value: Any) -> bool:
    """Whether JAX is tracing a value. There is no such value unless the caller imported JAX."""
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(value, jax.core.Tracer)


def _check_contiguous(keys: list[Any], shape: Shape) -> None:
    spans_rows = False
    for key, size in zip(keys, shape, strict=True):
        cut = range(size)[key] if isinstance(key, slice) else static_range(key, size)
        if cut.step != 1 or not cut or (spans_rows and len(cut) < size):
            raise ValueError("a slice of a shard must be one contiguous, non-empty piece")
        spans_rows = spans_rows or len(cut) > 1


def register_pytree() -> None:
    """Make `TileShardedArray` a JAX pytree whose tiles are static."""
    from jax.tree_util import register_pytree_node

    with _registration_lock:
        if not pytree_registered.is_set():  # JAX refuses a second registration
            register_pytree_node(TileShardedArray, lambda s: ((s.array,), s.tiles), _unflatten)
            pytree_registered.set()


def _unflatten(tiles: Tiles, leaves: Any) -> TileShardedArray:
    # JAX also builds trees of placeholders, which would not pass the constructor's checks.
    sharded = object.__new__(TileShardedArray)
    object.__setattr__(sharded, "array", leaves[0])
    object.__setattr__(sharded, "tiles", tiles)
    return sharded
