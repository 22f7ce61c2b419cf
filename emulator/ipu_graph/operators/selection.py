"""Operators that only pick and arrange elements: concatenation, padding and embedding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ipu_graph.ir.handle import Handle, weight
from ipu_graph.ir.indexing import static_index
from ipu_graph.operators.base import param
from ipu_graph.operators.built_in import BuiltIn
from ipu_graph.shapes import Array
from ipu_graph.staging import selection


class Concatenate(BuiltIn):
    axis: int = param(0)

    def lower(self, first: Handle, *others: Handle) -> Handle:
        parts, axis = (first, *others), static_index(self.axis, first.ndim)
        if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
            shapes = ", ".join(str(x.shape) for x in parts)
            raise ValueError(f"Concatenate cannot join the shapes {shapes} along axis {axis}")
        return selection.concatenate(self._at, parts, axis)

    def reference(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)


class Pad(BuiltIn):
    """`widths` has a pair for each axis. The modes are `constant`, `edge`, `reflect` and `wrap`."""

    widths: Sequence[tuple[int, int]] = param()
    mode: Literal["constant", "edge", "reflect", "wrap"] = param("constant")
    value: float = param(0.0)

    def lower(self, x: Handle) -> Handle:
        if np.shape(self.widths) != (x.ndim, 2) or np.min(self.widths) < 0:
            raise ValueError(
                f"Pad of {x} needs {x.ndim} pairs of widths from 0 up, not {self.widths}"
            )
        if self.mode not in ("constant", "edge", "reflect", "wrap"):
            raise ValueError(
                f"Pad has no mode {self.mode!r}; choose constant, edge, reflect or wrap"
            )
        padded = [axis for axis, pair in enumerate(self.widths) if any(pair)]
        if any(x.bounds[axis] is not None for axis in padded):
            raise ValueError(f"Pad cannot pad {x} along a bounded axis")
        if self.mode == "constant" and self.value:
            for axis in padded:
                x = self._between_constants(x, axis)
        elif self.mode != "constant":
            for axis in padded:
                x = x.take(np.pad(np.arange(x.shape[axis]), self.widths[axis], self.mode), axis)
        has_zeros = self.mode == "constant" and not self.value
        return selection.pad(self._at, x, self.widths if has_zeros else [(0, 0)] * x.ndim)

    def reference(self, x: Array) -> Array:
        values: dict[str, Any] = {"constant_values": self.value} if self.mode == "constant" else {}
        return np.asarray(np.pad(x, self.widths, self.mode, **values))

    def _between_constants(self, x: Handle, axis: int) -> Handle:
        def margin(width: int) -> list[Handle]:
            shape = (*x.shape[:axis], width, *x.shape[axis + 1 :])
            number = weight(np.float32(self.value), "padding")
            return [number.broadcast_to(shape).with_bounds(x.bounds)] if width else []

        before, after = map(margin, self.widths[axis])
        return selection.concatenate(self._at, [*before, x, *after], axis)


class Embedding(BuiltIn):
    """`table[indices]`, where the indices are an int32 input or weight. The host picks the rows."""

    def lower(self, table: Handle, indices: Handle) -> Handle:
        if not table.ndim or table.bound is not None:
            raise ValueError(
                f"Embedding needs a table with an axis 0 that has no bound, not {table}"
            )
        return selection.look_up(self._at, table, indices, self.format and self._at.format)

    def reference(self, table: Array, indices: Array) -> Array:
        return np.asarray(table[indices])
