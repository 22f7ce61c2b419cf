"""Getting a tensor as rows: from the host, where it already is, or through a relayout."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.recording import current_recording
from ipu_graph.ir.staged_actions import RowCopy, Rows, Upload
from ipu_graph.ir.views import (
    MASK,
    PADDING,
    Broadcast,
    Repeat,
    Reshape,
    RowBuffer,
    Select,
    Tensor,
    View,
    Window,
)
from ipu_graph.shapes import FLOAT32, Array, Shape, lines_per_row
from ipu_graph.staging.launching import Placement, constant_rows, target
from ipu_graph.staging.relayout import aligned_rows, relayout


def rows_of(at: Placement, x: Handle, format: str | None = None) -> Rows:
    """Give a tensor with its last axis along the lanes, in `format` if one is named.

    The index has the tensor's shape, with one entry for each row of the last axis.
    """
    x = x.reshape(x.shape or 1)
    if x.dtype != FLOAT32:
        raise TypeError(f"{at.name} takes float32 on this device, not {x.dtype}")
    if is_on_host(x):
        return _from_host(x, format or format_of(x))
    source, addresses = located(at, x)
    format = format or source.format
    if format == source.format and (index := aligned_rows(addresses)) is not None:
        return Rows(source, index)
    known, key = current_recording().row_buffers, (x.view, x.bounds, format)
    buffer = known.get(key) or relayout(
        at.part(f"layout of {source.name}", format), source, addresses, x.bounds
    )
    if x.view.source.role != "state":
        known[key] = buffer
    return Rows(buffer, buffer.row_numbers())


def broadcast_rows(at: Placement, x: Handle, shape: Shape, format: str | None = None) -> Rows:
    """Give the rows of `x.broadcast_to(shape)`. A repeated row is stored once."""
    x = without_repeats(x.reshape(x.shape or 1))
    rows = rows_of(at, x.broadcast_to((*x.shape[:-1], shape[-1])), format)
    return rows.pick(np.broadcast_to(rows.index, (*shape[:-1], lines_per_row(shape))))


def mask_rows(at: Placement, mask: Handle, shape: Shape) -> Rows:
    """Give a tensor of the host in the format `MASK`, broadcast to a shape."""
    if not is_on_host(mask):
        raise TypeError(
            f"{at.name}: a mask must be an input or a weight, as the core cannot compare"
        )
    mask = mask.reshape(mask.shape or 1)
    mask = mask.broadcast_to((*mask.shape[:-1], shape[-1]))
    rows = _from_host(mask, MASK)
    return rows.pick(np.broadcast_to(rows.index, (*shape[:-1], lines_per_row(shape))))


def located(at: Placement, x: Handle, format: str | None = None) -> tuple[RowBuffer, Array]:
    """Give the buffer that holds a tensor, and the address of each element in it.

    A tensor of the host is first encoded, in `format` if one is named.
    """
    if is_on_host(x):
        buffer = rows_of(at, x, format).buffer
        return buffer, np.broadcast_to(buffer.addresses(), x.shape or 1).reshape(x.shape)
    view = stored_view(x.view)
    if cut := last_window(view):
        whole, window, after = cut
        source, part = window_of(at, whole, window)
        current_recording().add(RowCopy(source, Rows(part, part.row_numbers())))
        view = View(part, after.moves)
    assert isinstance(view.source, RowBuffer)
    return view.source, view.of(view.source.addresses(), {})


def stored_view(view: View) -> View:
    """Express a view of a result or a state as one of its buffer."""
    source = view.source
    if not (isinstance(source, Tensor) and source.role == "state"):
        return view.lowered()
    made = RowBuffer(source.name, source.shape, target().nx8_format(source.format), "state")
    return View(current_recording().row_buffers.setdefault(source, made), view.moves)


def last_window(view: View) -> tuple[Handle, Window, View] | None:
    """Split a view at its last per-call window: a matrix to cut, the window, and what follows."""
    for position in reversed(range(len(view.moves))):
        if isinstance(window := view.moves[position], Window):
            before = View(view.source, view.moves[:position])
            shape = before.shape()
            after = View(
                view.source, (Reshape((window.rows, *shape[1:])), *view.moves[position + 1 :])
            )
            # Lanes cannot be picked by a call, so a vector is cut as a column.
            return (
                Handle(before, shape, FLOAT32).reshape(shape[0], *(shape[1:] or (1,))),
                window,
                after,
            )
    return None


def window_of(at: Placement, whole: Handle, window: Window) -> tuple[Rows, RowBuffer]:
    """Give the rows of a window, and a new buffer of their shape."""
    rows = rows_of(at, whole)
    part = RowBuffer(rows.buffer.name, (window.rows, *whole.shape[1:]), rows.buffer.format)
    return replace(rows, start=window.start, count=window.rows), part


def stored_addresses(x: Handle) -> Array | None:
    """Give the address of each element, if the tensor is stored and no call moves it."""
    if is_on_host(x) or not (view := stored_view(x.view)).is_static:
        return None
    assert isinstance(view.source, RowBuffer)
    return view.of(view.source.addresses(), {})


def needs_relayout(x: Handle) -> bool:
    """Whether a kernel must move a stored tensor before another can read it."""
    addresses = stored_addresses(x)
    return addresses is not None and aligned_rows(np.atleast_1d(addresses)) is None


def is_on_host(x: Handle) -> bool:
    return x.view.lowered().source.role in ("input", "weight")


def format_of(x: Handle) -> str:
    source = x.view.source if x.view.source.role == "state" else x.view.lowered().source
    assert isinstance(source, Tensor | RowBuffer)
    return target().nx8_format(source.format)


def common_format(factors: Iterable[Handle]) -> str:
    """Pick the format of a product's factors, which the multiplier reads with one QF.

    It is that of a weight that names one, or else of a tensor that is already stored: if possible,
    one that is not just in the device's format.
    """

    def rank(x: Handle) -> int:
        source = x.view.lowered().source
        if not is_on_host(x):
            return 2 if format_of(x) == target().nx8_format() else 1
        return 0 if isinstance(source, Tensor) and source.format else 3

    return format_of(min(factors, key=rank))


def without_repeats(x: Handle) -> Handle:
    """Shrink to size 1 the axes along which a view only repeats its elements."""
    if (
        not any(isinstance(move, Repeat | Broadcast) for move in x.view.moves)
        or not x.view.is_static
    ):
        return x
    strides = x.view.of(np.empty(x.view.source.shape, np.int8), {}).strides
    pairs = zip(strides, x.bounds, strict=True)
    return x[tuple(slice(1 if not stride and term is None else None) for stride, term in pairs)]


def selected(x: Handle, indices: Array) -> Handle:
    """View any elements of a tensor, by their flat indices. `PADDING` gives a zero."""
    return x.whole().moved(indices.shape, Select(indices))


def with_padding(index: Array, picks: Array) -> Array:
    """Compute `index[picks]`, with `PADDING` wherever a pick is negative."""
    is_padding = (picks < 0).reshape(picks.shape + (1,) * (index.ndim - 1))
    return np.where(is_padding, PADDING, index[np.maximum(picks, 0)])


def _from_host(x: Handle, format: str) -> Rows:
    recording, shape = current_recording(), x.shape
    compact = without_repeats(x)
    compact = compact.broadcast_to((*compact.shape[:-1], shape[-1]))
    is_fixed = x.view.is_static and not (format == MASK and x.is_bounded)
    if x.view.source.role == "weight" and is_fixed:
        buffer = constant_rows(compact, format).buffer
    else:
        made = RowBuffer(x.view.source.name, compact.shape, format)
        buffer = recording.row_buffers.setdefault((x.view, x.bounds, format), made)
        if buffer is made:
            recording.add(Upload(compact, buffer))
    index = buffer.row_numbers()
    return Rows(buffer, np.broadcast_to(index, (*shape[:-1], index.shape[-1])))
