"""Launches of the kernels in `kernels/`, which primitives and operators share.

Each function takes buffers on the same tiles and gives a new one. A count such as `rows` may
differ from call to call and from tile to tile, and a tile for which it is 0 is not launched.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ipu_graph.ir.per_call_values import Count
from ipu_graph.ir.views import Buffer
from ipu_graph.lowering.numerics import sum_dtype
from ipu_graph.lowering.placement import constant
from ipu_graph.lowering.vertices import VertexFile
from ipu_graph.shapes import FLOAT32, DType, Shape, ceil_div, lines_per_row
from ipu_lang.isa.values import LANES

KERNELS = Path(__file__).parents[1] / "kernels"
LOG2E = math.log2(math.e)

_SETUP = 3
"""The cycles before a kernel's loop and after it."""


@dataclass(frozen=True)
class Sweep:
    """A kernel whose result has one element for each of its inputs'."""

    file: str
    cycles: int
    """For each line."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    temps: tuple[str, ...] = ()
    integer_cycles: int | None = None
    """If integers take another number."""

    def __call__(self, inputs: Sequence[Buffer], lines: Count, **constants: Buffer) -> Buffer:
        x = inputs[0]
        out = _beside(x, x.shard)
        operands = {
            "input": dict(zip("xy", inputs, strict=False)),
            "output": {"out": out},
            "constant": constants,
            "temp": {name: _beside(x, x.shard, name=name) for name in self.temps},
        }
        attributes = {**self.attributes, "lines": lines}
        cycles = self.cycles if x.dtype == FLOAT32 else self.integer_cycles or self.cycles
        _launch(self.file, operands, attributes, lines * cycles, lines)
        return out


def axpy(x: Buffer, y: Buffer, factor: float, lines: Count) -> Buffer:
    return Sweep("axpy", 2)((x, y), lines, factor=_number(factor, x))


def with_number(formula: str, x: Buffer, a: float, lines: Count) -> Buffer:
    kernel = Sweep("with_number", 1 if "*" in formula else 2, {"formula": formula})
    return kernel((x,), lines, a=_number(a, x))


def _number(value: float, like: Buffer) -> Buffer:
    return constant("number", np.array([value]).astype(like.dtype), like.tiles)


def reduce(aggregate: str, x: Buffer, rows: Count, columns: Count, share: Count = 1) -> Buffer:
    """One element for each row of x, all on one axis. With no columns it is the identity."""
    out = _beside(x, (math.prod(x.shard[:-1]),))
    attributes = {"aggregate": aggregate, "rows": rows, "columns": columns}
    operands = {"input": {"x": x}, "output": {"out": out}}
    _launch("reduce", operands, attributes, rows * lines_per_row(x.shard), share * rows)
    return out


def softmax(x: Buffer, rows: Count, columns: Count) -> Buffer:
    return _normalise("softmax", {"x": x}, {"log2e": LOG2E}, rows, columns, (6, 2))


def rms_norm(x: Buffer, factors: Buffer, rows: Count, columns: Count) -> Buffer:
    return _normalise("rms_norm", {"x": x, "factors": factors}, {}, rows, columns, (2, 3))


def _normalise(
    file: str,
    inputs: Mapping[str, Buffer],
    attributes: Mapping[str, float],
    rows: Count,
    columns: Count,
    cycles: tuple[int, int],
) -> Buffer:
    x, (per_line, per_row) = inputs["x"], cycles
    out, scalars = _beside(x, x.shard), _beside(x, (math.prod(x.shard[:-1]), 1), name="scalars")
    operands = {"input": inputs, "output": {"out": out}, "temp": {"scalars": scalars}}
    estimate = rows * (lines_per_row(x.shard) * per_line + per_row)
    counts = {"rows": rows, "columns": columns}
    _launch(file, operands, {**attributes, **counts}, estimate, rows * columns)
    return out


def scale_columns(x: Buffer, y: Buffer, rows: Count) -> Buffer:
    out = _beside(x, x.shard)
    operands = {"input": {"x": x, "y": y}, "output": {"out": out}}
    _launch("scale_columns", operands, {"rows": rows}, (rows + 3) * y.lines, rows, y.lines)
    return out


def matmul(a: Buffer, b: Buffer, rows: Count) -> Buffer:
    """`a @ b`, where b has two axes."""
    out = _beside(a, (*a.shard[:-1], b.shard[1]), sum_dtype(a.dtype))
    per_row = (b.shard[0] + lines_per_row(a.shard)) * lines_per_row(b.shard)
    operands = {"input": {"a": a, "b": b}, "output": {"out": out}}
    _launch("matmul", operands, {"rows": rows}, rows * per_row, rows)
    return out


def dots(a: Buffer, b: Buffer, rows: Count, columns: Count) -> Buffer:
    """`a @ b.T`, where b has two axes."""
    out = _beside(a, (*a.shard[:-1], b.shard[0]), sum_dtype(a.dtype))
    chunks = lines_per_row(a.shard)
    estimate = rows * chunks * (columns + 2 * ceil_div(b.shard[0], LANES))
    operands = {"input": {"a": a, "b": b}, "output": {"out": out}}
    _launch("dots", operands, {"rows": rows, "columns": columns}, estimate, rows * columns, chunks)
    return out


def weighted_sum(a: Buffer, b: Buffer, rows: Count) -> Buffer:
    """`a[:rows] @ b[:rows]`, where a has one axis. It is launched even for no rows."""
    out, width = _beside(a, b.shard[1:], sum_dtype(a.dtype)), lines_per_row(b.shard)
    estimate = width * (rows + 2 * ((rows + LANES - 1) // LANES) + 4)
    operands = {"input": {"a": a, "b": b}, "output": {"out": out}}
    _launch("weighted_sum", operands, {"rows": rows}, estimate, 1, width)
    return out


def _beside(like: Buffer, shard: Shape, dtype: DType | None = None, name: str = "out") -> Buffer:
    return Buffer(name, like.tiles, shard, like.dtype if dtype is None else dtype)


def _launch(
    file: str,
    operands: Mapping[str, Mapping[str, Buffer]],
    attributes: Mapping[str, Any],
    cycles: Count,
    share: Count,
    lookahead: int = 1,
) -> None:
    _shipped(file).launch(file, operands, attributes, cycles + _SETUP, share, lookahead)


@cache
def _shipped(file: str) -> VertexFile:
    return VertexFile.read(KERNELS / f"{file}.asm")
