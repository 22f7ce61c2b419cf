"""Products of matrices and vectors. int8 operands yield int32."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Count
from ipu_graph.ir.target import needs_nx8
from ipu_graph.lowering import kernel_library
from ipu_graph.lowering.numerics import rounded_once, sum_dtype, sum_tolerance
from ipu_graph.lowering.placement import Spread
from ipu_graph.lowering.primitives import check_alike
from ipu_graph.operators.base import param
from ipu_graph.operators.built_in import Approximate, BuiltIn, is_staged, valid_size
from ipu_graph.operators.functions import ACTIVATIONS, check_activation
from ipu_graph.shapes import DTYPES, Array
from ipu_graph.staging.launching import Placement
from ipu_graph.staging.products import matmul, product_shape
from ipu_graph.verify import Tolerance
from ipu_lang.isa.values import LANES


class _Product(BuiltIn):
    M: int | None = param()
    K: int | None = param()
    dtype: DTypeLike | None = param()
    is_sum = True

    def tolerance(self) -> Tolerance:
        return sum_tolerance(self.dtype)

    def _multiplies(self, *handles: Handle) -> Count:
        return _multiplies(handles[0], handles[-1])

    def _sizes(self, matrix: Handle, other: Handle, ndim: int, axis: int) -> dict[str, Any]:
        check_alike(self.name, (matrix, other), DTYPES)
        if (matrix.ndim, other.ndim) != (2, ndim) or matrix.shape[1] != other.shape[axis]:
            raise ValueError(f"{self.name} cannot multiply shapes {matrix.shape} and {other.shape}")
        if other.bound is not None and not is_staged():
            problem = f"only the first operand of {self.name} may be bounded, not {other}"
            raise ValueError(f"{problem}; {needs_nx8('a bound on the second')}")
        return {"M": matrix.shape[0], "K": matrix.shape[1], "dtype": matrix.dtype}


class GEMM(_Product):
    """`a @ b`, or with `b_col_maj` `a @ b.T`. Each tile gets some rows of a, and all of b."""

    N: int | None = param()
    b_col_maj: bool = param(False)

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        (a, b), axis = handles, int(bool(self.b_col_maj))
        return {**self._sizes(a, b, 2, axis), "N": b.shape[1 - axis]}

    def build(self, a: Handle, b: Handle) -> Handle:
        spread = self._spread(a)
        rows, other = spread.deal(a), spread.replicate(b)
        if self.b_col_maj:
            return spread.join(kernel_library.dots(rows, other, spread.share, len(b)))
        return spread.join(kernel_library.matmul(rows, other, spread.share))

    def lower(self, a: Handle, b: Handle) -> Handle:
        return _product(self._at, a, b.T if self.b_col_maj else b)

    def reference(self, a: Array, b: Array) -> Array:
        return rounded_once(np.matmul, a, b.T if self.b_col_maj else b, dtype=sum_dtype(a.dtype))


class GEMV(_Product):
    """`w @ x`. Each tile gets rows of w, 128 at a time, and all of x."""

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        return self._sizes(handles[0], handles[1], 1, 0)

    def build(self, w: Handle, x: Handle) -> Handle:
        spread = Spread(self._tiles, len(w), self.valid, LANES)
        return spread.join(
            kernel_library.dots(spread.replicate(x), spread.deal(w), 1, spread.share)
        )

    def lower(self, w: Handle, x: Handle) -> Handle:
        return _product(self._at, w, x)

    def reference(self, w: Array, x: Array) -> Array:
        return rounded_once(np.matmul, w, x, dtype=sum_dtype(w.dtype))


class WeightedSum(BuiltIn):
    """What `p[:n] @ v[:n]` records: the valid rows of v, each times its element of p, summed.

    It runs on one tile, so that the order of the sum is that of `GEMM`.
    """

    dtype: DTypeLike | None = param()
    is_sum = True

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        p, v = handles
        check_alike(self.name, handles, DTYPES)
        if v.ndim not in (1, 2) or p.shape != v.shape[:1]:
            raise ValueError(f"{self.name} cannot multiply shapes {p.shape} and {v.shape}")
        self._check_one_bound(p, v)
        return {"dtype": p.dtype}

    def bound(self, *handles: Handle) -> None:
        return None

    def build(self, p: Handle, v: Handle) -> Handle:
        spread = Spread(self._tiles[:1], len(p), self.valid)
        out = kernel_library.weighted_sum(
            spread.deal(p), spread.deal(v.reshape(len(v), -1)), self.valid
        )
        return Handle.of(out).reshape(v.shape[1:])

    def lower(self, p: Handle, v: Handle) -> Handle:
        return _product(self._at, p, v)

    def _multiplies(self, *handles: Handle) -> Count:
        return _multiplies(handles[0], handles[-1])

    def reference(self, p: Array, v: Array) -> Array:
        return rounded_once(np.matmul, p, v, dtype=sum_dtype(p.dtype))

    def tolerance(self) -> Tolerance:
        return sum_tolerance(self.dtype)


class MatMul(Approximate):
    """`activation(a @ b + bias + residual)`, rounded once. All broadcast as in NumPy."""

    activation: str = param("identity")
    is_sum = True

    def lower(
        self, a: Handle, b: Handle, bias: Handle | None = None, residual: Handle | None = None
    ) -> Handle:
        addends = [addend for addend in (bias, residual) if addend is not None]
        return _product(self._at, a, b, addends, check_activation(self.name, self.activation))

    def reference(self, a: Array, b: Array, *addends: Array | None) -> Array:
        def function(a: Array, b: Array, *terms: Array) -> Any:
            return ACTIVATIONS[self.activation](sum(terms, a @ b))

        return rounded_once(function, a, b, *(addend for addend in addends if addend is not None))

    def _multiplies(self, *handles: Handle) -> Count:
        return _multiplies(handles[0], handles[-1])


def _product(
    at: Placement, a: Handle, b: Handle, addends: Sequence[Handle] = (), function: str = "identity"
) -> Handle:
    """Multiply as `numpy.matmul` does, which takes vectors too."""
    if not (a.ndim and b.ndim):
        raise ValueError(f"{at.name} cannot multiply shapes {a.shape} and {b.shape}")
    if b.ndim == 1 and a.ndim > 1:  # the sums come to lie side by side
        a, b = b, a.swapaxes(-1, -2)
    left = a.reshape(1, -1) if a.ndim == 1 else a
    right = b.reshape(-1, 1) if b.ndim == 1 else b
    full, _ = product_shape(at.name, left, right)
    shape = (*full[:-2], *a.shape[-2:-1], *b.shape[1:][-1:])
    for addend in addends:
        if np.broadcast_shapes(addend.shape, shape) != shape:
            raise ValueError(f"{at.name} cannot add {addend} to a product of shape {shape}")
    added = [x if shape == full else x.broadcast_to(shape).reshape(full) for x in addends]
    return matmul(at, left, right, added, function).reshape(shape)


def _multiplies(a: Handle, result: Handle) -> Count:
    return valid_size(result) * valid_size(a, [-1])
