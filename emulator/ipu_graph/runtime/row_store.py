"""`RowStore`: the encoded rows of a staged buffer, or of a tile's XMEM."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from ipu_emu import nx8
from ipu_graph.ir.target import NX8, Target
from ipu_graph.ir.views import MASK, PIECES, RowBuffer
from ipu_graph.shapes import FLOAT32, Array
from ipu_lang.isa.values import LANES

Index = Array | slice


@dataclass(frozen=True, eq=False)
class RowStore:
    data: Array
    """`[row, 128]`: floats, or NX8 codes."""
    meta: Array | None

    @classmethod
    def of(cls, buffer: RowBuffer, target: Target) -> RowStore:
        """Make one that holds zeros. It has one more row, which stays zero for `PADDING`."""
        if target.mode != NX8:
            return cls(np.zeros((buffer.rows + 1, LANES), FLOAT32), None)
        code, meta = _zero(buffer.format)
        return cls(
            np.full((buffer.rows + 1, LANES), code, np.uint8),
            np.full(buffer.rows + 1, meta, np.uint16),
        )

    def copy_from(self, where: Index, source: RowStore, which: Index) -> None:
        _copy(self.data, where, source.data, which)
        if self.meta is not None and source.meta is not None:
            _copy(self.meta, where, source.meta, which)

    def encode(self, buffer: RowBuffer, values: Array) -> None:
        """Fill it with a tensor. Raises `ValueError` for a NaN in NX8."""
        rows, shape = slice(buffer.rows), buffer.shape or (1,)
        is_mask = buffer.format in (MASK, PIECES)
        if self.meta is None and not is_mask:
            lanes = self.data[rows]
        else:
            lanes = np.full((buffer.rows, LANES), -1 if buffer.format == PIECES else 0, FLOAT32)
        lanes.reshape(*shape[:-1], -1)[..., : shape[-1]] = values.reshape(shape)
        if is_mask:
            chosen = [lanes != 0, lanes == 0, np.ones_like(lanes, bool)]
            masks = chosen if buffer.format == MASK else [lanes == number for number in range(8)]
            bits = np.packbits(np.concatenate(masks, axis=1), axis=1, bitorder="little")
            self.data[rows].view(np.uint8)[:, : bits.shape[1]] = bits
        elif self.meta is not None:
            if np.isnan(lanes).any():
                where = np.argwhere(np.isnan(values))[0].tolist()
                raise ValueError(f"`{buffer.name}` has a NaN at {where}, which NX8 cannot hold")
            self.data[rows], self.meta[rows] = nx8.encode(lanes, buffer.format)

    def decode(self, buffer: RowBuffer) -> Array:
        """Give all elements, by address."""
        if self.meta is None:
            return self.data.ravel()
        values = nx8.decode(self.data, self.meta, buffer.format)
        # A row of zeros reads as 2^-127, which no user should have to see.
        values[(self.meta & 0xFF) == 0] = 0
        return values.ravel()


def storage_of(buffer: RowBuffer, target: Target) -> str:
    """Give `MASK`, `PIECES`, `fp32` or an NX8 format."""
    return buffer.format if buffer.format in (MASK, PIECES) else target.storage(buffer.format)


def _copy(target: Array, where: Index, source: Array, which: Index) -> None:
    if isinstance(where, slice) and not isinstance(which, slice):
        source.take(which, axis=0, out=target[where], mode="wrap")
    else:
        target[where] = source[which]


@cache
def _zero(format: str) -> tuple[int, int]:
    """Find the code and the metadata of a row that reads as exact zeros."""
    if format in (MASK, PIECES):
        return 0, 0
    row = nx8.encode(np.eye(1, LANES, dtype=FLOAT32), format)
    return int(row.codes[0, 1]), int(row.meta[0])
