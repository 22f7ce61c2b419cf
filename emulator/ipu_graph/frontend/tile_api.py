"""The tile API: put data on tiles of your choice, and run a primitive on each.

In a body each call is a step of the graph. Anywhere else it takes effect at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ipu_graph.frontend.compiled import run_once
from ipu_graph.frontend.custom_primitive import declare_ipu_tile_primitive
from ipu_graph.frontend.graph import jit
from ipu_graph.ir.device import IpuDevice, Tiles, current_device
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.indexing import static_index
from ipu_graph.ir.per_call_values import Scratchpad, Values, evaluate
from ipu_graph.ir.recording import Barrier, Step, current_recording, in_body
from ipu_graph.ir.sharded import TileShardedArray, as_handle, is_traced
from ipu_graph.ir.views import Take
from ipu_graph.lax import primitive_for
from ipu_graph.lowering.placement import is_state, place
from ipu_graph.lowering.primitives import Attributes, Primitive
from ipu_graph.shapes import Array, ShapedArray, frozen_copy
from ipu_graph.staging.launching import Placement
from ipu_graph.staging.selection import copy
from ipu_graph.staging.vertices import as_shards

__all__ = [
    "IpuDevice",
    "ShapedArray",
    "TileShardedArray",
    "declare_ipu_tile_primitive",
    "jit",
    "tile_constant_replicated",
    "tile_constant_sharded",
    "tile_data_barrier",
    "tile_gather",
    "tile_map",
    "tile_put_replicated",
    "tile_put_sharded",
]


def tile_map(
    primitive: Any,
    /,
    *args: TileShardedArray,
    tiles: Iterable[int] | None = None,
    sync: bool = False,
    **attrs: Any,
) -> Any:
    """Run a primitive on each shard. Gives a `TileShardedArray`, or a tuple of them.

    `tiles` is for a primitive with no inputs. `sync` first aligns the clocks of the tiles.
    """
    ours = primitive_for(primitive)
    ids = _common_tiles(ours, args, tiles)
    if not in_body():
        return run_once(
            ours.name, lambda *inputs: tile_map(ours, *inputs, tiles=ids, sync=sync, **attrs), args
        )
    recording, handles = current_recording(), [as_handle(arg) for arg in args]

    def build() -> Sequence[Handle]:
        if sync:
            recording.add(Barrier(ids))
        if recording.device.target.is_staged:
            return ours.lower(handles, ids, attrs)
        return ours.launch(handles, ids, attrs)

    def reference(arrays: Sequence[Array], values: Values) -> list[Array]:
        by_tile = [
            ours.reference([array[i, ...] for array in arrays], _on_tile(attrs, values, i))
            for i in range(len(ids))
        ]
        return [np.stack(shards) for shards in zip(*by_tile, strict=True)]

    step = Step(ours, ours.name, ids, handles, reference, ours.tolerance, ours.is_sum)
    results = tuple(TileShardedArray(result, ids) for result in recording.add_step(step, build))
    return results[0] if len(results) == 1 else results


def _common_tiles(primitive: Primitive, args: Sequence[Any], tiles: Iterable[int] | None) -> Tiles:
    _check_sharded(repr(primitive), args)
    choices = [arg.tiles for arg in args] + ([] if tiles is None else [tiles])
    if not choices:
        raise ValueError(f"{primitive} has no inputs to take its tiles from, so it needs tiles=")
    first, *others = dict.fromkeys(map(current_device().checked, choices))
    if others:
        raise ValueError(f"{primitive} needs the same tiles throughout: {first} and {others[0]}")
    return first


def _on_tile(attrs: Attributes, values: Values, index: int) -> Attributes:
    known = {**values, "tile_index": index}
    return {
        n: evaluate(v.term, known) if isinstance(v, Scratchpad) else v for n, v in attrs.items()
    }


def tile_put_sharded(array: Any, tiles: Iterable[int]) -> TileShardedArray:
    """Entry `i` of axis 0 goes to `tiles[i]`."""
    return _put(_data(array), current_device().checked(tiles))


def tile_put_replicated(array: Any, tiles: Iterable[int]) -> TileShardedArray:
    """A copy on each tile, under a new axis 0."""
    data, ids = _data(array), current_device().checked(tiles)
    if isinstance(data, Handle):
        return _put(data.broadcast_to((len(ids), *data.shape)), ids)
    return _put(data[None].repeat(len(ids), axis=0), ids)


def tile_constant_sharded(data: Any, tiles: Iterable[int]) -> TileShardedArray:
    """As `tile_put_sharded`, for NumPy data that is stored in the image."""
    return _read_only(tile_put_sharded(frozen_copy(data), tiles))


def tile_constant_replicated(data: Any, tiles: Iterable[int]) -> TileShardedArray:
    """As `tile_put_replicated`, for NumPy data that is stored in the image."""
    return _read_only(tile_put_replicated(frozen_copy(data), tiles))


def _read_only(constant: TileShardedArray) -> TileShardedArray:
    if isinstance(constant.array, np.ndarray):
        constant.array.flags.writeable = False
    return constant


def tile_gather(array: Any, indices: Iterable[int], tiles: Iterable[int]) -> TileShardedArray:
    """Entry `indices[i]` of axis 0 goes to `tiles[i]`. The indices are fixed in the image."""
    data, ids = _data(array), current_device().checked(tiles)
    rows = tuple(static_index(index, len(data)) for index in indices)
    if len(rows) != len(ids):
        raise ValueError(f"{len(ids)} tiles need as many indices, not {len(rows)}")
    if isinstance(data, Handle):
        return _put(data.moved((len(rows), *data.shape[1:]), Take(rows)), ids)
    return _put(data[np.array(rows)], ids)


def tile_data_barrier(*arrays: TileShardedArray) -> Any:
    """Align the clocks of the arrays' tiles. Gives the array, or a tuple of them."""
    _check_sharded("tile_data_barrier", arrays)
    ids = current_device().checked(sorted({tile for array in arrays for tile in array.tiles}))

    def record() -> None:
        current_recording().add_plain_step(Step(None, "barrier", ids), Barrier(ids))

    if in_body():
        record()
    else:
        run_once("barrier", record, ())
    return arrays[0] if len(arrays) == 1 else arrays


def _data(array: Any) -> Any:
    """A handle in a body, a tracer under `jax.jit`, and else a copy of the caller's data."""
    data = array.array if isinstance(array, TileShardedArray) else array
    if not in_body():
        return data if is_traced(data) else np.array(data)
    handle = as_handle(data)
    if handle.bound is not None:
        raise TypeError(f"{handle} is bounded, so it cannot be sharded over fixed tiles")
    return handle


def _put(data: Any, tiles: Tiles) -> TileShardedArray:
    sharded = TileShardedArray(data, tiles)
    if not in_body():
        return sharded
    recording = current_recording()

    def build() -> list[Handle]:
        if recording.device.target.is_staged:
            return [copy(Placement.of("put", tiles), as_shards(data), None).reshape(data.shape)]
        return [Handle.of(place(data, tiles, copy=is_state(data)))]

    (result,) = recording.add_step(Step(None, "put", tiles, [data]), build)
    return TileShardedArray(result, tiles)


def _check_sharded(name: str, arrays: Sequence[Any]) -> None:
    for array in arrays:
        if not isinstance(array, TileShardedArray):
            raise TypeError(
                f"{name} takes TileShardedArrays, not {type(array).__name__}; "
                "make one with tile_put_sharded or tile_put_replicated"
            )
