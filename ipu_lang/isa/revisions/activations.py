"""Activation functions, one binary64 operation at a time, as the results must be bit-exact."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from ipu_lang.isa.ops import Kind
from ipu_lang.isa.semantics import Cycle
from ipu_lang.isa.values import F64, Value, clamp, const, convert, is_nan, libm, rint, select, sqrt

Activation = Callable[[Cycle, Value], Value]


def identity(m: Cycle, x: Value) -> Value:
    return x


def relu(m: Cycle, x: Value) -> Value:
    return select(x > 0, x, 0)


def relu6(m: Cycle, x: Value) -> Value:
    return select(x < 0, 0, select(x > 6, 6, x))


def sigmoid(m: Cycle, x: Value) -> Value:
    small = libm("exp", select(x >= 0, 0 - x, x))
    return select(x >= 0, 1, small) / (small + 1)


def tanh(m: Cycle, x: Value) -> Value:
    return libm("tanh", x)


def gelu(m: Cycle, x: Value) -> Value:
    return x * ((libm("erf", x / math.sqrt(2)) + 1) * 0.5)


def softplus(m: Cycle, x: Value) -> Value:
    power = libm("exp", x)
    return select(x > 20, x, select(x < -20, power, libm("log1p", power)))


def elu(m: Cycle, x: Value) -> Value:
    return select(x >= 0, x, (libm("exp", x) - 1) * const(m.setup.option("elu_alpha"), F64))


def exp2(m: Cycle, x: Value) -> Value:
    return libm("exp", x * 0.6931471805599453)


def reciprocal(m: Cycle, x: Value) -> Value:
    return select(x.eq(0), 0, 1 / x)


def rsqrt(m: Cycle, x: Value) -> Value:
    return select(x > 0, 1 / sqrt(x), 0)


def silu(m: Cycle, x: Value) -> Value:
    return x * sigmoid(m, x)


def window(m: Cycle, x: Value) -> Value:
    inside = (x >= m.setup.option("window_a")) & (x < m.setup.option("window_b"))
    return convert(select(inside, 1, 0), F64)


# In the order of their encoding.
_FUNCTIONS = (identity, relu, relu6, sigmoid, tanh, gelu, softplus, elu, exp2, reciprocal, rsqrt)
ACTIVATIONS: Mapping[str, Activation] = {f.__name__: f for f in (*_FUNCTIONS, silu, window)}

_NEVER_ROUND = (identity, relu, relu6)


def activate(m: Cycle, function: Activation, lanes: Value) -> Value:
    """The function of each lane: in binary64, unless the lanes' own kind holds it exactly."""
    return function(m, lanes if function in _NEVER_ROUND else convert(lanes, F64))


def saturate(values: Value, kind: Kind) -> Value:
    """The nearest integers of a signed kind, ties to even. NaN gives 0."""
    limit = 1 << (kind.bits - 1)
    if values.kind.is_float:
        values = rint(select(is_nan(values), 0, values))
    return values if values.kind is kind else convert(clamp(values, -limit, limit - 1), kind)
