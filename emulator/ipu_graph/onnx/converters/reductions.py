"""Reductions and normalisations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from ipu_graph import operators as ops
from ipu_graph.ir.handle import Handle
from ipu_graph.onnx.conversion import Conversion, Value, converts, scalar_of
from ipu_graph.onnx.converters.elementwise import absorb_activation, with_number
from ipu_graph.shapes import Array

_PLAIN = {"ReduceSum": ops.ReduceSum, "ReduceMean": ops.ReduceMean, "ReduceMax": ops.ReduceMax}


@converts(*_PLAIN, "ReduceMin", "ReduceL1", "ReduceL2", "ReduceSumSquare")
def _reduce(cx: Conversion) -> Value:
    x = cx.tensor(0)
    axes = [axis % x.ndim for axis in cx.constant(1, "axes") or ()]
    if not axes and not cx.attribute("noop_with_empty_axes"):
        axes = list(range(x.ndim))
    result = _reduced(cx, cx.node.op_type, x, axes)
    kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
    return result if cx.attribute("keepdims", 1) else result.reshape(kept)


@converts("GlobalAveragePool", "GlobalMaxPool")
def _global_pool(cx: Conversion) -> Value:
    x, kind = cx.tensor(0), "ReduceMax" if "Max" in cx.node.op_type else "ReduceMean"
    return _reduced(cx, kind, x, range(2, x.ndim))


@converts("LpNormalization")
def _lp_normalisation(cx: Conversion) -> Value:
    x = cx.tensor(0)
    norm = _reduced(cx, f"ReduceL{cx.attribute('p', 2)}", x, [cx.attribute("axis", -1) % x.ndim])
    return cx.step(ops.ElementwiseDiv, x, norm)


@converts("Normalise")
def _spelt_out_normalisation(cx: Conversion) -> Value:
    x, parameters = cx.tensor(0), list[Handle | None]()
    for op_type in ("Mul", "Add") if cx.attribute("centred") else ("Mul",):
        node = cx.follower(op_type)
        other = cx.other_operand(node) if node else None
        if node and other and other[1].shape == x.shape[-1:]:
            parameters.append(cx.translation.operand(other[0]))
            cx.absorbed.append(node)
        else:
            parameters.append(None)
    operator = ops.LayerNorm if cx.attribute("centred") else ops.RMSNorm
    return cx.step(operator, x, *parameters, epsilon=scalar_of(cx.value(1)))


@converts("LayerNormalization", "RMSNormalization")
def _layer_normalisation(cx: Conversion) -> Value | Sequence[Value]:
    x, epsilon = cx.tensor(0), cx.attribute("epsilon", 1e-5)
    axis = cx.attribute("axis", -1) % x.ndim
    rows = x.reshape(*x.shape[:axis], -1)

    def flat(parameter: Handle | None) -> Handle | None:
        if parameter is None or axis == x.ndim - 1:
            return parameter
        leading = parameter.shape[: max(parameter.ndim - x.ndim + axis, 0)]
        return parameter.broadcast_to((*leading, *x.shape[axis:])).reshape(*leading, -1)

    gain, bias = flat(cx.tensor(1)), flat(cx.optional(2))
    assert gain is not None
    if cx.node.op_type == "RMSNormalization":
        if gain.shape == rows.shape[-1:]:
            return cx.step(ops.RMSNorm, rows, gain, epsilon=epsilon).reshape(x.shape)
        return cx.step(
            ops.ElementwiseMul, cx.step(ops.RMSNorm, rows, epsilon=epsilon), gain
        ).reshape(x.shape)
    statistics = []
    if any(output.uses() or output.is_graph_output() for output in cx.node.outputs[1:]):
        axes = range(axis, x.ndim)
        mean = _reduced(cx, "ReduceMean", x, axes)
        offsets = cx.step(ops.ElementwiseSub, x, mean)
        variance = _reduced(cx, "ReduceMean", cx.step(ops.ElementwiseMul, offsets, offsets), axes)
        statistics = [mean, _inverse_deviation(cx, variance, epsilon)]
    return [cx.step(ops.LayerNorm, rows, gain, bias, epsilon=epsilon).reshape(x.shape), *statistics]


@converts("InstanceNormalization", "GroupNormalization")
def _group_normalisation(cx: Conversion) -> Value:
    x = cx.tensor(0)
    groups = cx.attribute("num_groups", x.shape[1])
    normalised = cx.step(
        ops.LayerNorm, x.reshape(len(x), groups, -1), epsilon=cx.attribute("epsilon", 1e-5)
    )
    # Before opset 21 the parameters of GroupNormalization are for each group.
    gain, bias = (cx.tensor(index).reshape(-1, 1) for index in (1, 2))
    return cx.step(ops.MultiplyAdd, normalised.reshape(len(x), len(gain), -1), gain, bias).reshape(
        x.shape
    )


@converts("BatchNormalization")
def _batch_normalisation(cx: Conversion) -> Value:
    if cx.attribute("training_mode"):
        raise NotImplementedError("it is in training mode")
    x = cx.tensor(0)
    if affine := batch_norm_affine(cx, cx.node):
        scale, shift = (cx.translation.tensor(part.astype(np.float32), cx.layer) for part in affine)
    else:
        inverse = _inverse_deviation(cx, cx.tensor(4), cx.attribute("epsilon", 1e-5))
        scale = cx.step(ops.ElementwiseMul, cx.tensor(1), inverse)
        shift = cx.step(
            ops.ElementwiseSub, cx.tensor(2), cx.step(ops.ElementwiseMul, cx.tensor(3), scale)
        )
    by_channel = (part.reshape(-1, *[1] * (x.ndim - 2)) for part in (scale, shift))
    return cx.step(ops.MultiplyAdd, x, *by_channel, activation=absorb_activation(cx))


def batch_norm_affine(cx: Conversion, node: ir.Node) -> tuple[Array, Array] | None:
    """Fold a batch normalisation to a factor and a term for each channel, if all is constant."""
    values = [cx.translation.values.get(source) for source in node.inputs[1:] if source]
    constants = [value.astype(np.float64) for value in values if isinstance(value, np.ndarray)]
    if len(constants) < 4 or node.attributes.get_int("training_mode"):
        return None
    gain, bias, mean, variance = constants
    scale = gain / np.sqrt(variance + node.attributes.get_float("epsilon", 1e-5))
    return scale, bias - mean * scale


def _inverse_deviation(cx: Conversion, variance: Handle, epsilon: float) -> Handle:
    return cx.step(ops.Activation, with_number(cx, "x + a", variance, epsilon), function="rsqrt")


def _reduced(cx: Conversion, kind: str, x: Handle, axes: Sequence[int]) -> Handle:
    """Reduce some axes, or none, to a size of 1."""
    match kind:
        case "ReduceMin":
            highest = _reduced(cx, "ReduceMax", with_number(cx, "x * a", x, -1), axes)
            return with_number(cx, "x * a", highest, -1)
        case "ReduceL1":
            return _reduced(cx, "ReduceSum", cx.step(ops.Abs, x), axes)
        case "ReduceSumSquare":
            return _reduced(cx, "ReduceSum", cx.step(ops.ElementwiseMul, x, x), axes)
        case "ReduceL2":
            return cx.step(ops.Sqrt, _reduced(cx, "ReduceSumSquare", x, axes))
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return cx.step(_PLAIN[kind], x, axes=tuple(axes)).reshape(shape) if axes else x
