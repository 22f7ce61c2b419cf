"""Tensor placement: the exchanges that give a kernel its operands in the shape it needs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from ipu_graph.ir.device import Tiles, tile_ids
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import TILE_INDEX, Count, clamp, term_of
from ipu_graph.ir.recording import Exchange, current_recording
from ipu_graph.ir.target import check_format
from ipu_graph.ir.views import PADDING, Buffer, Pad, Repeat, Reshape, Tensor, View
from ipu_graph.shapes import TILE_LINES, Array, ShapedArray, ceil_div, frozen_copy
from ipu_lang.isa.values import LANES


def place(handle: Handle, tiles: Tiles, share: Count | None = None, copy: bool = False) -> Buffer:
    """A buffer that holds `handle[i]` on `tiles[i]`, or the first `share` entries of it."""
    recording, view = current_recording(), handle.view.lowered()
    source, term = view.source, None if share is None else term_of(share)
    is_replicated = any(isinstance(move, Repeat) for move in view.moves[-1:])
    buffer = Buffer(source.name, tiles, handle.shape[1:], handle.dtype, is_replicated=is_replicated)
    if view.is_static and isinstance(source, Tensor) and source.data is not None:
        stored = replace(buffer, role="constant", data=view.of(source.data, {}))
        return recording.placed.setdefault((view, tiles), stored)
    if view.is_static and isinstance(source, Buffer) and not copy:
        if (source.tiles, source.shape) == (tiles, buffer.shape) and view.keeps_order:
            return source
        if (line := _line_within(source, view, buffer)) is not None:
            return replace(buffer, within=(source, line))
    if not (copy or is_state(handle)):
        known = recording.placed.setdefault((view, tiles, term), buffer)
        if known is not buffer:
            return known
    recording.add(Exchange(view, buffer, term))
    return buffer


def constant(name: str, data: Array, tiles: Tiles) -> Buffer:
    """The same read-only shard on each tile."""
    copies = np.broadcast_to(frozen_copy(data), (len(tiles), *data.shape))
    buffer = Buffer(name, tiles, data.shape, data.dtype, "constant", copies)
    key = (data.tobytes(), data.shape, data.dtype, tiles)
    return current_recording().placed.setdefault(key, buffer)


def is_state(handle: Handle) -> bool:
    """Whether a later step may change what it shows."""
    return handle.view.source.role == "state"


def _line_within(source: Buffer, view: View, target: Buffer) -> int | None:
    """The line of `source` from which it is already laid out as `target` would be."""
    if max(source.lines, target.lines) > TILE_LINES:
        return None  # it fits no tile, and its addresses might not fit the host
    addresses = view.of(source.addresses(), {})
    shifts = (addresses - target.addresses())[addresses != PADDING]
    line, lane = divmod(int(shifts[0]), LANES)
    fits = 0 <= line <= source.lines - target.lines and set(target.tiles) <= set(source.tiles)
    return line if fits and lane == 0 and (shifts == shifts[0]).all() else None


@dataclass(frozen=True)
class Spread:
    """An axis 0 cut into contiguous blocks, one for each tile."""

    tiles: Tiles
    length: int
    valid: Count
    unit: int = 1
    """A block is a multiple of this, unless it is the whole axis."""

    @classmethod
    def of(cls, like: Handle | ShapedArray, tiles: Tiles, valid: Count) -> Spread:
        """By rows, or by whole lines if there is only one axis."""
        return cls(tiles, like.shape[0], valid, LANES if like.ndim == 1 else 1)

    @property
    def block(self) -> int:
        return min(ceil_div(self.length, len(self.tiles) * self.unit) * self.unit, self.length)

    @property
    def share(self) -> Count:
        """How many entries of a tile's block are valid."""
        if len(self.tiles) == 1:
            return self.valid
        return clamp(self.valid - TILE_INDEX * self.block, 0, self.block)

    def deal(self, handle: Handle, *, copy: bool = False) -> Buffer:
        """Give each tile its block."""
        shape = (len(self.tiles), self.block, *handle.shape[1:])
        blocks = handle.moved(shape, Pad(len(self.tiles) * self.block), Reshape(shape))
        return place(blocks, self.tiles, self.share, copy)

    def replicate(self, handle: Handle) -> Buffer:
        """Give all of a tensor to each tile that has a share."""
        share = clamp(self.share, 0, 1) * len(handle)
        return place(handle.broadcast_to((len(self.tiles), *handle.shape)), self.tiles, share)

    def join(self, blocks: Buffer) -> Handle:
        """The inverse of `deal`."""
        return Handle.of(blocks).reshape(-1, *blocks.shard[1:])[: self.length]


def state(
    shape: Iterable[int],
    dtype: DTypeLike = np.float32,
    name: str | None = None,
    tiles: Iterable[int] = (0,),
    format: str | None = None,
) -> Handle:
    """A tensor that starts at zero and lasts from call to call. `Copy.step` writes to it."""
    like, ids, name = ShapedArray(shape, dtype), tile_ids(tiles), name or "state"
    rows = ShapedArray(like.shape or (1,), dtype)
    spread = Spread.of(rows, ids, rows.shape[0])
    buffer = Buffer(name, ids, (spread.block, *rows.shape[1:]), like.dtype, "state")
    home = spread.join(buffer).reshape(like.shape).view
    tensor = Tensor(
        "state", name, like.shape, like.dtype, None, home, format and check_format(format)
    )
    return replace(Handle.of(tensor), tiles=ids)
