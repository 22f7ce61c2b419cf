"""Preparing one tile's part of a staged launch for a call: its rows, their places and its CRs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ipu_graph.compiler.image import Dispatch
from ipu_graph.ir.per_call_values import Values, evaluate
from ipu_graph.ir.recording import Recording, Step
from ipu_graph.ir.staged_actions import Part, Rows, StagedLaunch
from ipu_graph.ir.target import NX8
from ipu_graph.ir.views import MASK, PIECES, RowBuffer
from ipu_graph.runtime.cores import CoreJob
from ipu_graph.runtime.debug_hooks import Shard
from ipu_graph.runtime.dispatch import TileLaunch, cr_words, cycle_limit
from ipu_graph.runtime.row_store import Index, storage_of
from ipu_graph.shapes import FLOAT32, Array
from ipu_lang.isa.formats.cr_words import ds_word, halves_word
from ipu_lang.isa.values import LANES
from ipu_lang.project import RowFormat
from ipu_lang.project.headers.vertex import format_of

_DEFAULTS_CR = 15
"""Its low half is the DS of all lanes, and its high half the QF of the device's format."""


@dataclass(frozen=True, eq=False)
class Transfer:
    buffer: RowBuffer
    index: Index
    rows: slice
    """Those of XMEM."""

    @property
    def count(self) -> int:
        return int(self.rows.stop - self.rows.start)

    def is_same(self, other: Transfer) -> bool:
        if self.buffer is not other.buffer or self.rows != other.rows:
            return False
        if isinstance(self.index, slice) or isinstance(other.index, slice):
            return (
                isinstance(self.index, slice)
                and isinstance(other.index, slice)
                and self.index == other.index
            )
        return bool(np.array_equal(self.index, other.index))


@dataclass(frozen=True, eq=False)
class StagedPart:
    launch: TileLaunch
    loads: tuple[Transfer, ...]
    stores: tuple[Transfer, ...]
    rows: int
    """How many of XMEM it uses."""
    width: int | None


def depends_on_call(part: Part) -> bool:
    terms = (*part.values.values(), part.perf_estimate)
    is_cut = any(rows.count is not None for rows in part.inputs.values())
    return bool(part.extent) or is_cut or not all(isinstance(term, int) for term in terms)


def prepare(
    recording: Recording, step: Step, dispatch: Dispatch, position: int, values: Values, check: bool
) -> StagedPart | None:
    """None if the call's bounds leave the part nothing to do."""
    launch, target = dispatch.launch, recording.device.target
    assert isinstance(launch, StagedLaunch)
    part, outer = launch.parts[position], {**values, "tile_index": position}
    items = _valid_items(part, values)
    if items is not None and not len(items):
        return None
    operands = {**part.inputs, **part.outputs, **part.temps}
    indices = {name: _index(rows, items, values) for name, rows in operands.items()}
    places, end = {}, 0
    for name, index in indices.items():
        places[name] = slice(end, end := end + index.size)
    own = {n: v(outer) if callable(v) else evaluate(v, outer) for n, v in part.values.items()}
    formats = {name: storage_of(rows.buffer, target) for name, rows in operands.items()}
    known = {**{format_of(name): _qf(format) for name, format in formats.items()}, **own}
    known |= {"tile_index": position}
    if "out" in indices:
        known.setdefault("items", len(indices["out"]))
    crs = cr_words(step, dispatch, known, {name: place.start for name, place in places.items()})
    defaults = halves_word(ds_word(LANES, 1, 0, 1), _qf(target.storage()))
    row_bytes, estimate = target.row_bytes, evaluate(part.perf_estimate, outer)
    written = sorted(
        (places[name].start, places[name].stop) for name in {**part.outputs, **part.temps}
    )
    job = CoreJob(
        dispatch.program,
        target.mode,
        (*crs, (_DEFAULTS_CR, defaults)),
        cycle_limit(estimate),
        tuple(range(a * row_bytes, b * row_bytes) for a, b in written) if check else None,
        (("generic", launch.generic),),
    )
    shards = {
        name: Shard(
            places[name].start * row_bytes,
            (*indices[name].shape, LANES) if rows.shape is None else rows.shape,
            FLOAT32,
            _qf(formats[name]) if target.mode == NX8 else None,
            formats[name],
            name in part.inputs,
            name in part.outputs,
        )
        for name, rows in operands.items()
        if indices[name].size and formats[name] not in (MASK, PIECES)
    }
    for name in list(shards):
        if alias := recording.tensor_names.get(operands[name].buffer):
            shards.setdefault(alias, replace(shards[name], is_alias=True))

    def transfers(named: Mapping[str, Rows]) -> tuple[Transfer, ...]:
        return tuple(
            Transfer(rows.buffer, as_index(_index(rows, items, values)), places[name])
            for name, rows in named.items()
        )

    return StagedPart(
        TileLaunch(part.tile, job, estimate, {**outer, **own}, step, launch.name, shards),
        transfers(part.inputs),
        transfers(part.outputs),
        end,
        None if part.width is None else evaluate(part.width, values),
    )


def cut(rows: Rows, values: Values) -> Array:
    """Apply a call's window to the index."""
    start = evaluate(rows.start, values)
    return rows.index[start : None if rows.count is None else start + evaluate(rows.count, values)]


def as_index(index: Array) -> Index:
    """Use a slice where that is the same, as it copies much faster."""
    flat = index.ravel()
    first = int(flat[0]) if flat.size else 0
    if first >= 0 and np.array_equal(flat, np.arange(first, first + flat.size)):
        return slice(first, first + flat.size)
    return flat.astype(np.intp)


def _valid_items(part: Part, values: Values) -> Array | None:
    inside = [along < evaluate(term, values) for along, term in part.extent]
    return np.flatnonzero(np.logical_and.reduce(inside)) if inside else None


def _index(rows: Rows, items: Array | None, values: Values) -> Array:
    return cut(rows, values) if rows.is_shared or items is None else rows.index[items]


@cache
def _qf(format: str) -> int:
    return 0 if format in (MASK, PIECES) else RowFormat.named(format).qf
