"""Convolutions and pools. Channels lie along the lanes, so that a tap only picks a row."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ipu_graph.ir.handle import Bounds, Handle
from ipu_graph.ir.sliding_window import PAST_PADDING, SlidingWindow
from ipu_graph.ir.staged_actions import Rows
from ipu_graph.ir.views import PADDING
from ipu_graph.shapes import Array, Shape, ceil_div
from ipu_graph.staging.launching import (
    Job,
    Placement,
    factor_word,
    launch,
    ones,
    picked,
    row_extent,
)
from ipu_graph.staging.operands import (
    broadcast_rows,
    common_format,
    is_on_host,
    rows_of,
    selected,
    with_padding,
)
from ipu_graph.staging.products import Contraction, column_chunks, contract
from ipu_graph.staging.reductions import over_taps
from ipu_graph.staging.selection import concatenate
from ipu_lang.isa.values import LANES


def convolve(
    at: Placement,
    x: Handle,
    w: Handle,
    window: SlidingWindow,
    groups: int,
    addends: Sequence[Handle],
    function: str,
) -> Handle:
    """Convolve `[N, *pixels, C]` with `[*taps, C / groups, O]`, to give `[N, *pixels, O]`."""
    channels, outputs = w.shape[-2:]
    if groups == 1:
        return _dense(at, x, w, window, addends, function)
    if channels == 1:
        repeated = x.take(np.arange(outputs) // (outputs // groups), -1) if outputs > groups else x
        return _depthwise(at, repeated, w[..., 0, :], window, addends, function)

    def group(y: Handle, index: int) -> Handle:
        size = y.shape[-1] // groups
        return y[..., index * size : (index + 1) * size]

    parts = [
        _dense(at, group(x, g), group(w, g), window, [group(y, g) for y in addends], function)
        for g in range(groups)
    ]
    return concatenate(at, parts, x.ndim - 1)


def max_pool(at: Placement, x: Handle, window: SlidingWindow) -> Handle:
    """A tap in the padding reads another tap of its window again."""
    pixels = _flat_taps(x, window.taps(x.shape[1:-1]))
    pixels = np.where(pixels < 0, pixels.max(axis=-1, keepdims=True), pixels)
    rows = _tap_rows(at, x, pixels)
    shape = (*pixels.shape[:-1], x.shape[-1])
    return over_taps(at, shape, _bounds(x), rows.pick(rows.index.swapaxes(-1, -2)), maximum=True)


def average_pool(at: Placement, x: Handle, window: SlidingWindow, counts_padding: bool) -> Handle:
    pixels = _flat_taps(x, window.taps(x.shape[1:-1]))
    counts = np.sum(pixels > PAST_PADDING if counts_padding else pixels >= 0, axis=-1)
    rows, taps = _tap_rows(at, x, pixels), pixels.shape[-1]
    result, bounds = at.buffer((*pixels.shape[:-1], x.shape[-1])), _bounds(x)
    inputs = {"one": ones(), "x": rows.pick(rows.index.swapaxes(-1, -2))}
    out, extent, jobs = Rows(result, result.row_numbers()), row_extent(result.shape, bounds), []
    for count in np.unique(counts):
        for chunk, lanes in column_chunks(result.shape, bounds):
            values = {
                "factor": factor_word(1 / max(count, 1)),
                "taps": taps,
                "stride": taps,
                "lanes": lanes,
            }
            jobs.append(picked(Job(inputs, out, values, taps, extent), (counts == count, chunk)))
    launch(at, "taps", jobs, weighted=False, addends=0)
    return at.handle(result, bounds)


def _dense(
    at: Placement,
    x: Handle,
    w: Handle,
    window: SlidingWindow,
    addends: Sequence[Handle],
    function: str,
) -> Handle:
    """With 64 outputs or fewer, a row holds several neighbouring pixels, which share their taps."""
    format = common_format([w, x])
    size, (channels, outputs) = window.output_size(x.shape[1:-1]), w.shape[-2:]
    packed = _pixels_in_a_row(window, size[-1], outputs) if is_on_host(w) else 1
    taps = window.taps(x.shape[1:-1])
    if packed > 1:
        taps, w = _packed_taps(window, taps, w, packed)
        addends = [_packed(y, (len(x), *size, outputs), packed) for y in addends]
    pixels = _flat_taps(x, taps)
    if is_on_host(x) and channels < LANES and not x.is_bounded:
        # The host lays an input out with all that a pixel needs side by side.
        elements = with_padding(np.arange(x.size).reshape(-1, channels), pixels)
        a = rows_of(at, selected(x, elements.reshape(*pixels.shape[:-1], 1, -1)), format)
        b = rows_of(at, w.reshape(1, -1, w.shape[-1]), format)
    else:
        a = _tap_rows(at, x, pixels, format)
        b = rows_of(at, w.reshape(-1, *w.shape[-2:]), format)
    items = np.ones(pixels.shape[:-1], bool)
    result = at.buffer((*items.shape, w.shape[-1]))
    y = contract(
        at, result, _bounds(x), [Contraction(items, a.pick(a.index[items]), b)], addends, function
    )
    return y.reshape(*y.shape[:-2], -1, outputs)[..., : size[-1], :]


def _depthwise(
    at: Placement,
    x: Handle,
    w: Handle,
    window: SlidingWindow,
    addends: Sequence[Handle],
    function: str,
) -> Handle:
    format = common_format([w, x])
    pixels = _flat_taps(x, window.taps(x.shape[1:-1]))
    rows, taps = _tap_rows(at, x, pixels, format), pixels.shape[-1]
    weights = rows_of(at, w.reshape(taps, -1), format)
    result, bounds = at.buffer((*pixels.shape[:-1], x.shape[-1])), _bounds(x)
    added = zip(("bias", "residual"), addends, strict=False)
    inputs = {"one": ones(), "x": rows.pick(rows.index.swapaxes(-1, -2))}
    inputs |= {name: broadcast_rows(at, y, result.shape) for name, y in added}
    out, extent, jobs = Rows(result, result.row_numbers()), row_extent(result.shape, bounds), []
    for chunk, lanes in column_chunks(result.shape, bounds):
        own = {"w": weights.pick(weights.index[:, chunk]).shared(), **inputs}
        job = Job(own, out, {"taps": taps, "stride": taps, "lanes": lanes}, 2 * taps, extent)
        jobs.append(picked(job, (np.ones(pixels.shape[:-1], bool), chunk)))
    launch(at, "taps", jobs, function, addends=len(addends))
    return at.handle(result, bounds)


def _flat_taps(x: Handle, taps: Array) -> Array:
    """Give `[N, *output, tap]`: indices among all pixels of the batch, or a negative number."""
    taps = taps.reshape(*taps.shape[: x.ndim - 2], -1)
    firsts = np.arange(len(x)).reshape(-1, *[1] * taps.ndim) * math.prod(x.shape[1:-1])
    return np.where(taps < 0, taps, firsts + taps)


def _tap_rows(at: Placement, x: Handle, pixels: Array, format: str | None = None) -> Rows:
    rows = rows_of(at, x, format)
    return rows.pick(with_padding(rows.index.reshape(-1, rows.index.shape[-1]), pixels))


def _bounds(x: Handle) -> Bounds:
    return (x.bound, *[None] * (x.ndim - 1))


def _columns(window: SlidingWindow, packed: int) -> Array:
    """Give `[pixel, tap]`: the input columns of neighbouring pixels, from the first one's first."""
    taps = np.arange(window.kernel[-1]) * window.dilation[-1]
    return np.add.outer(np.arange(packed) * window.stride[-1], taps)


