"""Softmax, with the scaling and the masking before it.

A huge negative number would take the scale of an NX8 row and wipe out its scores. So an additive
mask becomes a lane mask, and the scale becomes the constant that the kernel multiplies by anyway.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir

from ipu_graph import operators as ops
from ipu_graph.ir.device import current_device
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.target import NX8
from ipu_graph.onnx.conversion import (
    MASKED,
    WIDE_RANGE,
    Conversion,
    Value,
    broadcasts_to,
    converts,
    scalar_of,
    sole_reader,
)
from ipu_graph.onnx.host import Function, HostValue
from ipu_graph.operators.elementwise import WithNumber
from ipu_graph.shapes import Array

_BEFORE_SOFTMAX = ("Mul", "Div", "Add", "Where")


@dataclass
class _Chain:
    """The nodes from some scores up to their softmax."""

    nodes: list[ir.Node] = field(default_factory=list)
    scale: float = 1.0
    added: list[HostValue | Array] = field(default_factory=list)
    """What is added after the scaling, masks included."""


@converts("Softmax")
def _softmax(cx: Conversion) -> Value:
    x = cx.tensor(0)
    if cx.translation.opset >= 13:
        axis = cx.attribute("axis", -1)
        return _step(cx, x.swapaxes(axis, -1)).swapaxes(axis, -1)
    rows = x.reshape(math.prod(x.shape[: cx.attribute("axis", 1)]), -1)
    return _step(cx, rows).reshape(x.shape)


def _step(cx: Conversion, *operands: Handle, scale: float = 1.0) -> Handle:
    product = cx.follower("MatMul")
    # With the usual range, the many small shares of a long attention row would round to zero.
    format = WIDE_RANGE if product and product.inputs[0] is cx.output else None
    return cx.step(ops.Softmax, *operands, format=format, scale=scale)


def deferred_scale(cx: Conversion) -> Handle | None:
    """Leave out the scaling of a query or a key, if the product's softmax can do it."""
    product = cx.follower("MatMul") if cx.node.op_type == "Mul" else None
    x, factor = cx.value(0), scalar_of(cx.value(1))
    if not (product and isinstance(x, Handle) and factor and factor > 0):
        return None
    reader = sole_reader(product.outputs[0])
    while reader and reader.op_type in _BEFORE_SOFTMAX:
        reader = sole_reader(reader.outputs[0])
    if not reader or reader.op_type != "Softmax" or np.ndim(cx.constant(1)) > x.ndim:
        return None
    scales = cx.translation.scales
    scales[product.outputs[0]] = scales.get(product.outputs[0], 1.0) * factor
    return x


def scaled_scores(cx: Conversion, scores: Handle) -> Handle:
    """Finish a product whose operands were not scaled."""
    scale = cx.translation.scales[cx.output]
    chain = _chain(cx, sole_reader(cx.output), cx.output, scores)
    if chain is None:
        return cx.step(WithNumber, scores, formula="x * a", a=scale)
    chain.scale *= scale
    cx.absorbed += chain.nodes
    return _masked_softmax(cx, scores, chain)


def fused_softmax(cx: Conversion) -> Handle | None:
    """Convert all from this node up to a softmax, if the nodes only scale and mask."""
    values = cx.translation.values
    for source in cx.node.inputs:
        scores = values[source] if source else None
        if source and isinstance(scores, Handle) and (chain := _chain(cx, cx.node, source, scores)):
            cx.absorbed += chain.nodes[1:]
            return _masked_softmax(cx, scores, chain)
    return None


def _chain(cx: Conversion, node: ir.Node | None, source: ir.Value, scores: Handle) -> _Chain | None:
    chain = _Chain()
    while node and not cx.translation.is_replaced(node):
        chain.nodes.append(node)
        if node.op_type == "Softmax":
            axis = node.attributes.get_int("axis", -1 if cx.translation.opset >= 13 else 1)
            return chain if axis in (-1, scores.ndim - 1) and _is_exact(cx, chain) else None
        if node.op_type not in _BEFORE_SOFTMAX or not _extend(cx, chain, node, source, scores):
            return None
        source = node.outputs[0]
        node = sole_reader(source)
    return None


def _extend(cx: Conversion, chain: _Chain, node: ir.Node, source: ir.Value, scores: Handle) -> bool:
    known = [cx.translation.values.get(x) for x in node.inputs if x and x is not source]
    others = [x for x in known if isinstance(x, HostValue | np.ndarray)]
    if len(others) != len(node.inputs) - 1 or not all(
        broadcasts_to(x.shape, scores.shape) for x in others
    ):
        return False
    number, is_first = scalar_of(others[-1]), node.inputs[0] is source
    if node.op_type == "Add":
        chain.added.append(others[0])
    elif node.op_type == "Where":
        if number is None or number > MASKED:
            return False
        kept, zero, fill = node.inputs[1] is source, np.float32(0), np.float32(number)
        chain.added += _on_host(cx, lambda mask: [np.where(mask == kept, zero, fill)], others[:1])
    elif (
        number is None
        or not 0 < number < math.inf
        or chain.added
        or not (is_first or node.op_type == "Mul")
    ):
        return False
    else:
        chain.scale *= number if node.op_type == "Mul" else 1 / number
    return True


def _is_exact(cx: Conversion, chain: _Chain) -> bool:
    """A row that a finite number masks wholly still has a softmax, which fp32 must reproduce."""
    if not chain.added or current_device().target.mode == NX8:
        return True

    def has_masked_row(*added: Array) -> Sequence[Array]:
        highest = np.atleast_1d(_total(added)).max(-1)
        return [np.asarray(np.any((highest <= MASKED) & np.isfinite(highest)))]

    return not _fixed(cx, _on_host(cx, has_masked_row, chain.added)[0])


def _masked_softmax(cx: Conversion, scores: Handle, chain: _Chain) -> Handle:
    if not chain.added:
        return _step(cx, scores, scale=chain.scale)

    def split(*added: Array) -> Sequence[Array]:
        total = np.atleast_1d(_total(added))
        kept = total > MASKED
        bias = np.where(kept, total, np.float32(0)) / np.float32(chain.scale)
        return kept, bias, np.asarray(bias.any())

    kept, bias, has_bias = _on_host(cx, split, chain.added)
    if _fixed(cx, has_bias):
        scores = cx.step(
            ops.ElementwiseAdd, scores, cx.translation.tensor(bias, "bias of the scores")
        )
    return _step(cx, scores, cx.translation.tensor(kept, "mask"), scale=chain.scale)


def _total(added: Sequence[Array]) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(sum(added[1:], added[0]))


def _on_host(
    cx: Conversion, function: Function, arguments: Sequence[HostValue | Array]
) -> list[HostValue | Array]:
    if any(isinstance(argument, HostValue) for argument in arguments):
        return list(cx.translation.host.apply(function, *arguments))
    return list(function(*arguments))


def _fixed(cx: Conversion, truth: HostValue | Array) -> bool:
    return bool(cx.translation.host.fix(truth) if isinstance(truth, HostValue) else truth)
