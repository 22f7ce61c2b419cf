"""Exchange traffic: the bytes that a copy sends from and to each tile."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Values
from ipu_graph.ir.recording import Download, Exchange, StateWrite
from ipu_graph.ir.views import Buffer, View
from ipu_graph.shapes import Array, DType

_HOST = np.int32(-1)


def traffic(
    copy: Exchange | StateWrite | Download, values: Values
) -> tuple[Counter[int], Counter[int]]:
    """The bytes sent and the bytes received, by tile."""
    if isinstance(copy, Download):
        return _held(copy.source, values), Counter()
    if isinstance(copy, StateWrite):
        return _held(copy.source, values), _held(copy.target, values)
    target, owners, shares = copy.target, _owners(copy.source, values), copy.shares(values)
    sent, received = Counter[int](), Counter[int]()
    for index, tile in enumerate(target.tiles):
        shard = owners[index, ...] if shares is None else owners[index, : shares[index]]
        sent.update(_bytes_by_tile(shard, target.dtype))
        received[tile] = shard.size * target.dtype.itemsize
    return sent, received


def _held(handle: Handle, values: Values) -> Counter[int]:
    return _bytes_by_tile(handle.trimmed(_owners(handle.view, values), values), handle.dtype)


def _owners(view: View, values: Values) -> Array:
    """For each element, the tile that holds it."""
    view = view.lowered()
    source, tiles = view.source, np.array(_HOST)
    if isinstance(source, Buffer):
        tiles = np.array(source.tiles, np.int32).reshape(-1, *(1 for _ in source.shard))
    return view.of(np.broadcast_to(tiles, source.shape), values)


def _bytes_by_tile(owners: Array, dtype: DType) -> Counter[int]:
    counts = np.bincount(owners[owners != _HOST])
    return Counter({int(t): int(counts[t]) * dtype.itemsize for t in np.flatnonzero(counts)})
