"""Matrix products, split by columns, by rows and by K so that each launch fits a tile."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ipu_graph.ir.handle import Bounds, Handle, same_bound
from ipu_graph.ir.per_call_values import Count, clamp, count_of, term_of
from ipu_graph.ir.staged_actions import Rows
from ipu_graph.ir.views import RowBuffer
from ipu_graph.shapes import Array, Shape, ceil_div, lines_per_row
from ipu_graph.staging.elementwise import broadcast_shape, lane_axis
from ipu_graph.staging.launching import (
    Job,
    Placement,
    lane_groups,
    launch,
    ones,
    row_extent,
)
from ipu_graph.staging.operands import (
    broadcast_rows,
    common_format,
    is_on_host,
    rows_of,
    without_repeats,
)
from ipu_graph.staging.remainders import readable_remainder, stored_remainders
from ipu_lang.isa.values import LANES

_ADDENDS = ("bias", "residual", "residual_remainder")
_MAX_ROWS_OF_A = 96
"""With 128 rows of b for each, that leaves a quarter of a tile to the items."""


@dataclass(frozen=True)
class Contraction:
    """Some rows of a result, which all multiply one matrix."""

    items: Array
    """Marks them among the result's leading axes."""
    a: Rows
    """`[item, tap, chunk of K]`"""
    b: Rows
    """`[tap, K, chunk of the columns]`"""


def matmul(at: Placement, a: Handle, b: Handle, addends: Sequence[Handle], function: str) -> Handle:
    """Compute `function(a @ b + addends)`, for operands of at least two axes."""
    if not same_bound(a.bounds[-1], b.bounds[-2]):
        raise ValueError(f"{at.name} needs the same bound on the axes that it sums: {a} and {b}")
    shape, bounds = product_shape(at.name, a, b)
    format = common_format([b, a])
    b = _with_distinct_batches(b)
    a_rows = broadcast_rows(at, a, (*shape[:-1], a.shape[-1]), format)
    batches = np.arange(math.prod(b.shape[:-2])).reshape(*b.shape[:-2], 1)
    groups = [np.broadcast_to(batches == batch, shape[:-1]) for batch in range(batches.size)]
    if not addends and _dots_are_cheaper(a, b, int(groups[0].sum())):
        result = at.buffer(shape)
        columns = rows_of(at, b.swapaxes(-1, -2), format)
        _dots(at, result, bounds, a_rows, columns, groups, a.shape[-1], function)
        return at.handle(result, bounds)
    b_rows = rows_of(at, b, format)
    matrices = b_rows.index.reshape(-1, 1, *b_rows.index.shape[-2:])
    contractions = [
        Contraction(items, a_rows.pick(a_rows.index[items][:, None]), b_rows.pick(matrix))
        for items, matrix in zip(groups, matrices, strict=True)
    ]
    depth = None if (term := a.bounds[-1]) is None else count_of(term)
    # The kernel has room for one remainder, which must follow its addend.
    remainders = {x: stored_remainders(x) for x in addends}
    addends = sorted(addends, key=lambda x: len(remainders[x]))
    if addends:
        addends += remainders[addends[-1]]
    result = at.sum_buffer(shape, function)
    return contract(at, result, bounds, contractions, addends, function, depth)


def product_shape(name: str, a: Handle, b: Handle) -> tuple[Shape, Bounds]:
    """Raises `ValueError` unless the operands can be multiplied."""
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"{name} cannot multiply shapes {a.shape} and {b.shape}")
    leading = (replace(x, shape=x.shape[:-2]).with_bounds(x.bounds[:-2]) for x in (a, b))
    shape, bounds = broadcast_shape(name, list(leading))
    return (*shape, a.shape[-2], b.shape[-1]), (*bounds, a.bounds[-2], b.bounds[-1])


def contract(
    at: Placement,
    result: RowBuffer,
    bounds: Bounds,
    contractions: Sequence[Contraction],
    addends: Sequence[Handle],
    function: str,
    depth: Count | None = None,
) -> Handle:
    """Launch the products. `depth` is how much of K counts, if a call decides that."""
    taps, size, _ = contractions[0].b.index.shape
    order = _rows_of_a(taps, size)
    added = [broadcast_rows(at, addend, result.shape) for addend in addends]
    passes = np.array_split(order, ceil_div(len(order), _MAX_ROWS_OF_A))
    # A partial sum that was only rounded would lose what the remainders keep.
    is_kept = bool(result.remainder or stored_remainders(*addends))
    partial = replace(at.part("partial sum"), keep_remainder=is_kept)
    for rows in passes:
        is_last = rows is passes[-1]
        out = result if is_last else partial.sum_buffer(result.shape, "identity")
        values = _depth_values(rows, size, depth)
        jobs = [
            _job(part, rows, chunk, values | {"lanes": lanes}, added, out, bounds)
            for part in contractions
            for chunk, lanes in column_chunks(out.shape, bounds)
        ]
        launch(
            at,
            "matmul",
            jobs,
            function if is_last else "identity",
            addends=len(added),
            has_whole=not (isinstance(values["whole"], int) and values["whole"] == 0),
            has_rest=depth is not None or values["whole"] != values["rows"],
            is_bounded=depth is not None,
        )
        added = [Rows(x, x.row_numbers()) for x in (out, readable_remainder(out.remainder)) if x]
    return at.handle(result, bounds)


