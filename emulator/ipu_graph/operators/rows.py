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
from ipu_graph.ir.per_call_values import Count, evaluate, term_of
from ipu_graph.ir.target import needs_nx8
from ipu_graph.lowering import kernel_library, numerics
from ipu_graph.lowering.numerics import rounded_once, sum_tolerance
from ipu_graph.lowering.placement import Spread, place
from ipu_graph.lowering.primitives import check_alike
from ipu_graph.operators.base import param
from ipu_graph.operators.built_in import Approximate, BuiltIn, is_staged, valid_size
from ipu_graph.shapes import Array, DType, integer
from ipu_graph.staging import normalisation
from ipu_graph.staging.elementwise import broadcast_shape
from ipu_graph.staging.launching import Placement
from ipu_graph.staging.reductions import reduce
from ipu_graph.verify import SUMS, Tolerance
from ipu_lang.project.headers.launch_values import Term


class _ByRow(BuiltIn):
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
    """For rows with a finite maximum and no NaN. An element of -inf gives 0.

    On 2026.10 it is of `scale * x`, and a second operand is a mask that leaves out its zeros.
    """

    scale: float = param(1.0)

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        if self.scale != 1 and not is_staged():
            raise NotImplementedError(needs_nx8("the scale of Softmax"))
        if not 0 < self.scale < math.inf:
            raise ValueError(f"Softmax: scale must be a number above 0, not {self.scale!r}")
        return self._sizes(handles[:1], lax.FLOATS)

    def lower(self, x: Handle, mask: Handle | None = None) -> Handle:
        if mask is not None and broadcast_shape(self.name, [x, mask])[0] != x.shape:
            raise ValueError(f"Softmax of {x} cannot take the larger mask {mask}")
        return normalisation.softmax(self._at, x, mask, self.scale)

    def build(self, x: Handle) -> Handle:
        spread, matrix, rows, columns = self._by_rows(x)
        return spread.join(kernel_library.softmax(spread.deal(matrix), rows, columns)).reshape(
            x.shape
        )

    def reference(self, x: Array, mask: Array | None = None) -> Array:
        if mask is None:
            return rounded_once(lambda x: numerics.softmax(self.scale * x), x)
        kept = rounded_once(lambda x: numerics.softmax(np.where(mask, self.scale * x, -np.inf)), x)
        return np.where(mask, kept, 0)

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

    def lower(self, x: Handle, weight: Handle | None = None) -> Handle:
        gain = None if weight is None else weight.with_bounds(x.bounds[-1:])
        return normalisation.normalise(self._at, x, gain, None, self.epsilon, centred=False)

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


class LayerNorm(_ByRow):
    """`(x - mean) / sqrt(variance + epsilon) * weight + bias`. The last two broadcast to x."""

    epsilon: float = param(1e-5)

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        if not (isinstance(self.epsilon, Real) and float(self.epsilon) >= 0):
            raise ValueError(
                f"LayerNorm: epsilon must be a number, 0 or more, not {self.epsilon!r}"
            )
        if broadcast_shape(self.name, handles)[0] != handles[0].shape:
            raise ValueError(f"LayerNorm of {handles[0]} cannot take a larger weight or bias")
        return self._sizes(handles, lax.FLOATS)

    def lower(self, x: Handle, weight: Handle | None = None, bias: Handle | None = None) -> Handle:
        return normalisation.normalise(self._at, x, weight, bias, self.epsilon, centred=True)

    def reference(self, x: Array, weight: Array | None = None, bias: Array | None = None) -> Array:
        def normalised(x: Array) -> Any:
            y = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self.epsilon)
            return y * (1 if weight is None else weight) + (0 if bias is None else bias)

        return rounded_once(normalised, x) if x.size else x

    def tolerance(self) -> Tolerance:
        return SUMS


class ReduceSum(_ByRow):
    """Over the last axis, or over all axes. The partial sums of one axis meet on the first tile.

    On 2026.10 it takes any axes.
    """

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

    def lower(self, x: Handle) -> Handle:
        return _reduced(self._at, x, self.axes)

    def _total(self, sums: Handle, count: Count) -> Handle:
        gathered = place(sums.reshape(1, -1), self._tiles[:1], count)
        return Handle.of(kernel_library.reduce("SUM", gathered, 1, count)).reshape(())

    def _is_total(self, ndim: int) -> bool:
        return len(lax.reduced_axes(self.name, self.axes, ndim)) == ndim

    def reference(self, x: Array) -> Array:
        return rounded_once(lambda x: x.sum(_axes(self.name, self.axes, x.ndim)), x)

    def tolerance(self) -> Tolerance:
        return sum_tolerance(self.dtype)


class ReduceMean(Approximate):
    axes: Sequence[int] = param((-1,))
    is_sum = True

    def lower(self, x: Handle) -> Handle:
        count = term_of(valid_size(x, _axes(self.name, self.axes, x.ndim)))
        if isinstance(count, int):
            return _reduced(self._at, x, self.axes, factor=1 / count)
        return _reduced(self._at, x, self.axes, factor=lambda v: 1 / max(evaluate(count, v), 1))

    def reference(self, x: Array) -> Array:
        return rounded_once(lambda x: x.mean(_axes(self.name, self.axes, x.ndim)), x)


class ReduceMax(BuiltIn):
    axes: Sequence[int] = param((-1,))

    def lower(self, x: Handle) -> Handle:
        return _reduced(self._at, x, self.axes, maximum=True)

    def reference(self, x: Array) -> Array:
        return np.asarray(numerics.largest(x, _axes(self.name, self.axes, x.ndim)))


def _reduced(at: Placement, x: Handle, axes: Sequence[int], **how: Any) -> Handle:
    gone = _axes(at.name, axes, x.ndim)
    kept = [size for axis, size in enumerate(x.shape) if axis not in gone]
    return reduce(at, x, gone, **how).reshape(kept)


def _axes(name: str, axes: Any, ndim: int) -> tuple[int, ...]:
    given = [integer(axis, "an axis") for axis in (axes if np.iterable(axes) else (axes,))]
    distinct = {axis % ndim for axis in given if -ndim <= axis < ndim}
    if not given or len(distinct) < len(given):
        raise ValueError(
            f"{name}: the axes {axes} are not distinct axes among the operand's {ndim}"
        )
    return tuple(sorted(distinct))
