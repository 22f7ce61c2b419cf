"""Remainders: what rounding lost of a tensor, stored as a second one.

The two together have about twice the bits. That matters where a few outliers take the scale of
each row, as in a transformer's residual stream.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ipu_emu.core.quantization import quantize
from ipu_graph.ir.handle import Handle, weight
from ipu_graph.ir.recording import current_recording
from ipu_graph.ir.target import FP32
from ipu_graph.ir.views import RowBuffer, Tensor, View
from ipu_graph.staging.launching import target
from ipu_graph.staging.operands import needs_relayout
from ipu_lang.isa.values import LANES
from ipu_lang.project import RowFormat


def stored_remainders(*operands: Handle | float) -> list[Handle]:
    """Give the remainders that were kept of these, but none that a kernel would have to move."""
    pairs = ((x, remainder_of(x)) for x in operands if isinstance(x, Handle))
    return [kept for x, kept in pairs if kept is not None and not needs_relayout(x)]


def remainder_of(x: Handle) -> Handle | None:
    """Give the remainder that was kept of a tensor, unless a call decides its view."""
    view, kept = x.view.lowered(), readable_remainder(x.view.remainder)
    return replace(x, view=View(kept, view.moves)) if kept and view.is_static else None


def readable_remainder(kept: RowBuffer | None) -> RowBuffer | None:
    """In fp32 it is a buffer of zeros: nothing is lost, but a kernel stores NaN for an infinity."""
    if kept and target().mode == FP32:
        return current_recording().row_buffers.setdefault((View(kept), FP32), replace(kept))
    return kept


def weight_remainders(x: Handle, format: str) -> list[Handle]:
    """Give what encoding a tensor in that format loses, if the tensor is a constant vector."""
    source = x.view.source
    if not isinstance(source, Tensor) or source.data is None or source.format:
        return []
    if x.ndim != 1 or not x.view.is_static:
        return []
    data = x.view.of(source.data, {})
    rows = np.pad(data, (0, -len(data) % LANES)).reshape(-1, LANES)
    is_exact = target().mode == FP32
    lost = np.zeros_like(rows) if is_exact else rows - quantize(rows, RowFormat.named(format))
    remainder = weight(lost.astype(np.float32).ravel()[: len(data)], f"remainder of {source.name}")
    return [remainder.with_bounds(x.bounds)]
