"""NX8's rounding of a graph's tensors, in NumPy."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ipu_emu.core.quantization import Noise, quantize, saturated
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Values
from ipu_graph.ir.recording import Step
from ipu_graph.ir.staged_actions import StagedLaunch
from ipu_graph.ir.target import NX8, Target
from ipu_graph.ir.views import RowBuffer, Tensor, View
from ipu_graph.shapes import FLOAT32, Array, lane_offsets
from ipu_lang.isa.values import LANES
from ipu_lang.project import RowFormat


def format_of(handle: Handle, target: Target) -> RowFormat | None:
    """Give the NX8 format of a tensor, or None if it is not stored in one."""
    if not (target.is_staged and target.mode == NX8 and handle.dtype == FLOAT32):
        return None
    source = (
        handle.view.source if handle.view.source.role == "state" else handle.view.lowered().source
    )
    assert isinstance(source, Tensor | RowBuffer)
    return RowFormat.named(target.storage(source.format))


def rounded(handle: Handle, valid: Array, target: Target, values: Values) -> Array:
    """Round the valid part of a tensor as storing it does."""
    format = format_of(handle, target)
    if format is None or not valid.size:
        return valid
    rows, addresses = _in_rows(handle, valid, values)
    return np.asarray(quantize(rows, format).ravel()[addresses], FLOAT32)


def remainders_read(step: Step) -> dict[int, Handle]:
    """Give the remainders that a step adds to its inputs, by the position of the input."""
    launches = (action for action in step.actions if isinstance(action, StagedLaunch))
    read = {rows.buffer for x in launches for part in x.parts for rows in part.inputs.values()}
    # A product's factors are read rounded, even if one of them is an addend too.
    first = 0 if step.multiplies == 0 else 2
    return {
        position: replace(x, view=View(kept, x.view.lowered().moves))
        for position, x in enumerate(step.inputs[first:], first)
        if (kept := x.view.remainder) and kept in read
    }


def saturations(handle: Handle, valid: Array, target: Target, values: Values) -> int:
    """Count the elements that storing a tensor clamps."""
    format = format_of(handle, target)
    if format is None or not valid.size:
        return 0
    return int(saturated(_in_rows(handle, valid, values)[0], format).sum())


def noise_of(handle: Handle | None, whole: Array, format: RowFormat) -> Noise:
    """Measure what a format would lose of a tensor: in its own layout, or along its last axis."""
    rows, _ = _in_rows(handle, whole, {})
    return Noise.of(quantize(rows, format), rows)


def fraction_bits(format: RowFormat) -> int:
    """The least that the format has; the dynamic one has at most two exponent bits."""
    return format.width - format.sign - (format.exponent or 2)


def _in_rows(handle: Handle | None, valid: Array, values: Values) -> tuple[Array, Array]:
    """Put elements in the rows that share their scales, and give their addresses there."""
    if handle is not None and isinstance((view := handle.view.lowered()).source, RowBuffer):
        addresses = handle.trimmed(view.of(view.source.addresses(), values), values)
    else:
        addresses = lane_offsets(valid.shape)
    rows = np.zeros((int(addresses.max()) // LANES + 2, LANES), FLOAT32)  # the last is `PADDING`
    rows.ravel()[addresses] = valid
    return rows, addresses
