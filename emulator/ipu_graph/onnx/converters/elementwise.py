"""Elementwise operators."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np
import onnx_ir as ir

from ipu_graph import operators as ops
from ipu_graph.ir.handle import Handle
from ipu_graph.onnx.conversion import Conversion, Value, converts, scalar_of
from ipu_graph.onnx.converters.softmax import deferred_scale, fused_softmax
from ipu_graph.onnx.host import HostValue
from ipu_graph.operators.elementwise import WithNumber

ACTIVATIONS = {
    "Relu": "relu",
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
    "Silu": "silu",
    "Softplus": "softplus",
    "Reciprocal": "reciprocal",
}
_BINARY = {
    "Add": ("+", ops.ElementwiseAdd),
    "Sub": ("-", ops.ElementwiseSub),
    "Mul": ("*", ops.ElementwiseMul),
    "Div": ("/", ops.ElementwiseDiv),
}
_UNARY = {"Abs": ops.Abs, "Exp": ops.Exp, "Sqrt": ops.Sqrt}
_MAX_POWER = 64


def activation_of(cx: Conversion, node: ir.Node) -> str | None:
    """Name the function of a node, if a store can apply it."""
    if node.op_type == "Gelu":
        return "gelu" if node.attributes.get_string("approximate", "none") == "none" else None
    if node.op_type == "Clip":
        limits = [scalar_of(cx.translation.values.get(x)) if x else None for x in node.inputs[1:]]
        return "relu6" if limits == [0, 6] else None
    return ACTIVATIONS.get(node.op_type)


def absorb_activation(cx: Conversion) -> str:
    node = cx.follower(*ACTIVATIONS, "Gelu", "Clip")
    if node and (function := activation_of(cx, node)):
        cx.absorbed.append(node)
        return function
    return "identity"


def with_number(cx: Conversion, formula: str, x: Handle, a: float) -> Handle:
    return cx.step(WithNumber, x, formula=formula, a=a)


@converts(*ACTIVATIONS)
def _activation(cx: Conversion) -> Value:
    return cx.step(ops.Activation, cx.tensor(0), function=ACTIVATIONS[cx.node.op_type])


@converts(*_UNARY)
def _unary(cx: Conversion) -> Value:
    return cx.step(_UNARY[cx.node.op_type], cx.tensor(0))


@converts("Neg")
def _negative(cx: Conversion) -> Value:
    return with_number(cx, "x * a", cx.tensor(0), -1)


@converts(*_BINARY)
def _binary(cx: Conversion) -> Value:
    if (fused := deferred_scale(cx)) is not None or (fused := fused_softmax(cx)) is not None:
        return fused
    symbol, operator = _BINARY[cx.node.op_type]
    for side in (0, 1):
        number, other = cx.value(1 - side), cx.value(side)
        assert number is not None and other is not None
        a = scalar_of(number)
        if a is None or len(number.shape) > len(other.shape) or (symbol == "/" and (side or not a)):
            continue
        if symbol == "/":
            return with_number(cx, "x * a", cx.tensor(0), 1 / a)
        formula = "a - x" if side and symbol == "-" else f"x {symbol} a"
        return with_number(cx, formula, cx.tensor(side), a)
    return cx.step(operator, cx.tensor(0), cx.tensor(1))


@converts("Sum", "Mean", "Max", "Min")
def _variadic(cx: Conversion) -> Value:
    operator = {"Max": ops.Maximum, "Min": ops.Minimum}.get(cx.node.op_type, ops.ElementwiseAdd)
    operands = [cx.tensor(index) for index in range(len(cx.node.inputs))]
    result = reduce(lambda x, y: cx.step(operator, x, y), operands)
    return (
        with_number(cx, "x * a", result, 1 / len(operands)) if cx.node.op_type == "Mean" else result
    )


@converts("Pow")
def _power(cx: Conversion) -> Value:
    """By squaring. An exponent may be any multiple of a half."""
    x, exponents = cx.tensor(0), np.asarray(cx.constant(1))
    exponent = float(exponents.flat[0])
    if np.any(exponents != exponent) or exponent % 0.5 or not 0 < abs(exponent) <= _MAX_POWER:
        raise NotImplementedError(
            f"the exponent must be one multiple of 0.5 up to {_MAX_POWER} in size, and not 0"
        )
    x = x.broadcast_to(np.broadcast_shapes(x.shape, exponents.shape))
    if exponent == -0.5:
        return cx.step(ops.Activation, x, function="rsqrt")
    factors = [cx.step(ops.Sqrt, x)] if exponent % 1 else []
    whole = int(abs(exponent))
    while whole:
        factors += [x] * (whole % 2)
        whole //= 2
        x = cx.step(ops.ElementwiseMul, x, x) if whole else x
    power = reduce(lambda a, b: cx.step(ops.ElementwiseMul, a, b), factors)
    return power if exponent > 0 else cx.step(ops.Activation, power, function="reciprocal")


@converts("Clip")
def _clip(cx: Conversion) -> Value:
    x, limits = cx.tensor(0), {}
    for index, attribute, name, operator in (
        (1, "min", "low", ops.Maximum),
        (2, "max", "high", ops.Minimum),
    ):
        limit = cx.value(index)
        number = cx.attribute(attribute) if limit is None else scalar_of(limit)
        if number is not None:
            limits[name] = number
        elif limit is not None:
            x = cx.step(operator, cx.step(ops.Clip, x, **limits) if limits else x, cx.tensor(index))
            limits = {}
    return cx.step(ops.Clip, x, **limits) if limits else x


@converts("Gelu")
def _gelu(cx: Conversion) -> Value:
    x = cx.tensor(0)
    if activation_of(cx, cx.node):
        return cx.step(ops.GELU, x)
    # (1 + tanh(u)) / 2 is sigmoid(2u).
    twice = 2 * math.sqrt(2 / math.pi)
    cubic = with_number(cx, "x * a", cx.step(ops.ElementwiseMul, x, x), 0.044715 * twice)
    linear = with_number(cx, "x * a", x, twice)
    gate = cx.step(ops.MultiplyAdd, x, cubic, linear, activation="sigmoid")
    return cx.step(ops.ElementwiseMul, x, gate)


@converts("HardSwish")
def _hard_swish(cx: Conversion) -> Value:
    return cx.step(ops.HardSigmoid, cx.tensor(0), times_x=True)


@converts("HardSigmoid")
def _hard_sigmoid(cx: Conversion) -> Value:
    alpha, beta = cx.attribute("alpha", 0.2), cx.attribute("beta", 0.5)
    return cx.step(ops.HardSigmoid, cx.tensor(0), alpha=alpha, beta=beta)


@converts("LeakyRelu")
def _leaky_relu(cx: Conversion) -> Value:
    return cx.step(ops.LeakyReLU, cx.tensor(0), slope=cx.attribute("alpha", 0.01))


@converts("PRelu")
def _prelu(cx: Conversion) -> Value:
    x = cx.tensor(0)
    return cx.step(
        ops.MultiplyAdd, cx.step(ops.Clip, x, high=0), cx.tensor(1), cx.step(ops.ReLU, x)
    )


@converts("Elu")
def _elu(cx: Conversion) -> Value:
    unit, alpha = cx.step(ops.Activation, cx.tensor(0), function="elu"), cx.attribute("alpha", 1.0)
    return unit if alpha == 1 else cx.step(ops.LeakyReLU, unit, slope=alpha)


@converts("Where")
def _where(cx: Conversion) -> Value:
    if (fused := fused_softmax(cx)) is not None:
        return fused
    return cx.step(ops.Where, cx.tensor(0), cx.tensor(1), cx.tensor(2))


@converts("Identity", "Dropout")
def _identity(cx: Conversion) -> Value:
    if cx.node.op_type == "Dropout" and cx.constant(2, default=False):
        raise NotImplementedError("it is in training mode")
    return cx.tensor(0)


@converts("Cast", "CastLike")
def _cast(cx: Conversion) -> Value:
    if cx.attribute("to", ir.DataType.FLOAT) != ir.DataType.FLOAT:
        raise NotImplementedError("an activation can only be float32")
    source = cx.value(0)
    if isinstance(source, HostValue):  # an image of bytes, which the host encodes
        (floats,) = cx.translation.host.apply(lambda x: [x.astype(np.float32)], source)
        return cx.translation.tensor(floats, cx.layer)
    return cx.tensor(0)
