"""Concatenation, padding and embedding, for which the host copies whole rows.

The results are views, so lanes move only when a later kernel needs them elsewhere.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ipu_graph.ir.handle import Handle, same_bound
from ipu_graph.ir.recording import current_recording
from ipu_graph.ir.staged_actions import RowCopy, Rows
from ipu_graph.ir.views import PADDING, RowBuffer
from ipu_graph.shapes import Array
from ipu_graph.staging.launching import Placement
from ipu_graph.staging.operands import (
    common_format,
    format_of,
    is_on_host,
    located,
    rows_of,
    selected,
)
from ipu_graph.staging.relayout import relayout
from ipu_lang.isa.values import LANES


def concatenate(at: Placement, parts: Sequence[Handle], axis: int) -> Handle:
    first = parts[0]
    for part in parts:
        if part.bounds[axis] is not None:
            raise ValueError(f"{at.name} cannot join {part} along its bounded axis")
        if not all(map(same_bound, part.bounds, first.bounds)):
            raise ValueError(
                f"{at.name} needs operands with the same bound, not {first} and {part}"
            )
    buffer, addresses = gathered(at, parts, common_format(parts))
    joined = selected(at.handle(buffer), np.concatenate(addresses, axis))
    return joined.with_bounds(first.bounds)


def pad(at: Placement, x: Handle, margins: Sequence[tuple[int, int]]) -> Handle:
    """Add zeros before and after each axis."""
    buffer, (addresses,) = gathered(at, [x], format_of(x))
    padded = np.pad(addresses, margins, constant_values=PADDING)
    return selected(at.handle(buffer), padded).with_bounds(x.bounds)


def look_up(at: Placement, table: Handle, indices: Handle, format: str | None) -> Handle:
    """Compute `table[indices]`, for integer indices that the host has."""
    if not is_on_host(indices) or indices.dtype.kind != "i":
        raise TypeError(
            f"{at.name} needs indices that are an integer input or weight, not {indices}"
        )
    entries = table.reshape(len(table), *(table.shape[1:] or (1,)))
    rows = rows_of(at, entries, format)
    buffer = RowBuffer(at.name, (*indices.shape, *entries.shape[1:]), rows.buffer.format)
    current_recording().add(RowCopy(rows, Rows(buffer, buffer.row_numbers()), indices))
    found = at.handle(buffer, (*indices.bounds, *entries.bounds[1:]))
    return found.reshape(indices.shape + table.shape[1:])


def copy(at: Placement, x: Handle, format: str | None) -> Handle:
    """Copy a tensor to a new buffer, with its last axis along the lanes."""
    rows = rows_of(at, x, format)
    buffer = RowBuffer(at.name, x.shape or (1,), rows.buffer.format)
    current_recording().add(RowCopy(rows, Rows(buffer, buffer.row_numbers())))
    return at.handle(buffer, x.bounds).reshape(x.shape)


def gathered(at: Placement, parts: Sequence[Handle], format: str) -> tuple[RowBuffer, list[Array]]:
    """Copy the rows of some tensors into one buffer, and give their elements' addresses there."""
    sources, addresses, count = [], [], 0
    for part in parts:
        source, old = located(at, part, format)
        if source.format != format:
            lanes = source.addresses().reshape(source.shape or 1)
            source = relayout(at.part(f"format of {source.name}", format), source, lanes, ())
        used = np.unique(old[old != PADDING] // LANES)
        new = (count + np.searchsorted(used, old // LANES)) * LANES + old % LANES
        sources.append((Rows(source, used), count))
        addresses.append(np.where(old == PADDING, PADDING, new))
        count += len(used)
    buffer = RowBuffer(at.name, (max(count, 1), LANES), format)
    for rows, first in sources:
        current_recording().add(RowCopy(rows, Rows(buffer, first + np.arange(len(rows.index)))))
    return buffer, addresses
