"""Moving elements between lanes, by the cheapest of three kernels.

An *address* is a row's number times 128, plus a lane. `PADDING` stands for a zero.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ipu_graph.ir.handle import Bounds, weight
from ipu_graph.ir.per_call_values import Count
from ipu_graph.ir.staged_actions import Rows
from ipu_graph.ir.views import MASK, PADDING, PIECES, RowBuffer
from ipu_graph.shapes import Array, lines_per_row
from ipu_graph.staging.launching import (
    Job,
    Placement,
    constant_rows,
    lane_groups,
    launch,
    ones,
    picked,
    row_extent,
)
from ipu_lang.isa.values import LANES

_MASKS = 8
_MAX_PATTERNS = 256
"""Each pattern of a merge is a launch of its own."""
_RING = 4 * LANES
_ONE_HOT = weight(np.eye(LANES, dtype=np.int8), "one-hot masks")


def aligned_rows(addresses: Array) -> Array | None:
    """Find the rows that already hold a tensor as a kernel needs it, if there are such."""
    size = addresses.shape[-1]
    firsts = addresses[..., ::LANES]
    if np.any((firsts % LANES != 0) & (firsts != PADDING)):
        return None
    starts = np.repeat(firsts, min(size, LANES), axis=-1)[..., :size]
    expected = np.where(starts == PADDING, PADDING, starts + np.arange(size) % LANES)
    return firsts // LANES if np.array_equal(addresses, expected) else None


def relayout(at: Placement, source: RowBuffer, addresses: Array, bounds: Bounds) -> RowBuffer:
    """Copy the elements at these addresses to a new buffer of their shape."""
    result = at.buffer(addresses.shape)
    out, size = Rows(result, result.row_numbers()), addresses.shape[-1]
    extent = row_extent(result.shape, bounds)
    for chunks, lanes in lane_groups(result.shape, bounds):
        chosen = np.zeros(out.index.shape, bool)
        chosen[..., chunks] = True
        start, stop, _ = chunks.indices(lines_per_row(result.shape))
        part = addresses[..., start * LANES : stop * LANES]
        by_row = part.reshape(-1, min(size - start * LANES, LANES))
        _move(at, source, by_row, picked(Job({}, out, {"lanes": lanes}, 0, extent), chosen))
    return result


def _move(at: Placement, source: RowBuffer, addresses: Array, job: Job) -> None:
    """`addresses` has a line for each row of the job's output."""
    rows, lanes = np.divmod(addresses, LANES)
    is_zero = addresses == PADDING
    shifts = np.where(is_zero, 0, lanes - np.arange(addresses.shape[1])) % _RING
    starts = np.ones(addresses.shape, bool)
    starts[:, 1:] = (np.diff(rows) != 0) | (np.diff(shifts) != 0)
    pieces = np.where(is_zero, PADDING, np.cumsum(starts & ~is_zero, axis=1) - 1)
    patterns = _equal_lines(pieces * _RING + shifts) if pieces.max() < _MASKS else []
    column = np.where(is_zero, 0, lanes).max(axis=1)
    is_transpose = np.all(is_zero | (lanes == column[:, None]))
    if 0 < len(patterns) <= (_MASKS if is_transpose else _MAX_PATTERNS):
        for chosen in patterns:
            _merge(
                at,
                Rows(source, rows[chosen]),
                pieces[chosen[0]],
                shifts[chosen[0]],
                picked(job, chosen),
            )
    elif is_transpose:
        launch(at, "transpose", list(_transposes(Rows(source, rows), column, job)))
    else:
        masks = constant_rows(_ONE_HOT, MASK).pick(lanes)
        inputs = {"one": ones(), "x": Rows(source, rows), "mask": masks}
        values = {**job.values, "stride": addresses.shape[1]}
        launch(at, "gather", [Job(inputs, job.out, values, 2 * addresses.shape[1], job.extent, 1)])


def _merge(at: Placement, rows: Rows, pieces: Array, shifts: Array, job: Job) -> None:
    """All rows of the job take the same lanes from the same pieces."""
    count = max(int(pieces.max()) + 1, 1)
    masks = pieces == np.arange(count)[:, None]
    firsts = masks.argmax(axis=1)
    inputs = {
        "masks": constant_rows(weight(pieces.astype(np.int8), "lane masks"), PIECES).shared(),
        "x": rows.pick(rows.index[:, firsts]),
    }
    values = {**job.values, **{f"s{piece}": int(shifts[lane]) for piece, lane in enumerate(firsts)}}
    width = max(int(masks.sum()) // count, 1)
    launch(at, "merge", [Job(inputs, job.out, values, count, job.extent, width)], pieces=count)


def _transposes(rows: Rows, column: Array, job: Job) -> Iterator[Job]:
    """Make an item of each run of output rows that take consecutive lanes of the same rows."""
    runs: dict[tuple[int, int], list[Array]] = defaultdict(list)
    for same in _equal_lines(rows.index):
        ordered = same[np.argsort(column[same], kind="stable")]
        for run in np.split(ordered, np.flatnonzero(np.diff(column[ordered]) != 1) + 1):
            runs[int(column[run[0]]), len(run)].append(run)
    for (first, count), members in runs.items():
        items, stride = np.array(members), rows.index.shape[1]
        inputs = {"one": ones(), "x": rows.pick(rows.index[items[:, 0]])}
        values: dict[str, Count] = {
            "first_lane": first,
            "end_lane": first + count,
            "stride": stride,
        }
        extent = tuple((along[items].min(axis=1), term) for along, term in job.extent)
        out = job.out.pick(job.out.index[items])
        yield Job(inputs, out, {**job.values, **values}, count * stride, extent, 1)


def _equal_lines(table: Array) -> list[Array]:
    """Group the indices of a table's lines by their contents."""
    groups: dict[bytes, list[int]] = defaultdict(list)
    for index, line in enumerate(table):
        groups[line.tobytes()].append(index)
    return [np.array(indices) for indices in groups.values()]
