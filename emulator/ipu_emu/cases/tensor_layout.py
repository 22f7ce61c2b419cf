"""Packing of tensors into rows of 128 lanes, in the layouts of library kernels."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipu_lang.isa.values import LANES
from ipu_lang.project.tensor_layout import Layout, Shape
from ipu_lang.records import record

Index = NDArray[np.intp]

_FLOAT32 = np.finfo(np.float32)
_SPARE = -1
_OUTSIDE = -2
_BLOCK_ROWS = 2048


@record
class CustomLayout(Layout, ABC):
    """A layout that moves the data itself, and only ever a whole tensor."""

    @abstractmethod
    def to_rows(self, tensor: NDArray[np.float64]) -> NDArray[np.float64]: ...

    @abstractmethod
    def from_rows(self, rows: NDArray[np.float64], shape: Shape) -> NDArray[np.float64]: ...


class Block(NamedTuple):
    """A part of a tensor that lies in consecutive rows."""

    elements: Index
    """The flat index of each of its elements in the tensor, in the block's shape."""
    layout: Layout
    row: int


def pack(tensor: ArrayLike, layout: Layout) -> NDArray[np.float32]:
    """Lay a tensor out as `[rows, 128]`, clamped to binary32's finite range and rounded to it.

    Raises `ValueError` if the shape does not suit the layout.
    """
    with np.errstate(invalid="ignore"):  # a signalling NaN
        values = np.asarray(tensor, dtype=np.float64)
    if isinstance(layout, CustomLayout):
        return _clamped(layout.to_rows(values))
    # `_OUTSIDE` and `_SPARE` index the two values after the tensor's own.
    choices = np.append(values, [_FLOAT32.min, layout.pad])
    return _clamped(choices)[_sources(values.shape, layout)]


def _clamped(values: NDArray[np.float64]) -> NDArray[np.float32]:
    return np.clip(values, _FLOAT32.min, _FLOAT32.max).astype(np.float32)


def crop(rows: ArrayLike, shape: Shape, layout: Layout) -> NDArray[np.float32]:
    """Read a tensor back from its rows: the inverse of `pack`."""
    if isinstance(layout, CustomLayout):
        with np.errstate(all="ignore"):
            lanes = np.array(rows, dtype=np.float64).reshape(-1, LANES)
            return layout.from_rows(lanes, shape).astype(np.float32)
    return np.asarray(rows, dtype=np.float32).reshape(-1)[positions(shape, layout)]


def positions(shape: Shape, layout: Layout) -> Index:
    """For each element, `128 * row + lane` of the lane that `crop` reads it from."""
    if isinstance(layout, CustomLayout):
        every_lane = np.arange(layout.rows(shape) * LANES, dtype=np.float64).reshape(-1, LANES)
        return (
            layout.from_rows(every_lane.copy(), shape).astype(np.intp).clip(0, every_lane.size - 1)
        )
    sources = _sources(shape, layout)
    if layout.name == "halo_tiled":
        # A halo repeats the columns of the neighbouring tiles.
        sources[:, : layout.padding] = sources[:, LANES - layout.padding :] = _SPARE
    lanes = np.flatnonzero(sources >= 0)
    found = np.empty(math.prod(shape), dtype=np.intp)
    found[sources.reshape(-1)[lanes]] = lanes
    return found.reshape(shape)


