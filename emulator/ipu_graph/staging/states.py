"""Writing to a view of a state. Whole rows are copied, and parts of rows are merged by a kernel."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.recording import current_recording
from ipu_graph.ir.staged_actions import RowCopy, Rows
from ipu_graph.ir.views import PADDING, RowBuffer, View, Window
from ipu_graph.shapes import Array
from ipu_graph.staging.launching import Placement
from ipu_graph.staging.operands import last_window, located, rows_of, selected, stored_view
from ipu_graph.staging.relayout import aligned_rows
from ipu_graph.staging.selection import copy, gathered
from ipu_lang.isa.values import LANES
from ipu_lang.project.headers.launch_values import Term


def write(at: Placement, source: Handle, destination: Handle) -> None:
    """Both have the same bound, and with one their lengths may differ."""
    if source.inner_bounds or destination.inner_bounds:
        raise NotImplementedError(f"{at.name} takes a bound only on axis 0, not as in {source}")
    view = stored_view(destination.view)
    if source.bound is None:
        _write(at, source, view)
        return
    # The valid rows replace those of a copy, which is then written back whole.
    columns = destination.shape[1:] or (1,)
    whole = replace(destination, view=view).whole().reshape(len(destination), *columns)
    old = copy(at, whole, None)
    buffer = old.view.source
    assert isinstance(buffer, RowBuffer)
    new = rows_of(at, source.reshape(len(source), *columns), buffer.format)
    _copy_rows(new, Rows(buffer, buffer.row_numbers()), source.bound)
    _write(at, old.reshape(destination.shape), view)


def _write(at: Placement, source: Handle, view: View) -> None:
    if cut := last_window(view):
        _write_in_window(at, source, *cut)
        return
    buffer = view.source
    assert isinstance(buffer, RowBuffer)
    addresses = view.of(buffer.addresses(), {}).reshape(source.shape or 1)
    if (index := _whole_rows(buffer, addresses)) is not None:
        _copy_rows(rows_of(at, source, buffer.format), Rows(buffer, index))
        return
    touched = np.unique(addresses // LANES)
    lanes = np.arange(min(LANES, (buffer.shape or (1,))[-1]))
    held = np.full(buffer.rows * LANES, PADDING)
    held[buffer.addresses()] = np.arange(math.prod(buffer.shape)).reshape(buffer.shape)
    old = selected(Handle.of(buffer), held[touched[:, None] * LANES + lanes])
    both, (merged, new) = gathered(at, [old, source], buffer.format)
    merged[np.searchsorted(touched, addresses // LANES), addresses % LANES] = new
    _copy_rows(rows_of(at, selected(Handle.of(both), merged)), Rows(buffer, touched[:, None]))


def _write_in_window(
    at: Placement, source: Handle, whole: Handle, window: Window, after: View
) -> None:
    """Copy the window's rows out, write to the copy, and copy them back."""
    buffer, addresses = located(at, whole)
    index = _whole_rows(buffer, addresses) if whole.view.is_static else None
    outer = None
    if index is None:
        outer = copy(at, whole, None)
        buffer, addresses = located(at, outer)
        index = buffer.row_numbers()
    rows = Rows(buffer, index, start=window.start, count=window.rows)
    part = RowBuffer(buffer.name, (window.rows, *whole.shape[1:]), buffer.format)
    _copy_rows(rows, Rows(part, part.row_numbers()))
    _write(at, source, View(part, after.moves))
    _copy_rows(Rows(part, part.row_numbers()), rows)
    if outer is not None:
        _write(at, outer, whole.view)


def _whole_rows(buffer: RowBuffer, addresses: Array) -> Array | None:
    """Find the rows of which these addresses are all the elements, in their order."""
    is_whole = addresses.shape[-1] % LANES == 0 or addresses.shape[-1] == (buffer.shape or (1,))[-1]
    return aligned_rows(addresses) if is_whole else None


def _copy_rows(source: Rows, destination: Rows, count: Term | None = None) -> None:
    cut = source if count is None else replace(source, count=count)
    current_recording().add(RowCopy(cut, destination))
