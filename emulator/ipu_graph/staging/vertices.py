"""Launching a user's vertex on a staged target."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ipu_graph.errors import CompileError
from ipu_graph.ir.handle import Handle, weight
from ipu_graph.ir.per_call_values import Count, term_of
from ipu_graph.ir.recording import current_recording
from ipu_graph.ir.staged_actions import Part, Rows, StagedLaunch
from ipu_graph.lowering.vertices import VertexFile
from ipu_graph.shapes import FLOAT32, ShapedArray
from ipu_graph.staging.launching import Placement, target
from ipu_graph.staging.operands import rows_of
from ipu_lang.project.headers.vertex import FLOAT_LINE, VertexOperand


def launch_vertex(
    at: Placement,
    file: VertexFile,
    operands: Mapping[str, Mapping[str, Any]],
    attributes: Mapping[str, Any],
    estimate: Count,
    *,
    optimize: bool,
    generic: str | None,
) -> list[Handle]:
    """Inputs are handles with a shard for each tile, constants arrays, and the others shapes.

    Every operand is in the device's format.
    """
    shards = {
        role: {name: ShapedArray(x.shape[role == "input" :], x.dtype) for name, x in named.items()}
        for role, named in operands.items()
    }
    actual = tuple(
        VertexOperand(role, name, like.dtype.name, like.shape)
        for role, named in shards.items()
        for name, like in named.items()
    )
    if other := next((o for o in actual if o.dtype != FLOAT32.name), None):
        raise TypeError(
            f"{at.name}: `{other.name}` must be float32 on this device, not {other.dtype}"
        )
    vertex, floats, per_call = file.bind(at.name, actual, attributes)
    constants = dict(operands["constant"])
    if floats:
        constants[FLOAT_LINE] = np.array(floats, np.float32)
    count = len(at.tiles)
    handles = dict(operands["input"])
    handles |= {
        name: weight(data, name).broadcast_to((count, *data.shape))
        for name, data in constants.items()
    }
    inputs = {name: rows_of(at, as_shards(x), at.format) for name, x in handles.items()}
    made = {
        role: {
            name: at.buffer((count, *(like.shape or (1,)))) for name, like in shards[role].items()
        }
        for role in ("output", "temp")
    }
    outputs, temps = ({n: Rows(b, b.row_numbers()) for n, b in made[role].items()} for role in made)
    _check_room(at, {**inputs, **outputs, **temps})
    shapes = {operand.name: operand.shape for operand in actual}

    def shard(named: Mapping[str, Rows], index: int) -> dict[str, Rows]:
        return {
            n: Rows(r.buffer, r.index[index], True, shape=shapes.get(n)) for n, r in named.items()
        }

    parts = tuple(
        Part(
            tile,
            shard(inputs, i),
            shard(outputs, i),
            per_call,
            term_of(estimate),
            temps=shard(temps, i),
        )
        for i, tile in enumerate(at.tiles)
    )
    current_recording().add(StagedLaunch(at.name, file.source, vertex, parts, optimize, generic))
    return [
        at.handle(made["output"][n]).reshape(count, *like.shape)
        for n, like in shards["output"].items()
    ]


def as_shards(shards: Handle) -> Handle:
    """Give each entry of axis 0 rows of its own, even if it is a scalar."""
    return shards.reshape(len(shards), *(shards.shape[1:] or (1,)))


def _check_room(at: Placement, operands: Mapping[str, Rows]) -> None:
    sizes = {name: rows.index[0].size for name, rows in operands.items()}
    if sum(sizes.values()) >= target().rows:  # a kernel may load one row past its operands
        listed = ", ".join(f"`{name}` {rows:,}" for name, rows in sizes.items())
        raise CompileError(
            f"{at.name}: a tile has {target().rows:,} rows, and one shard's operands need more "
            f"({listed}); use more tiles with smaller shards, or map it over parts of the arrays"
        )
