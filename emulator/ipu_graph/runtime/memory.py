"""The XMEM of a compiled graph's tiles, accessed by buffer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ipu_emu.core.machine import Machine
from ipu_graph.compiler.image import Image
from ipu_graph.ir.views import Buffer
from ipu_graph.runtime.cores import Contents, core_holding
from ipu_graph.shapes import LINE_BYTES, Array, DType, Shape, lines_in
from ipu_lang.isa import Revision
from ipu_lang.isa.values import LANES

_MAX_CORES = 128
"""A core reserves all of XMEM. Further tiles keep only the lines in use, and borrow a core."""


class TileMemory:
    def __init__(self, image: Image, revision: Revision) -> None:
        self._revision = revision
        self._first_lines = image.first_lines
        self.cores: dict[int, Machine] = {}
        self.lines: dict[int, Array] = {}
        """Those in use on each tile, as bytes."""
        for tile, layout in image.layout.items():
            self.lines[tile] = np.zeros((layout.peak_bytes // LINE_BYTES, LINE_BYTES), np.uint8)
            if len(self.cores) < _MAX_CORES:
                self.core(tile)
        for buffer in image.constants:
            assert isinstance(buffer, Buffer) and buffer.data is not None
            self.write(buffer, buffer.data)

    def core(self, tile: int) -> Machine:
        """The tile's own, into whose XMEM its lines move if it had none."""
        if tile not in self.cores:
            self.cores[tile], own = core_holding(self._revision, self.contents(tile))
            self.lines[tile] = own["xmem"]
        return self.cores[tile]

    def contents(self, tile: int) -> Contents:
        return {"xmem": self.lines[tile]}

    def read(self, buffer: Buffer) -> Array:
        """All its shards. This may be the memory itself rather than a copy."""
        start, shape = self._first_lines[buffer], buffer.shard
        shards = [_shaped(self._lanes(t, start, shape, buffer.dtype), shape) for t in buffer.tiles]
        return shards[0][None] if len(shards) == 1 else np.stack(shards)

    def write(self, buffer: Buffer, data: Array, shares: Sequence[int] | None = None) -> None:
        """Each shard, or as many entries of each as its share."""
        start = self._first_lines[buffer]
        for index, tile in enumerate(buffer.tiles):
            shard = data[index, ...] if shares is None else data[index, : shares[index]]
            if shard.size:
                lanes = self._lanes(tile, start, shard.shape, buffer.dtype)
                packed = np.ascontiguousarray(lanes)  # int8 leaves gaps between its lines
                _shaped(packed, shard.shape)[...] = shard
                if packed is not lanes:
                    lanes[:] = packed

    def _lanes(self, tile: int, start: int, shape: Shape, dtype: DType) -> Array:
        return self.lines[tile][start : start + lines_in(shape)].view(dtype)[:, :LANES]


def _shaped(lanes: Array, shape: Shape) -> Array:
    return lanes.reshape(*shape[:-1], -1)[..., : shape[-1]] if shape else lanes[0, 0, ...]
