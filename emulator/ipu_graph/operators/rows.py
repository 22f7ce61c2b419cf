"""Reductions and normalisations along the last axis."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ipu_graph import lax
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.handle import weight as as_weight
from ipu_graph.ir.per_call_values import Count
from ipu_graph.lowering import kernel_library, numerics
from ipu_graph.lowering.numerics import rounded_once, sum_tolerance
from ipu_graph.lowering.placement import Spread, place
from ipu_graph.lowering.primitives import check_alike
from ipu_graph.operators.base import Operator, param
from ipu_graph.shapes import Array, DType
from ipu_graph.verify import Tolerance
from ipu_lang.project.headers.launch_values import Term


class _ByRow(Operator):
    rows: int | None = param()
    cols: int | None = param()

    def _sizes(self, handles: Sequence[Handle], dtypes: Sequence[DType]) -> dict[str, Any]:
        check_alike(self.name, handles, dtypes)
        if not (shape := handles[0].shape):
            raise ValueError(f"{self.name} works along the last axis, which a scalar lacks")
        return {"rows": math.prod(shape[:-1]), "cols": shape[-1]}

    def _by_rows(self, x: Handle) -> tuple[Spread, Handle, Count, Count]:
        """The spread, x as it cuts it, and a tile's rows and columns. One row takes one tile."""
        if x.ndim == 1:
            return Spread(self._tiles[:1], 1, 1), x.reshape(1, -1), 1, self.valid
        spread = self._spread(x)
        return spread, x, spread.share * math.prod(x.shape[1:-1]), x.shape[-1]


class Softmax(_ByRow):
    """For rows with a finite maximum and no NaN. An element of -inf gives 0."""

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        return self._sizes(handles, lax.FLOATS)

    def build(self, x: Handle) -> Handle:
        spread, matrix, rows, columns = self._by_rows(x)
        return spread.join(kernel_library.softmax(spread.deal(matrix), rows, columns)).reshape(
            x.shape
        )

    def reference(self, x: Array) -> Array:
        return rounded_once(numerics.softmax, x)

    def tolerance(self) -> Tolerance:
        return Tolerance.relative(2e-5, 1e-30)


class RMSNorm(_ByRow):
    """`x / sqrt(mean(x * x) + epsilon) * weight`.

    On `ipu` a row gives zeros if its squares overflow float32, or if they and epsilon are all 0.
    """

    epsilon: float = param(1e-5)

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        sizes, x = self._sizes(handles, lax.FLOATS), handles[0]
        if not (isinstance(self.epsilon, Real) and float(self.epsilon) >= 0):
            raise ValueError(f"RMSNorm: epsilon must be a number, 0 or more, not {self.epsilon!r}")
        for weight in handles[1:]:
            if weight.shape != x.shape[-1:]:
                raise ValueError(f"RMSNorm of {x} needs {x.shape[-1]} weights, not {weight}")
            if weight.bound is not None and not (x.ndim == 1 and weight.shares_bound(x)):
                raise ValueError(f"RMSNorm of {x} cannot take the bounded weight {weight}")
        return sizes

    def build(self, x: Handle, weight: Handle | None = None) -> Handle:
        spread, matrix, rows, columns = self._by_rows(x)
        factors = spread.replicate(self._factors(columns, x.shape[-1]))
        out = kernel_library.rms_norm(spread.deal(matrix), factors, rows, columns)
        if weight is not None:
            out = kernel_library.scale_columns(out, spread.replicate(weight), rows)
        return spread.join(out).reshape(x.shape)

    def _factors(self, columns: Count, most: int) -> Handle:
        """`1 / columns` and epsilon. A CR cannot carry a float, so a bound picks from a table."""
        if isinstance(columns, int):
            return as_weight(np.array([1 / max(columns, 1), self.epsilon], np.float32))
        table = np.full((most + 1, 2), self.epsilon, np.float32)
        table[:, 0] = 1 / np.arange(most + 1).clip(1)
        return as_weight(table)[columns]

    def reference(self, x: Array, weight: Array | None = None) -> Array:
        def normalised(x: Array) -> Any:
            mean = np.square(x).sum(-1, keepdims=True) / x.shape[-1]
            return (
                x / np.sqrt(mean + self.epsilon) * (1 if weight is None else weight[: x.shape[-1]])
            )

        return rounded_once(normalised, x)

    def tolerance(self) -> Tolerance:
        return Tolerance.relative(1e-6)


class ReduceSum(_ByRow):
    """Over the last axis, or over all axes. The partial sums of one axis meet on the first tile."""

    axes: Sequence[int] = param((-1,))
    dtype: DTypeLike | None = param()
    is_sum = True

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        return {**self._sizes(handles, lax.WIDE), "dtype": handles[0].dtype}

    def bound(self, *handles: Handle) -> Term | None:
        return None if self._is_total(handles[0].ndim) else handles[0].bound

    def build(self, x: Handle) -> Handle:
        spread = self._spread(x)
        blocks, share = spread.deal(x), spread.share
        if x.ndim == 1 and len(spread.tiles) == 1:
            return Handle.of(kernel_library.reduce("SUM", blocks, 1, share)).reshape(())
        if x.ndim == 1:
            partial = Handle.of(kernel_library.reduce("SUM", blocks, 1, share, share))
            return self._total(partial, (self.valid + spread.block - 1) // spread.block)
        inner = math.prod(x.shape[1:-1])
        sums = Handle.of(kernel_library.reduce("SUM", blocks, share * inner, x.shape[-1]))
        sums = sums.reshape(-1, *x.shape[1:-1])[: len(x)]
        return self._total(sums, self.valid * inner) if self._is_total(x.ndim) else sums

    def _total(self, sums: Handle, count: Count) -> Handle:
        gathered = place(sums.reshape(1, -1), self._tiles[:1], count)
        return Handle.of(kernel_library.reduce("SUM", gathered, 1, count)).reshape(())

    def _is_total(self, ndim: int) -> bool:
        return len(lax.reduced_axes(self.name, self.axes, ndim)) == ndim

    def reference(self, x: Array) -> Array:
        return lax.reduce_sum_p.reference([np.asarray(x)], {"axes": self.axes})[0]

    def tolerance(self) -> Tolerance:
        return sum_tolerance(self.dtype)
