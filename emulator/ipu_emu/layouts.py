"""Tensors as rows of 128 lanes, in the layouts that library kernels use."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipu_lang.isa.values import LANES
from ipu_lang.project.rows import Layout, Shape

Index = NDArray[np.intp]

_FLOAT32 = np.finfo(np.float32)
_SPARE = -1
_OUTSIDE = -2
_BLOCK_ROWS = 2048
_BY_FIRST_AXIS = ("tiled", "halo_tiled", "conv_weight_groups")
"""The layouts in which each index of the first axis has consecutive rows of its own."""


class Block(NamedTuple):
    """A part of a tensor that the same layout stores in consecutive rows."""

    start: int
    """The flat index of its first element."""
    shape: Shape
    row: int

    @property
    def elements(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))


def pack(tensor: ArrayLike, layout: Layout) -> NDArray[np.float32]:
    """Lay a tensor out as `[rows, 128]`, clamped to binary32's finite range and rounded to it.

    Raises `ValueError` if the shape does not suit the layout.
    """
    with np.errstate(invalid="ignore"):  # a signalling NaN
        values = np.asarray(tensor, dtype=np.float64)
    # `_OUTSIDE` and `_SPARE` index the two values after the tensor's own.
    choices = np.append(values, [_FLOAT32.min, layout.pad])
    lanes: NDArray[np.float32] = np.clip(choices, _FLOAT32.min, _FLOAT32.max).astype(np.float32)
    return lanes[_sources(values.shape, layout)]


def crop(rows: ArrayLike, shape: Shape, layout: Layout) -> NDArray[np.float32]:
    """Read a tensor back from its rows: the inverse of `pack`."""
    return np.asarray(rows, dtype=np.float32).reshape(-1)[positions(shape, layout)]


def positions(shape: Shape, layout: Layout) -> Index:
    """For each element, `128 * row + lane` of the lane that `crop` reads it from."""
    sources = _sources(shape, layout)
    if layout.name == "halo_tiled":
        # A halo repeats the columns of the neighbouring tiles.
        sources[:, : layout.padding] = sources[:, LANES - layout.padding :] = _SPARE
    lanes = np.flatnonzero(sources >= 0)
    found = np.empty(math.prod(shape), dtype=np.intp)
    found[sources.reshape(-1)[lanes]] = lanes
    return found.reshape(shape)


def blocks(shape: Shape, layout: Layout) -> Iterator[Block]:
    """Split a tensor in row order, as packing takes many times the memory of what is packed.

    A layout that interleaves the first axis with others gives one block.
    """
    size, run = math.prod(shape), shape[-1] if shape else 1
    if layout.name == "plain" and run > _BLOCK_ROWS * LANES:
        for index in range(size // run):
            for column in range(0, run, _BLOCK_ROWS * LANES):
                row = index * layout.rows((run,)) + column // LANES
                yield Block(index * run + column, (min(_BLOCK_ROWS * LANES, run - column),), row)
        return
    part: Shape
    if layout.name == "plain":
        part = (run,)
    elif layout.name == "lane0_rows":
        part = ()
    elif layout.name == "channel_major":
        part = shape[-3:]
    elif layout.name in _BY_FIRST_AXIS:
        part = shape[1:]
    else:
        yield Block(0, shape, 0)
        return
    count, rows = size // math.prod(part), layout.rows((1, *part))
    step = max(_BLOCK_ROWS // rows, 1)
    for index in range(0, count, step):
        yield Block(index * math.prod(part), (min(step, count - index), *part), index * rows)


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