def blocks(shape: Shape, layout: Layout) -> Iterator[Block]:
    """Split a tensor in row order, as packing takes many times the memory of what is packed."""
    if isinstance(layout, CustomLayout):
        yield Block(np.arange(math.prod(shape), dtype=np.intp).reshape(shape), layout, 0)
        return
    plain = replace(layout, name="plain")
    runs = (math.prod(shape[:-1]), shape[-1] if shape else 1)
    match layout.name, shape:
        case ("plain", _) | ("transposed", [] | [_]):
            yield from _plain_blocks(runs, plain)
        case "transposed", _:
            yield from _slices(shape, layout, axis=len(shape) - 1)
        case "tiled_guard", _:
            yield from _slices((shape[0] - 1, *shape[1:]), plain, axis=0)
            last = _indices(shape, 0, range(shape[0] - 1, shape[0]))
            yield Block(last, layout, plain.rows((shape[0] - 1, *shape[1:])))
        case "lane0_rows", _:
            yield from _slices((math.prod(shape),), layout, axis=0)
        case "channel_major", (_, _, _):
            yield from _slices(shape, layout, axis=1)
        case "chunk_interleaved", (_, _, width):
            yield from _slices(shape, layout, axis=1, unit=LANES // width)
        case _:
            yield from _slices(shape, layout, axis=0)


def _plain_blocks(shape: Shape, layout: Layout) -> Iterator[Block]:
    count, length = shape
    rows = layout.rows((length,))
    if rows <= _BLOCK_ROWS:
        yield from _slices(shape, layout, axis=0)
        return
    for run in range(count):
        for block in _slices((length,), layout, axis=0, unit=LANES):
            yield Block(block.elements + run * length, layout, block.row + run * rows)


def _slices(shape: Shape, layout: Layout, axis: int, unit: int = 1) -> Iterator[Block]:
    """Split along an axis on which each `unit` indices have consecutive rows of their own."""
    rows = layout.rows((*shape[:axis], unit, *shape[axis + 1 :]))
    step = unit * max(_BLOCK_ROWS // rows, 1)
    for start in range(0, shape[axis], step):
        taken = range(start, min(start + step, shape[axis]))
        yield Block(_indices(shape, axis, taken), layout, start // unit * rows)


def _indices(shape: Shape, axis: int, taken: range) -> Index:
    """List the flat indices of a slice along one axis."""
    axes = [np.arange(size) for size in (*shape[:axis], len(taken), *shape[axis + 1 :])]
    axes[axis] += taken.start
    return np.asarray(np.ravel_multi_index(np.ix_(*axes), shape))


def seeded(seed: int, shape: Shape, bounds: tuple[float, float]) -> NDArray[np.float64]:
    """Uniform data, the same as the reference toolchain draws for a library kernel's input."""
    low, high = bounds
    return low + (high - low) * np.random.default_rng(seed).random(shape)


def _sources(shape: Shape, layout: Layout) -> Index:
    """For each lane of each row, the flat index of its element, or `_SPARE` or `_OUTSIDE`."""
    count = layout.rows(shape)
    index = np.arange(math.prod(shape), dtype=np.intp).reshape(shape or 1)
    match layout.name:
        case "transposed":
            index = index.T
        case "channel_major":
            index = index.swapaxes(-3, -2)
        case "chunk_interleaved":
            index = _chunks(index.reshape(shape[0], -1), LANES).swapaxes(0, 1)
        case "tiled":
            index = _chunks(index, layout.tile_width)
        case "halo_tiled":
            index = _halo_tiles(index, layout.padding, layout.tile_width)
        case "tiled_guard":
            index = np.concatenate([index, np.full_like(index[:1], _SPARE)])
        case "lane0_rows":
            index = index.reshape(-1, 1)
        case "conv_weight_groups":
            taps = shape[2] * shape[3]
            index = _chunks(index.reshape(shape[0], -1), LANES // taps * taps)
    return _chunks(index, LANES).reshape(count, LANES)


def _chunks(index: Index, width: int) -> Index:
    """Cut the last axis into pieces of one width, filling the last piece with spare lanes."""
    margins = [(0, 0)] * (index.ndim - 1) + [(0, -index.shape[-1] % width)]
    return np.pad(index, margins, constant_values=_SPARE).reshape(*index.shape[:-1], -1, width)


def _halo_tiles(index: Index, padding: int, width: int) -> Index:
    margins = [(0, 0), (padding, padding), (padding, padding + -index.shape[2] % width)]
    framed = np.pad(index, margins, constant_values=_OUTSIDE)
    return np.lib.stride_tricks.sliding_window_view(framed, LANES, axis=2)[:, :, ::width]
