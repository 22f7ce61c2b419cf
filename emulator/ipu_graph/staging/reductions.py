"""Sums and maxima along the lanes, and across rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ipu_graph.ir.handle import Bounds, Handle, weight
from ipu_graph.ir.per_call_values import Count, count_of
from ipu_graph.ir.staged_actions import Rows
from ipu_graph.ir.views import PADDING
from ipu_graph.shapes import Shape, ceil_div, lines_per_row
from ipu_graph.staging.elementwise import lane_axis
from ipu_graph.staging.launching import Number, Placement, factor_word, launch_by_row, ones
from ipu_graph.staging.operands import format_of, mask_rows, rows_of
from ipu_graph.staging.selection import concatenate
from ipu_lang.isa.values import LANES

_MAX_UNROLLED = 8
_MAX_TERMS = 4096
"""A longer reduction has two levels, so that one item fits a tile."""


def reduce(
    at: Placement,
    x: Handle,
    axes: Sequence[int],
    *,
    maximum: bool = False,
    factor: Number = 1.0,
    function: str = "identity",
) -> Handle:
    """Reduce `factor * x` over some axes, which stay with a size of 1."""
    lanes = lane_axis(x)
    lanes = x.ndim - 1 if lanes is None else lanes
    across = sorted(
        (axis for axis in axes if axis != lanes), key=lambda axis: x.bounds[axis] is None
    )
    kept = [axis for axis in range(x.ndim) if axis != lanes and axis not in axes]
    order = [*kept, *across, lanes]
    y = x.transpose(order)
    partial = at.part("partial", format_of(x) if maximum else "e2")
    if across:
        is_last = lanes not in axes
        finish = (factor, function) if is_last else (1.0, "identity")
        y = _across_rows(at if is_last else partial, y, len(kept), maximum, *finish)
    if lanes in axes:
        y = along_lanes(at, y, maximum=maximum, factor=factor, function=function)
    return y.transpose(np.argsort(order).tolist())


def along_lanes(
    at: Placement,
    x: Handle,
    *,
    maximum: bool = False,
    squares: bool = False,
    factor: Number = 1.0,
    function: str = "identity",
    mask: Handle | None = None,
) -> Handle:
    """Reduce the last axis to size 1. Each result has a row, and so a scale, to itself."""
    mask = bounding_mask(x, mask)
    size, chunks = x.shape[-1], lines_per_row(x.shape)
    if chunks > _MAX_TERMS and mask is None:
        cuts = range(0, size, _MAX_TERMS * LANES)
        partial = at.part("partial")
        parts = [
            along_lanes(partial, x[..., cut : cut + cuts.step], maximum=maximum, squares=squares)
            for cut in cuts
        ]
        joined = concatenate(partial, parts, x.ndim - 1)
        return along_lanes(at, joined, maximum=maximum, factor=factor, function=function)
    inputs = {"x": rows_of(at, x)}
    if mask is not None:
        inputs["mask"] = mask_rows(at, mask, x.shape)
    return launch_by_row(
        at,
        "reduce",
        at.buffer((*x.shape[:-1], 1)),
        (*x.bounds[:-1], None),
        {
            "one": ones(),
            **{name: rows.pick(rows.index[..., None, :]) for name, rows in inputs.items()},
        },
        {"factor": factor_word(factor), "whole": chunks - 1, "rest": size - (chunks - 1) * LANES},
        chunks,
        function,
        width=size // chunks,
        aggregate="MAX" if maximum else "SUM",
        squares=squares,
        masked=mask is not None,
        unrolled=chunks if chunks <= _MAX_UNROLLED else 0,
    )


def over_taps(
    at: Placement,
    shape: Shape,
    bounds: Bounds,
    x: Rows,
    *,
    taps: Count | None = None,
    maximum: bool = False,
    factor: Number = 1.0,
    function: str = "identity",
) -> Handle:
    """Reduce the rows on the last axis of `x.index`, to one row of a result of that shape."""
    stride = x.index.shape[-1]
    return launch_by_row(
        at,
        "taps",
        at.buffer(shape),
        bounds,
        {"one": ones(), "x": x},
        {"factor": factor_word(factor), "taps": stride if taps is None else taps, "stride": stride},
        stride,
        function,
        accumulation="MAX" if maximum else "ADD",
        weighted=False,
        addends=0,
    )


def bounding_mask(x: Handle, mask: Handle | None) -> Handle | None:
    """Give a mask that also leaves out the lanes past the bound of the last axis, if it has one."""
    if x.bounds[-1] is None:
        return mask
    if mask is None:
        mask = weight(np.ones(x.shape[-1], np.int8), "bound")
    mask = mask.reshape(mask.shape or 1)
    wide = mask.broadcast_to((*mask.shape[:-1], x.shape[-1]))
    return wide.with_bounds((*wide.bounds[:-1], x.bounds[-1]))


def _across_rows(
    at: Placement, x: Handle, first: int, maximum: bool, factor: Number, function: str
) -> Handle:
    """Reduce the axes from `first` to the last but one."""
    sizes, terms = x.shape[first:-1], x.bounds[first:-1]
    if any(term is not None for term in terms[1:]):
        raise NotImplementedError(f"{at.name} can reduce only one bounded axis of {x} at a time")
    count = math.prod(sizes)
    shape = (*x.shape[:first], *[1] * len(sizes), x.shape[-1])
    bounds = (*x.bounds[:first], *[None] * len(sizes), x.bounds[-1])
    rows = rows_of(at, x)
    index = rows.index.reshape(*shape[:-1], count, -1).swapaxes(-1, -2)
    taps = None if terms[0] is None else count_of(terms[0]) * math.prod(sizes[1:])
    if count > _MAX_TERMS and taps is None:
        groups = ceil_div(count, _MAX_TERMS)
        margins = [(0, 0)] * (index.ndim - 1) + [(0, -count % groups)]
        padded = (
            np.pad(index, margins, "edge")
            if maximum
            else np.pad(index, margins, constant_values=PADDING)
        )
        grouped = np.moveaxis(padded.reshape(*index.shape[:-1], groups, -1), -2, 0)
        partial = over_taps(
            at.part("partial"),
            (groups, *shape),
            (None, *bounds),
            rows.pick(grouped),
            maximum=maximum,
        )
        rows = rows_of(at, partial)
        index = np.moveaxis(rows.index, 0, -1)
    return over_taps(
        at,
        shape,
        bounds,
        rows.pick(index),
        taps=taps,
        maximum=maximum,
        factor=factor,
        function=function,
    )