def _pixels_in_a_row(window: SlidingWindow, width: int, outputs: int) -> int:
    def cost(packed: int) -> int:
        return ceil_div(width, packed) * len(np.unique(_columns(window, packed)))

    return min(range(1, max(LANES // outputs, 1) + 1), key=cost)


def _packed_taps(
    window: SlidingWindow, taps: Array, w: Handle, packed: int
) -> tuple[Array, Handle]:
    """Widen the window over `packed` pixels. A pixel's weights are zero at the others' taps."""
    rank, (channels, outputs) = w.ndim - 2, w.shape[-2:]
    columns, slots = np.unique(_columns(window, packed), return_inverse=True)
    slots = slots.reshape(packed, -1)
    width = ceil_div(taps.shape[rank - 1], packed)
    leading = (slice(None),) * (rank - 1)
    wide = np.full((*taps.shape[: rank - 1], width, *window.kernel[:-1], len(columns)), PADDING)
    weights = np.full((*window.kernel[:-1], len(columns), channels, packed, outputs), PADDING)
    for pixel in range(packed):
        own = taps[(*leading, slice(pixel, None, packed))]
        wide[(*leading, slice(own.shape[rank - 1]))][..., slots[pixel]] = own
        weights[..., pixel, :][..., slots[pixel], :, :] = np.arange(w.size).reshape(w.shape)
    return wide, selected(w, weights.reshape(*weights.shape[:-2], -1))


def _packed(addend: Handle, shape: Shape, packed: int) -> Handle:
    """View an addend as a result that has `packed` pixels in a row."""
    leading = addend.shape[:-2]
    width = shape[-2] if addend.ndim > 1 and addend.shape[-2] > 1 else packed
    elements = np.arange(addend.size).reshape(addend.shape)
    elements = np.broadcast_to(elements, (*leading, width, shape[-1]))
    margins = [(0, 0)] * len(leading) + [(0, -width % packed), (0, 0)]
    rows = np.pad(elements, margins, "edge").reshape(*leading, -1, packed * shape[-1])
    return selected(addend, rows).with_bounds((*addend.bounds[:-2], None, None))