def _rows_of_a(taps: int, size: int) -> Array:
    """List an item's rows of a, each as its tap and its chunk of K. The full ones come first."""
    pairs = np.indices((taps, ceil_div(size, LANES))).reshape(2, -1).T
    return pairs[np.argsort(pairs[:, 1] == size // LANES, kind="stable")]


def _depth_values(rows: Array, size: int, depth: Count | None) -> dict[str, Count]:
    if depth is None:
        whole = int(np.sum(rows[:, 1] < size // LANES))
        return {"whole": whole, "rest": size % LANES, "rows": len(rows), "stride": len(rows)}
    own = clamp(depth - int(rows[0, 1]) * LANES, 0, len(rows) * LANES)
    counts = {"whole": own // LANES, "rest": own % LANES, "rows": (own + LANES - 1) // LANES}
    return {**counts, "stride": len(rows)}


def _job(
    part: Contraction,
    rows: Array,
    chunk: int,
    values: dict[str, Count],
    addends: Sequence[Rows],
    out: RowBuffer,
    bounds: Bounds,
) -> Job:
    """Make the job for 128 columns."""
    b = np.concatenate([part.b.index[tap, k * LANES : (k + 1) * LANES, chunk] for tap, k in rows])
    used = None if isinstance(values["rows"], int) else term_of(values["rows"] * LANES)
    key = (part.items, chunk)
    inputs = {
        "b": replace(part.b, index=b, is_shared=True, count=used),
        **({} if addends else {"one": ones()}),
        "a": part.a.pick(part.a.index[:, rows[:, 0], rows[:, 1]]),
        **{name: x.pick(x.index[key]) for name, x in zip(_ADDENDS, addends, strict=False)},
    }
    extent = tuple((along[key], term) for along, term in row_extent(out.shape, bounds))
    return Job(inputs, Rows(out, out.row_numbers()[key]), values, len(b), extent)


def column_chunks(shape: Shape, bounds: Bounds) -> Iterator[tuple[int, Count]]:
    for chunks, lanes in lane_groups(shape, bounds):
        for chunk in range(lines_per_row(shape))[chunks]:
            yield chunk, lanes


def _with_distinct_batches(b: Handle) -> Handle:
    compact = without_repeats(b)
    return compact.broadcast_to((*compact.shape[:-2], *b.shape[-2:]))


def _dots_are_cheaper(a: Handle, b: Handle, items: int) -> bool:
    """Dot products fill the lanes with K, and the other kernel with b's columns.

    A stored b that lies the other way must be transposed first, at a cycle for each element.
    """
    size, columns = b.shape[-2:]
    chunks = ceil_div(size, LANES)
    if is_on_host(b) or a.bounds[-1] is not None or chunks > _MAX_ROWS_OF_A:
        return False
    saved = items * (size * ceil_div(columns, LANES) - columns * chunks)
    has_k_along_lanes = lane_axis(b.whole()) == b.ndim - 2
    return saved > (-size * columns if has_k_along_lanes else size * columns)


def _dots(
    at: Placement,
    result: RowBuffer,
    bounds: Bounds,
    a: Rows,
    columns: Rows,
    groups: Sequence[Array],
    size: int,
    function: str,
) -> None:
    whole = ceil_div(size, LANES) - 1
    extent, jobs = row_extent(result.shape, bounds), []
    for items, matrix in zip(
        groups, columns.index.reshape(-1, *columns.index.shape[-2:]), strict=True
    ):
        for chunk, lanes in column_chunks(result.shape, bounds):
            b = matrix[chunk * LANES : (chunk + 1) * LANES].T
            inputs = {"b": columns.pick(b).shared(), "one": ones(), "a": a.pick(a.index[items])}
            values = {
                "whole": whole,
                "rest": size - whole * LANES,
                "stride": b.shape[1],
                "lanes": lanes,
            }
            out = Rows(result, result.row_numbers()[items, chunk])
            own = tuple((along[items, chunk], term) for along, term in extent)
            jobs.append(Job(inputs, out, values, b.size, own))
    launch(at, "dots", jobs, function, has_whole=whole > 0)
