"""Tracing: running a graph's body on handles to record its steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ipu_emu.core.float_mode import gradual_underflow
from ipu_graph.ir.device import IpuDevice, Tiles
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.recording import Download, Recording, Step
from ipu_graph.ir.sharded import TileShardedArray, as_handle, is_traced
from ipu_graph.ir.views import Tensor
from ipu_graph.shapes import ShapedArray


@dataclass(frozen=True)
class Argument:
    """All that a recording may depend on in an array."""

    like: ShapedArray
    tiles: Tiles | None = None

    @classmethod
    def of(cls, array: Any) -> Argument:
        tiles = array.tiles if isinstance(array, TileShardedArray) else None
        return cls(ShapedArray.of(array if hasattr(array, "dtype") else np.asarray(array)), tiles)

    @classmethod
    def described(cls, shape: Any) -> Argument:
        """By a shape, which means float32; by `(shape, dtype)`; or by an example."""
        match shape:
            case [tuple() | list() as sizes, dtype]:
                return cls(ShapedArray(sizes, dtype))
        return cls.of(shape) if hasattr(shape, "dtype") else cls(ShapedArray(shape, np.float32))


def data_of(array: Any) -> Any:
    """An argument's ndarray, or its JAX tracer."""
    data = array.array if isinstance(array, TileShardedArray) else array
    return data if is_traced(data) else np.asarray(data)


def trace(
    name: str, body: Callable[..., Any], arguments: Mapping[str, Argument], device: IpuDevice
) -> Recording:
    recording, inputs = Recording(name, device), list[Any]()
    for key, argument in arguments.items():
        handle = recording.add_input(Tensor("input", key, argument.like.shape, argument.like.dtype))
        tiles = argument.tiles
        inputs.append(handle if tiles is None else TileShardedArray(handle, device.checked(tiles)))
    with gradual_underflow():
        returned = recording.run_body(lambda: body(*inputs))
    recording.returns_tuple = isinstance(returned, tuple | list)
    results = returned if recording.returns_tuple else () if returned is None else (returned,)
    for result in results:
        recording.outputs.append(_output(name, result))
        recording.output_tiles.append(
            result.tiles if isinstance(result, TileShardedArray) else None
        )
    download = Step(None, "output", (), recording.outputs)
    recording.add_plain_step(download, *map(Download, recording.outputs))
    return recording


def _output(graph: str, result: Any) -> Handle:
    if not isinstance(result, Handle | TileShardedArray):
        raise TypeError(
            f"{graph} must return a handle, a TileShardedArray, a tuple of them or None, "
            f"not {type(result).__name__}"
        )
    handle = as_handle(result)
    if (source := handle.view.source).role in ("input", "weight"):
        raise TypeError(
            f"{graph} returns the {source.role} `{source.name}`, which no step has brought to a "
            "tile; return Copy.step() of it"
        )
    return handle


def packaged(recording: Recording, arrays: Sequence[Any]) -> Any:
    """Outputs, in the form in which the body returned them."""
    results = tuple(
        array if tiles is None else TileShardedArray(array, tiles)
        for array, tiles in zip(arrays, recording.output_tiles, strict=True)
    )
    return results if recording.returns_tuple else results[0] if results else None
