"""Products, convolutions and pools. Each absorbs the scaling, sums and activation after it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from ipu_graph import operators as ops
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.sliding_window import SlidingWindow
from ipu_graph.onnx.conversion import Conversion, Value, broadcasts_to, converts, sole_reader
from ipu_graph.onnx.converters.elementwise import absorb_activation, with_number
from ipu_graph.onnx.converters.reductions import batch_norm_affine
from ipu_graph.onnx.converters.softmax import scaled_scores
from ipu_graph.shapes import Array, Shape, ceil_div


@converts("MatMul")
def _matmul(cx: Conversion) -> Value:
    a, b = cx.tensor(0), cx.tensor(1)
    if cx.output in cx.translation.scales:
        return scaled_scores(cx, cx.step(ops.MatMul, a, b))
    return _fused_product(cx, a, b, [])


@converts("Gemm")
def _gemm(cx: Conversion) -> Value:
    alpha, beta = cx.attribute("alpha", 1.0), cx.attribute("beta", 1.0)
    a, b = _scaled(cx, 0, 1.0), _scaled(cx, 1, alpha)
    if a.ndim != 2 or b.ndim != 2:
        raise NotImplementedError("its operands are not matrices")
    addends = [] if cx.value(2) is None or not beta else [_scaled(cx, 2, beta)]
    a, b = (x.T if cx.attribute(name) else x for x, name in ((a, "transA"), (b, "transB")))
    return _fused_product(cx, a, b, addends)


@converts("Conv")
def _conv(cx: Conversion) -> Value:
    x, w, bias = cx.tensor(0), cx.tensor(1), cx.optional(2)
    fields = _window_fields(cx, x, w.shape[2:])
    shape = (
        len(x),
        len(w),
        *SlidingWindow.of("Conv", w.shape[2:], **fields).output_size(x.shape[2:]),
    )
    weights, offsets = cx.value(1), cx.value(2)
    if isinstance(weights, np.ndarray) and isinstance(offsets, np.ndarray | None):
        scale, shift = _absorb_affine(cx, shape)
        if cx.absorbed:
            folded = weights * scale.reshape(-1, *[1] * (w.ndim - 1))
            w = cx.translation.tensor(_frozen(folded), w.view.source.name)
            shift = shift if offsets is None else shift + offsets * scale
            bias = cx.translation.tensor(_frozen(shift), f"bias of {cx.layer}")
    residual = next(iter(_absorb_addends(cx, shape, 1, broadcast=False)), None)
    function = absorb_activation(cx)
    groups = cx.attribute("group", 1)
    return cx.step(ops.Conv, x, w, bias, residual, groups=groups, activation=function, **fields)


@converts("MaxPool", "AveragePool")
def _pool(cx: Conversion) -> Value:
    x, kernel = cx.tensor(0), tuple(cx.attribute("kernel_shape"))
    fields = {**_window_fields(cx, x, kernel), "kernel": kernel}
    fields["ceil_mode"] = (
        bool(cx.attribute("ceil_mode")) and cx.attribute("auto_pad", "NOTSET") == "NOTSET"
    )
    if cx.node.op_type == "MaxPool":
        return cx.step(ops.MaxPool, x, **fields)
    if fields["ceil_mode"] and cx.attribute("count_include_pad") and max(fields["dilation"]) > 1:
        raise NotImplementedError(
            "ONNX and ONNX Runtime disagree on the divisor of its last window"
        )
    return cx.step(
        ops.AveragePool, x, count_include_pad=bool(cx.attribute("count_include_pad")), **fields
    )


def _fused_product(cx: Conversion, a: Handle, b: Handle, addends: list[Handle]) -> Handle:
    if a.ndim > 1 and b.ndim > 1:
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        addends += _absorb_addends(cx, shape, 2 - len(addends), broadcast=True)
    return cx.step(ops.MatMul, a, b, *addends, activation=absorb_activation(cx))


def _scaled(cx: Conversion, index: int, factor: float) -> Handle:
    x, value = cx.tensor(index), cx.value(index)
    if factor == 1:
        return x
    if isinstance(value, np.ndarray):
        return cx.translation.tensor(_frozen(value * factor), x.view.source.name)
    return with_number(cx, "x * a", x, factor)


def _absorb_addends(cx: Conversion, shape: Shape, most: int, *, broadcast: bool) -> list[Handle]:
    addends: list[Handle] = []
    while (
        len(addends) < most and (node := cx.follower("Add")) and (other := cx.other_operand(node))
    ):
        source, value = other
        fits = broadcasts_to(value.shape, shape) if broadcast else value.shape == shape
        if not fits or _leads_to_softmax(node):
            break
        addends.append(cx.translation.operand(source))
        cx.absorbed.append(node)
    return addends


def _leads_to_softmax(node: ir.Node) -> bool:
    """Then the sum may be a mask, which is better applied there."""
    reader = sole_reader(node.outputs[0])
    return reader is not None and reader.op_type == "Softmax"


def _absorb_affine(cx: Conversion, shape: Shape) -> tuple[Array, Array]:
    """Absorb the constant factors and terms of each channel that follow a convolution."""
    scale, shift = np.ones(shape[1]), np.zeros(shape[1])
    by_channel = (1, shape[1], *[1] * (len(shape) - 2))
    while node := cx.follower("BatchNormalization", "Mul", "Add"):
        if node.op_type == "BatchNormalization":
            affine = batch_norm_affine(cx, node)
        else:
            _, value = cx.other_operand(node) or (None, None)
            if not isinstance(value, np.ndarray) or not broadcasts_to(value.shape, by_channel):
                break
            affine = (
                (value.ravel(), np.zeros(1))
                if node.op_type == "Mul"
                else (np.ones(1), value.ravel())
            )
        if affine is None:
            break
        scale, shift = scale * affine[0], shift * affine[0] + affine[1]
        cx.absorbed.append(node)
    return scale, shift


def _window_fields(cx: Conversion, x: Handle, kernel: Sequence[int]) -> dict[str, Any]:
    rank, auto = len(kernel), cx.attribute("auto_pad", "NOTSET")
    stride, dilation = (tuple(cx.attribute(name, [1] * rank)) for name in ("strides", "dilations"))
    pads = list(cx.attribute("pads", [0] * 2 * rank))
    padding = list(zip(pads[:rank], pads[rank:], strict=True))
    if auto.startswith("SAME"):
        padding = []
        for size, taps, step, spacing in zip(x.shape[2:], kernel, stride, dilation, strict=True):
            total = max((ceil_div(size, step) - 1) * step + (taps - 1) * spacing + 1 - size, 0)
            before = total // 2 if auto == "SAME_UPPER" else total - total // 2
            padding.append((before, total - before))
    return {"stride": stride, "padding": tuple(padding), "dilation": dilation}


def _frozen(folded: Array) -> Array:
    """Make a constant that a weight need not copy."""
    array = np.array(folded, np.float32)
    array.flags.writeable = False
    return array
