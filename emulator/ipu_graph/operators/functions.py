"""Further elementwise operators, which only a 2026.10 device has."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ipu_graph.ir.handle import Handle, weight
from ipu_graph.lowering import numerics
from ipu_graph.lowering.numerics import rounded_once
from ipu_graph.operators.base import param
from ipu_graph.operators.built_in import Approximate
from ipu_graph.shapes import Array
from ipu_graph.staging import functions
from ipu_graph.staging.elementwise import Term, combine
from ipu_graph.staging.operands import format_of

ACTIVATIONS: Mapping[str, Callable[[Array], Any]] = {
    "identity": lambda x: x,
    "relu": numerics.relu,
    "relu6": lambda x: np.clip(x, 0, 6),
    "sigmoid": numerics.logistic,
    "tanh": np.tanh,
    "gelu": numerics.gelu,
    "silu": numerics.silu,
    "softplus": lambda x: np.logaddexp(x, 0),
    "elu": lambda x: np.where(x >= 0, x, np.expm1(np.minimum(x, 0))),
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
"""The functions that a store can apply, so that a product can end in one at no cost."""


def check_activation(operator: str, name: str) -> str:
    if name not in ACTIVATIONS:
        raise ValueError(f"{operator} has no activation {name!r}; choose {', '.join(ACTIVATIONS)}")
    return name


class Activation(Approximate):
    function: str = param()

    def lower(self, x: Handle) -> Handle:
        return functions.activate(self._at, x, check_activation(self.name, self.function))

    def reference(self, x: Array) -> Array:
        return rounded_once(ACTIVATIONS[self.function], x)


class Abs(Approximate):
    def lower(self, x: Handle) -> Handle:
        return functions.absolute(self._at, x)

    def reference(self, x: Array) -> Array:
        return rounded_once(np.abs, x)


class Exp(Approximate):
    def lower(self, x: Handle) -> Handle:
        return functions.exp(self._at, x)

    def reference(self, x: Array) -> Array:
        return rounded_once(np.exp, x)


class Sqrt(Approximate):
    """For finite x of 0 or more."""

    def lower(self, x: Handle) -> Handle:
        return functions.sqrt(self._at, x)

    def reference(self, x: Array) -> Array:
        return rounded_once(np.sqrt, x)


class Clip(Approximate):
    low: float = param(-math.inf)
    high: float = param(math.inf)

    def lower(self, x: Handle) -> Handle:
        at = self._at
        if self.low == 0 and self.high in (6, math.inf):
            return functions.activate(at, x, "relu6" if self.high == 6 else "relu")
        if self.high == math.inf:
            return functions.maximum(at, x, self.low)
        raised = x if self.low == -math.inf else functions.maximum(at.part("low"), x, self.low)
        return functions.minimum(at, raised, self.high)

    def reference(self, x: Array) -> Array:
        return rounded_once(lambda x: np.minimum(np.maximum(x, self.low), self.high), x)


class LeakyReLU(Approximate):
    slope: float = param(0.01)

    def lower(self, x: Handle) -> Handle:
        at = self._at
        if self.slope <= 1:
            return combine(at, Term(x), Term(x, self.slope), maximum=True)
        positive = functions.activate(at.part("positive", format_of(x)), x, "relu")
        return combine(at, Term(x, self.slope), Term(positive, 1 - self.slope))

    def reference(self, x: Array) -> Array:
        return rounded_once(lambda x: np.where(x < 0, self.slope * x, x), x)


class HardSigmoid(Approximate):
    """`clip(alpha * x + beta, 0, 1)`. With `times_x`, and these defaults, it is HardSwish."""

    alpha: float = param(1 / 6)
    beta: float = param(0.5)
    times_x: bool = param(False)

    def lower(self, x: Handle) -> Handle:
        at, terms = self._at, (Term(x, 6 * self.alpha), Term(None, 6 * self.beta))
        sixfold = combine(at.part("sixfold", format_of(x)), *terms, function="relu6")
        if self.times_x:
            return combine(at, Term(combine(at.part("product"), Term(sixfold, x)), 1 / 6))
        return combine(at, Term(sixfold, 1 / 6))

    def reference(self, x: Array) -> Array:
        def function(x: Array) -> Any:
            return np.clip(self.alpha * x + self.beta, 0, 1) * (x if self.times_x else 1)

        return rounded_once(function, x)


class MultiplyAdd(Approximate):
    """`activation(x * factor + addend)`, rounded once. All three broadcast."""

    activation: str = param("identity")

    def lower(self, x: Handle, factor: Handle, addend: Handle) -> Handle:
        function = check_activation(self.name, self.activation)
        return combine(self._at, Term(x, factor), Term(addend), function=function)

    def reference(self, x: Array, factor: Array, addend: Array) -> Array:
        return rounded_once(
            lambda x, a, b: ACTIVATIONS[self.activation](x * a + b), x, factor, addend
        )


class Where(Approximate):
    """x where the mask is not zero, and y elsewhere. The mask is an input or a weight."""

    def lower(self, mask: Handle, x: Handle, y: Handle) -> Handle:
        return functions.where(self._at, mask, x, y)

    def reference(self, mask: Array, x: Array, y: Array) -> Array:
        return np.where(mask, x, y)


class Rotary(Approximate):
    """Rotary position embedding along the last axis. `cos` and `sin` have an entry for each pair.

    The pairs are the two halves of that axis, or with `interleaved` neighbouring elements.
    """

    interleaved: bool = param(False)

    def lower(self, x: Handle, cos: Handle, sin: Handle) -> Handle:
        size = x.shape[-1] if x.shape else 1
        if size % 2 or cos.shape[-1:] != (size // 2,) or sin.shape != cos.shape:
            raise ValueError(f"Rotary of {x} needs {size / 2:g} angles, not {cos} and {sin}")
        pairs, partners, firsts = self._pairing(size)
        cos, sin = cos.take(pairs, -1), sin.take(pairs, -1)
        mask = weight(firsts.astype(np.int8), "first of a pair")
        return functions.rotate_pairs(self._at, x, x.take(partners, -1), cos, sin, mask)

    def reference(self, x: Array, cos: Array, sin: Array) -> Array:
        pairs, partners, firsts = self._pairing(x.shape[-1])

        def rotated(x: Array, cos: Array, sin: Array) -> Any:
            return x * cos[..., pairs] + x[..., partners] * sin[..., pairs] * np.where(
                firsts, -1, 1
            )

        return rounded_once(rotated, x, cos, sin)

    def _pairing(self, size: int) -> tuple[Array, Array, Array]:
        """For each element: the number of its pair, its partner, and whether it comes first."""
        index, half = np.arange(size), size // 2
        if self.interleaved:
            return index // 2, index ^ 1, index % 2 == 0
        return index % half, (index + half) % size, index < half
