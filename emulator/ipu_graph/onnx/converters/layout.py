"""Operators that only reshape, cut, join or pad. Most become views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ipu_graph import operators as ops
from ipu_graph.ir.handle import Handle
from ipu_graph.onnx.conversion import Conversion, Value, converts, scalar_of
from ipu_graph.onnx.host import HostValue
from ipu_graph.shapes import ceil_div


@converts("Reshape")
def _reshape(cx: Conversion) -> Value:
    x, shape = cx.tensor(0), cx.constant(1)
    if not cx.attribute("allowzero"):
        shape = [size or x.shape[axis] for axis, size in enumerate(shape)]
    return x.reshape(shape)


@converts("Flatten")
def _flatten(cx: Conversion) -> Value:
    x = cx.tensor(0)
    return x.reshape(math.prod(x.shape[: cx.attribute("axis", 1)]), -1)


@converts("Squeeze", "Unsqueeze")
def _squeeze(cx: Conversion) -> Value:
    x, axes = cx.tensor(0), cx.constant(1, "axes")
    like = np.broadcast_to(0, x.shape)
    if cx.node.op_type == "Squeeze":
        return x.reshape(like.squeeze(None if axes is None else tuple(axes)).shape)
    return x.reshape(np.expand_dims(like, tuple(np.ravel(axes))).shape)


@converts("Transpose")
def _transpose(cx: Conversion) -> Value:
    return cx.tensor(0).transpose(*cx.attribute("perm", ()))


@converts("Expand")
def _expand(cx: Conversion) -> Value:
    x = cx.tensor(0)
    shape = np.broadcast_shapes(x.shape, tuple(cx.constant(1)))
    return np.zeros(shape, np.float32) if 0 in shape else x.broadcast_to(shape)


@converts("Tile")
def _tile(cx: Conversion) -> Value:
    x = cx.tensor(0)
    for axis, times in enumerate(cx.constant(1)):
        x = _taken(x, list(range(x.shape[axis])) * times, axis) if times != 1 else x
    return x


@converts("Slice")
def _slice(cx: Conversion) -> Value:
    x, starts, ends = cx.tensor(0), cx.constant(1, "starts"), cx.constant(2, "ends")
    axes, steps = (
        cx.constant(3, "axes", range(len(starts))),
        cx.constant(4, default=[1] * len(starts)),
    )
    keys = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        keys[axis] = slice(max(start, -x.shape[axis]), end, step)
    return _cut(x, keys)


@converts("Split")
def _split(cx: Conversion) -> Sequence[Value]:
    x, count = cx.tensor(0), len(cx.node.outputs)
    axis = cx.attribute("axis", 0) % x.ndim
    sizes = cx.constant(1, "split") or [ceil_div(x.shape[axis], count)] * count
    ends = pairwise(accumulate(sizes, initial=0))
    return [_cut(x, [*[slice(None)] * axis, slice(start, stop)]) for start, stop in ends]


@converts("Concat")
def _concat(cx: Conversion) -> Value:
    values = enumerate(map(cx.value, range(len(cx.node.inputs))))
    parts = [
        cx.tensor(index) for index, value in values if value is not None and 0 not in value.shape
    ]
    return cx.step(ops.Concatenate, *parts, axis=cx.attribute("axis"))


@converts("Pad")
def _pad(cx: Conversion) -> Value:
    x, pads = cx.tensor(0), cx.constant(1, "pads")
    axes = cx.constant(3, default=range(x.ndim))
    widths = [(0, 0)] * x.ndim
    for position, axis in enumerate(axes):
        widths[axis] = (pads[position], pads[position + len(axes)])
    kept = _cut(
        x, [slice(max(-before, 0), after if after < 0 else None) for before, after in widths]
    )
    x = cx.translation.tensor(kept, cx.layer)
    widths = [(max(before, 0), max(after, 0)) for before, after in widths]
    mode, fill = cx.attribute("mode", "constant"), cx.value(2)
    number = cx.attribute("value", 0.0) if fill is None or 0 in fill.shape else scalar_of(fill)
    padded = cx.step(ops.Pad, x, widths=tuple(widths), mode=mode, value=number or 0.0)
    if number is not None or mode != "constant":
        return padded
    return cx.step(ops.Where, np.pad(np.ones(x.shape, np.int8), widths), padded, cx.tensor(2))


@converts("Gather")
def _gather(cx: Conversion) -> Value:
    x, indices = cx.tensor(0), cx.value(1)
    axis = cx.attribute("axis", 0) % x.ndim
    if not isinstance(indices, HostValue):
        picks = np.asarray(cx.constant(1))
        return _taken(x, picks.ravel().tolist(), axis).reshape(
            *x.shape[:axis], *picks.shape, *x.shape[axis + 1 :]
        )
    count, others = len(indices.shape), [other for other in range(x.ndim) if other != axis]
    found = cx.step(ops.Embedding, x.transpose(axis, *others), cx.tensor(1))
    return found.transpose(
        [*range(count, count + axis), *range(count), *range(count + axis, found.ndim)]
    )


@converts("DepthToSpace")
def _depth_to_space(cx: Conversion) -> Value:
    x, block = cx.tensor(0), cx.attribute("blocksize")
    n, _, h, w = x.shape
    if cx.attribute("mode", "DCR") == "DCR":
        blocks = x.reshape(n, block, block, -1, h, w).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(n, -1, block, block, h, w).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(n, -1, h * block, w * block)


@converts("SpaceToDepth")
def _space_to_depth(cx: Conversion) -> Value:
    x, block = cx.tensor(0), cx.attribute("blocksize")
    n, c, h, w = x.shape
    order = (0, 3, 5, 1, 2, 4) if cx.attribute("mode", "DCR") == "DCR" else (0, 1, 3, 5, 2, 4)
    blocks = x.reshape(n, c, h // block, block, w // block, block).transpose(order)
    return blocks.reshape(n, -1, h // block, w // block)


def _cut(x: Handle, keys: Sequence[slice]) -> Value:
    """An empty part has no data, so it is a constant."""
    shape = np.broadcast_to(0, x.shape)[tuple(keys)].shape
    return np.zeros(shape, np.float32) if 0 in shape else x[tuple(keys)]


def _taken(x: Handle, indices: Sequence[int], axis: int) -> Handle:
    if not indices:
        raise NotImplementedError("its result is empty")
    return x.take(indices, axis)
