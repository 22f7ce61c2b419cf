"""Elementwise operators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from ipu_graph import lax
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Count
from ipu_graph.ir.views import Buffer
from ipu_graph.lowering import kernel_library
from ipu_graph.lowering.numerics import rounded_once
from ipu_graph.lowering.primitives import check_alike
from ipu_graph.operators.base import param
from ipu_graph.operators.built_in import BuiltIn, is_staged
from ipu_graph.shapes import INT32, Array, lines_in
from ipu_graph.staging import functions
from ipu_graph.staging.elementwise import Term, combine
from ipu_graph.verify import Tolerance
from ipu_lang.isa.values import LANES


class _Elementwise(BuiltIn):
    size: int | None = param()
    primitive: ClassVar[lax.ElementwisePrimitive]

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        if not is_staged():  # where operands broadcast
            self.primitive.check(self.name, handles)
            self._check_one_bound(handles[0], handles[-1])
        return super().infer(*handles)

    def reference(self, *arrays: Array) -> Array:
        return self.primitive.reference(arrays, {})[0]

    def tolerance(self) -> Tolerance:
        return self.primitive.tolerance()

    def _sweep(self, *handles: Handle) -> Handle:
        shape = handles[0].shape
        operands = [handle.reshape(shape or 1) for handle in handles]
        spread = self._spread(operands[0])
        share = spread.share
        lines = share * lines_in(shape[1:]) if shape[1:] else (share + LANES - 1) // LANES
        return spread.join(self._apply([spread.deal(x) for x in operands], lines)).reshape(shape)

    def _apply(self, inputs: Sequence[Buffer], lines: Count) -> Buffer:
        return self.primitive.apply(inputs, lines)


class _Unary(_Elementwise):
    def build(self, x: Handle) -> Handle:
        return self._sweep(x)

    def lower(self, x: Handle) -> Handle:
        return self.primitive.compute(self._at, x)


class _Binary(_Elementwise):
    def build(self, x: Handle, y: Handle) -> Handle:
        return self._sweep(x, y)

    def lower(self, x: Handle, y: Handle) -> Handle:
        return self.primitive.compute(self._at, x, y)


class ReLU(_Unary):
    """`max(x, 0)`. NaN gives 0."""

    primitive = lax.relu_p


class Tanh(_Unary):
    primitive = lax.tanh_p


class Sigmoid(_Unary):
    primitive = lax.logistic_p


class SiLU(_Unary):
    """`x * sigmoid(x)`."""

    primitive = lax.silu_p


class GELU(_Unary):
    """The form with `erf`."""

    primitive = lax.gelu_p


class ElementwiseAdd(_Binary):
    primitive = lax.add_p


class ElementwiseSub(_Binary):
    primitive = lax.sub_p


class ElementwiseMul(_Binary):
    primitive = lax.mul_p


class ElementwiseDiv(_Binary):
    """`x * (1 / y)`, for divisors from 1e-37 to 1e37 in size."""

    primitive = lax.div_p


class Maximum(_Binary):
    primitive = lax.max_p


class Minimum(_Binary):
    primitive = lax.min_p


class AXPY(_Binary):
    """`scalar_factor * x + y`, with the product rounded and then the sum."""

    scalar_factor: float = param(3.0)
    primitive = lax.add_p

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        check_alike(self.name, handles, lax.WIDE)
        factor = self.scalar_factor
        if not isinstance(factor, Real):
            raise TypeError(f"AXPY: scalar_factor must be a number, not {factor!r}")
        if handles[0].dtype == INT32 and not (-(2**31) <= factor < 2**31 and factor % 1 == 0):
            raise ValueError(f"AXPY of int32 needs an int32 for scalar_factor, not {factor}")
        return super().infer(*handles)

    def reference(self, *arrays: Array) -> Array:
        x, y = map(np.asarray, arrays)
        with np.errstate(all="ignore"):
            return np.asarray(x.dtype.type(self.scalar_factor) * x + y)

    def _apply(self, inputs: Sequence[Buffer], lines: Count) -> Buffer:
        return kernel_library.axpy(inputs[0], inputs[1], self.scalar_factor, lines)

    def lower(self, x: Handle, y: Handle) -> Handle:
        return combine(self._at, Term(x, float(self.scalar_factor)), Term(y))


class WithNumber(_Unary):
    """What `+`, `-` and `*` record when one operand is a number, which the formula calls `a`."""

    formula: str = param()
    a: float = param()
    primitive = lax.add_p

    def reference(self, *arrays: Array) -> Array:
        left, symbol, right = self.formula.split()
        named = {"x": arrays[0], "a": np.array(self.a, arrays[0].dtype)}
        function = {"+": np.add, "-": np.subtract, "*": np.multiply}[symbol]
        return rounded_once(function, named[left], named[right])

    def _apply(self, inputs: Sequence[Buffer], lines: Count) -> Buffer:
        return kernel_library.with_number(self.formula, inputs[0], self.a, lines)

    def lower(self, x: Handle) -> Handle:
        left, symbol, _ = self.formula.split()
        operands = (x, float(self.a)) if left == "x" else (float(self.a), x)
        return functions.BY_PRIMITIVE[{"+": "add", "-": "sub", "*": "mul"}[symbol]](
            self._at, *operands
        )
