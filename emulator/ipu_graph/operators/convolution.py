"""Convolutions and pools of `[N, C, *pixels]`, with any number of spatial axes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Count
from ipu_graph.ir.sliding_window import PAST_PADDING, SlidingWindow
from ipu_graph.lowering.numerics import rounded_once
from ipu_graph.operators.base import param
from ipu_graph.operators.built_in import Approximate, valid_size
from ipu_graph.operators.functions import ACTIVATIONS, check_activation
from ipu_graph.shapes import Array, Shape
from ipu_graph.staging import convolution


class _Windowed(Approximate):
    """Each size is a number, or has one for each spatial axis. A padding may be a pair for each."""

    stride: Any = param(1)
    padding: Any = param(0)
    dilation: Any = param(1)

    def _channels_last(self, x: Handle) -> Handle:
        if x.ndim < 3 or x.inner_bounds:
            raise ValueError(f"{self.name} needs [N, C, *pixels], bounded at most in N, not {x}")
        return x.transpose(0, *range(2, x.ndim), 1)

    def _channels_first(self, y: Handle) -> Handle:
        return y.transpose(0, y.ndim - 1, *range(1, y.ndim - 1))


class Conv(_Windowed):
    """`activation(conv(x, w) + bias + residual)`, rounded once. w is `[O, C / groups, *taps]`."""

    groups: int = param(1)
    activation: str = param("identity")
    is_sum = True

    def lower(
        self, x: Handle, w: Handle, bias: Handle | None = None, residual: Handle | None = None
    ) -> Handle:
        pixels = self._channels_last(x)
        if (
            w.ndim != x.ndim
            or w.is_bounded
            or x.shape[1] != w.shape[1] * self.groups
            or len(w) % self.groups
        ):
            raise ValueError(
                f"{self.name} of {x} in {self.groups} groups cannot take the weight {w}"
            )
        window = self._window(w.shape[2:])
        shape = (len(x), len(w), *window.output_size(x.shape[2:]))
        if bias is not None and bias.shape != (len(w),):
            raise ValueError(f"{self.name} has {len(w)} output channels, but the bias is {bias}")
        if residual is not None and (residual.shape != shape or not residual.shares_bound(x)):
            raise ValueError(f"{self.name} cannot add {residual} to a result of shape {shape}")
        addends = [] if bias is None else [bias]
        addends += [] if residual is None else [self._channels_last(residual)]
        taps_first = w.transpose(*range(2, w.ndim), 1, 0)
        function = check_activation(self.name, self.activation)
        y = convolution.convolve(
            self._at, pixels, taps_first, window, self.groups, addends, function
        )
        return self._channels_first(y)

    def reference(
        self, x: Array, w: Array, bias: Array | None = None, residual: Array | None = None
    ) -> Array:
        def function(x: Array, w: Array) -> Any:
            windows, size = _windows(x, self._window(w.shape[2:]), 0)
            columns = windows.swapaxes(-1, -2).reshape(len(x), self.groups, -1, math.prod(size))
            y = w.reshape(self.groups, len(w) // self.groups, -1) @ columns
            y = y.reshape(len(x), len(w), *size) + (0 if residual is None else residual)
            y += 0 if bias is None else bias.reshape(-1, *[1] * len(size))
            return ACTIVATIONS[self.activation](y)

        return rounded_once(function, x, w)

    def _window(self, kernel: Shape) -> SlidingWindow:
        return SlidingWindow.of(self.name, kernel, self.stride, self.padding, self.dilation)

    def _multiplies(self, *handles: Handle) -> Count:
        return valid_size(handles[-1]) * math.prod(handles[1].shape[1:])


class Conv2d(Conv):
    """`Conv` of `[N, C, H, W]`."""

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        if handles[0].ndim != 4:
            raise ValueError(f"Conv2d needs [N, C, H, W], not {handles[0]}")
        return {}


class _Pool(_Windowed):
    kernel: Any = param()
    ceil_mode: bool = param(False)

    def _window(self, ndim: int) -> SlidingWindow:
        kernel = tuple(self.kernel) if np.iterable(self.kernel) else (self.kernel,) * (ndim - 2)
        if len(kernel) != ndim - 2:
            raise ValueError(f"{self.name}: a kernel of {kernel} needs {len(kernel)} spatial axes")
        sizes = (self.stride, self.padding, self.dilation)
        return SlidingWindow.of(self.name, kernel, *sizes, self.ceil_mode)


class MaxPool(_Pool):
    def lower(self, x: Handle) -> Handle:
        pixels = self._channels_last(x)
        return self._channels_first(convolution.max_pool(self._at, pixels, self._window(x.ndim)))

    def reference(self, x: Array) -> Array:
        windows, size = _windows(x, self._window(x.ndim), -np.inf)
        return np.asarray(windows.max(-1).reshape(*x.shape[:2], *size))


class AveragePool(_Pool):
    count_include_pad: bool = param(False)
    is_sum = True

    def lower(self, x: Handle) -> Handle:
        pixels, window = self._channels_last(x), self._window(x.ndim)
        return self._channels_first(
            convolution.average_pool(self._at, pixels, window, self.count_include_pad)
        )

    def reference(self, x: Array) -> Array:
        window = self._window(x.ndim)
        windows, size = _windows(x.astype(np.float64), window, 0)
        taps = window.taps(x.shape[2:]).reshape(math.prod(size), -1)
        counts = np.sum(taps > PAST_PADDING if self.count_include_pad else taps >= 0, axis=-1)
        return np.asarray(
            (windows.sum(-1) / np.maximum(counts, 1)).reshape(*x.shape[:2], *size), x.dtype
        )


def _windows(x: Array, window: SlidingWindow, padding: float) -> tuple[Array, Shape]:
    """Give `[N, C, output pixel, tap]`, and the size of the output."""
    size = window.output_size(x.shape[2:])
    taps = window.taps(x.shape[2:]).reshape(math.prod(size), -1)
    pixels = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return np.where(taps < 0, x.dtype.type(padding), pixels[..., np.maximum(taps, 0)]), size
