"""The geometry of a convolution or a pool: which input pixel each tap of each output reads."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ipu_graph.shapes import Array, Shape, ceil_div, integer

IN_PADDING, PAST_PADDING = -1, -2


@dataclass(frozen=True)
class SlidingWindow:
    kernel: Shape
    stride: Shape
    padding: tuple[tuple[int, int], ...]
    dilation: Shape
    ceil_mode: bool = False
    """Whether a last window that hangs over the padding counts."""

    @classmethod
    def of(
        cls,
        name: str,
        kernel: Shape,
        stride: Any,
        padding: Any,
        dilation: Any,
        ceil_mode: bool = False,
    ) -> SlidingWindow:
        """Each size is a number or has one for each axis; a padding may be a pair for each."""

        def each(value: Any, what: str) -> Sequence[Any]:
            values = list(value) if np.iterable(value) else [value] * len(kernel)
            if len(values) != len(kernel):
                raise ValueError(f"{name}: {what} needs {len(kernel)} entries, not {value}")
            return values

        def sizes(values: Iterable[Any], what: str, least: int) -> Any:
            if any(integer(value, what) < least for value in values):
                raise ValueError(f"{name}: {what} must be {least} or more, not {list(values)}")
            return tuple(map(int, values))

        margins = (m if np.iterable(m) else (m, m) for m in each(padding, "padding"))
        return cls(
            sizes(kernel, "a kernel size", 1),
            sizes(each(stride, "stride"), "a stride", 1),
            tuple(sizes(pair, "a padding", 0) for pair in margins),
            sizes(each(dilation, "dilation"), "a dilation", 1),
            ceil_mode,
        )

    def output_size(self, size: Shape) -> Shape:
        """Raises `ValueError` if the window is larger than the padded input."""
        return tuple(len(positions) for positions in self._positions(size))

    def taps(self, size: Shape) -> Array:
        """Give `[*output, *kernel]`: flat indices of pixels, `IN_PADDING` or `PAST_PADDING`."""
        rank = len(size)
        flat, lowest = np.zeros((), np.int64), np.zeros((), np.int64)
        for axis, positions in enumerate(self._positions(size)):
            shape = [1] * 2 * rank
            shape[axis], shape[rank + axis] = positions.shape
            at = positions.reshape(shape)
            flat = flat + at * math.prod(size[axis + 1 :])
            outside = np.where((at < 0) | (at >= size[axis]), IN_PADDING, 0)
            past = at >= size[axis] + self.padding[axis][1]
            lowest = np.minimum(lowest, np.where(past, PAST_PADDING, outside))
        return np.where(lowest < 0, lowest, flat)

    def _positions(self, size: Shape) -> list[Array]:
        """For each axis, `[output, tap]`."""
        found = []
        axes = zip(size, self.kernel, self.stride, self.padding, self.dilation, strict=True)
        for length, taps, stride, (before, after), dilation in axes:
            room = length + before + after - (taps - 1) * dilation - 1
            count = 1 + (ceil_div(room, stride) if self.ceil_mode else room // stride)
            if self.ceil_mode and (count - 1) * stride >= length + before:
                count -= 1
            if count < 1:
                raise ValueError(f"a window of {self.kernel} does not fit an input of {size}")
            found.append(
                np.add.outer(np.arange(count) * stride - before, np.arange(taps) * dilation)
            )
        return found
