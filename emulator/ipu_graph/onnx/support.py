"""Deciding which nodes run on the core, and refusing those that have no kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import onnx_ir as ir

from ipu_graph.ir.handle import Handle
from ipu_graph.onnx import converters  # noqa: F401
from ipu_graph.onnx.conversion import CONVERTERS, MASKED, SHAPE_READERS, Value
from ipu_graph.onnx.host import HostValue
from ipu_graph.onnx.patterns import DOMAIN, names_of
from ipu_graph.onnx.reading import OLDEST_OPSET, describe, model_inputs
from ipu_graph.shapes import Array

_STANDARD = ("", "ai.onnx", DOMAIN)
_LAYOUT = (
    *("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Expand", "Tile", "Slice", "Split", "Concat"),
    *("Transpose", "Identity", "Pad", "Trilu", "Range", "ConstantOfShape"),
)
_MASK_ARITHMETIC = (
    *("Add", "Sub", "Mul", "Neg", "Min", "Max", "Clip", "Where", "Cast", "CastLike", "ReduceSum"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "ScatterND"),
)
_INDEX_ARITHMETIC = (
    *("Div", "Mod", "Abs", "Sign", "CumSum", "ReduceMin", "ReduceMax", "ReduceProd", "ArgMax"),
    *("Not", "And", "Or", "Xor", "BitwiseAnd", "BitwiseOr", "NonZero"),
    *("Gather", "GatherElements", "GatherND"),
)


def has_kernel(node: ir.Node) -> bool:
    return node.domain in _STANDARD and node.op_type in CONVERTERS


def runs_on_host(node: ir.Node, inputs: Sequence[Value | None]) -> bool:
    """The host folds constants, and computes with integers. Of floats it may only make masks."""
    if any(isinstance(value, Handle) for value in inputs):
        return False
    computed = [value for value in inputs if isinstance(value, HostValue)]
    if not computed:
        return node.domain != DOMAIN
    if node.op_type == "Cast" and computed[0].sample.dtype in (np.uint8, np.int8):
        return node.attributes.get_int("to") != ir.DataType.FLOAT  # it is an image
    arrays = [x for x in inputs if isinstance(x, np.ndarray)]
    floats = [x for x in (*arrays, *(value.sample for value in computed)) if x.dtype.kind == "f"]
    if node.op_type in _LAYOUT or (not floats and node.op_type in _INDEX_ARITHMETIC):
        return True
    if node.op_type in ("Gather", "GatherND") and isinstance(inputs[0], HostValue):
        return True  # it picks from a mask
    if node.op_type == "Where" and any(x.size == 1 and x.item() <= MASKED for x in arrays):
        return True  # it masks a bias, which a softmax will take apart again
    has_weights = any(x.dtype.kind == "f" and not _is_mask(x) for x in arrays)
    return node.op_type in _MASK_ARITHMETIC and not has_weights


def check_model(model: ir.Model, is_replaced: Callable[[ir.Node], bool]) -> None:
    """Raises `NotImplementedError` for all that is known not to run, whatever the inputs."""
    quantized = [
        n
        for n in model.graph
        if "Quantize" in n.op_type
        or n.op_type.startswith("QLinear")
        or n.op_type.endswith(("Integer", "NBits"))
    ]
    if quantized:
        raise NotImplementedError(
            f"the model is quantized (node `{quantized[0].name}` is a {quantized[0].op_type}); "
            "give the float32 model, and choose the IPU's own 8-bit format with `nx8`"
        )
    if (opset := model.opset_imports.get("", OLDEST_OPSET)) < OLDEST_OPSET:
        raise NotImplementedError(
            f"the model's opset is {opset}; raise it with onnx.version_converter"
        )
    for value in model_inputs(model):
        if not isinstance(value.type, ir.TensorType | None):
            raise NotImplementedError(f"the input `{value.name}` is not a tensor")
        if value.dtype and value.dtype.is_floating_point() and value.dtype != ir.DataType.FLOAT:
            raise NotImplementedError(
                f"the input {describe(value)}, is not float32; export the model in float32"
            )
    unsupported = (n for n in _on_activations(model) if not (has_kernel(n) or is_replaced(n)))
    refuse([(node, "there is no kernel for this operator") for node in unsupported])


def refuse(problems: Sequence[tuple[ir.Node, str]]) -> None:
    """Raises `NotImplementedError` if there are any, naming every node."""
    by_kind: dict[str, list[str]] = {}
    for node, reason in problems:
        op_type = node.op_type if node.domain in _STANDARD else f"{node.domain}.{node.op_type}"
        by_kind.setdefault(f"{op_type}: {reason}", []).append(f"`{names_of(node)[0]}`")
    if by_kind:
        lines = (f"  {kind} ({', '.join(names)})" for kind, names in by_kind.items())
        raise NotImplementedError("\n".join(["the IPU cannot run these nodes:", *lines]))


def _on_activations(model: ir.Model) -> Iterable[ir.Node]:
    """List the nodes that are certain to read an activation."""
    variable = set(model_inputs(model))
    activations = {value for value in variable if value.dtype == ir.DataType.FLOAT}
    for node in model.graph:
        if node.op_type in SHAPE_READERS:
            continue
        is_lookup = (
            node.op_type == "Gather"
            and node.inputs[1] in variable
            and node.outputs[0].dtype == ir.DataType.FLOAT
        )
        has_subgraph = any(a.type == ir.AttributeType.GRAPH for a in node.attributes.values())
        if is_lookup or has_subgraph or not activations.isdisjoint(node.inputs):
            activations.update(node.outputs)
            yield node
        if not variable.isdisjoint(node.inputs):
            variable.update(node.outputs)


def _is_mask(constant: Array) -> bool:
    return constant.size <= 1 or len(np.unique(constant)) <= 2
