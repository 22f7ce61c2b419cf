"""Reading a model, and checking the inputs of a call against it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError
from onnx_ir.passes import common as passes

from ipu_graph.onnx.patterns import rewrite_patterns
from ipu_graph.shapes import Array, Shape
from ipu_lang.diagnostics import did_you_mean
from ipu_lang.input_files import record_inputs
from ipu_lang.source import StrPath

OLDEST_OPSET = 7
"""Before it, operators broadcast by other rules."""
_OTHER_FILES = {
    b"version https://git-lfs": "it is a Git LFS pointer, so run `git lfs pull`",
    b"PK\3\4": "it is a zip archive, as PyTorch saves a model: export it with `torch.onnx.export`",
}


class ModelError(ValueError):
    """A model cannot be read, or an input does not suit it."""


def read_model(source: StrPath | onnx.ModelProto) -> ir.Model:
    """Load a model, inline its functions, and fuse what exporters spell out."""
    name = "the model" if isinstance(source, onnx.ModelProto) else os.fspath(source)
    try:
        model = _deserialized(source)
        if not model.graph.outputs:
            raise ValueError("it has no graph")
        model.graph.sort()
        _check_values(model.graph)
    except (DecodeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{name} is not a valid ONNX model: {error}{_hint(source)}") from None
    for index, node in enumerate(model.graph):
        node.name = node.name or f"{node.op_type}_{index}"
    for step in (passes.InlinePass(), passes.RemoveUnusedNodesPass(), _shape_inference()):
        model = step(model).model
    rewrite_patterns(model)
    return model


def model_inputs(model: ir.Model) -> list[ir.Value]:
    """List the inputs that have no default."""
    return [value for value in model.graph.inputs if value.const_value is None]


def checked_inputs(model: ir.Model, given: Mapping[str, Any]) -> dict[ir.Value, Array]:
    """Raises `ModelError` for an input that is unknown, missing, or of another type or shape."""
    if not isinstance(given, Mapping):
        raise TypeError(f"the inputs are a dict by name, not a {type(given).__name__}")
    declared = {str(value.name): value for value in model.graph.inputs}
    required = [str(value.name) for value in model_inputs(model)]
    for name in given.keys() - declared.keys():
        remedy = did_you_mean(name, declared) or f"its inputs are {', '.join(required)}"
        raise ModelError(f"the model has no input `{name}`; {remedy}")
    if missing := [describe(declared[name]) for name in required if name not in given]:
        raise ModelError(f"the model needs a value for {' and '.join(missing)}")
    return {declared[name]: _checked(declared[name], given[name]) for name in given}


def declared_shape(value: ir.Value) -> list[int | str]:
    """Each dimension is a size, or the name of a symbolic one."""
    return [size if isinstance(size, int) else size.value or "?" for size in value.shape or ()]


def describe(value: ir.Value) -> str:
    dtype = value.dtype.numpy().name if value.dtype else "?"
    return f"`{value.name}`, {dtype}[{', '.join(map(str, declared_shape(value)))}]"


def _deserialized(source: StrPath | onnx.ModelProto) -> ir.Model:
    if isinstance(source, onnx.ModelProto):
        return ir.from_proto(source)
    return ir.load(source, format="protobuf")


def _check_values(graph: ir.Graph) -> None:
    for node in graph:
        for value in filter(None, node.inputs):
            if not (value.producer() or value.is_graph_input() or value.is_initializer()):
                raise ValueError(f"nothing defines `{value.name}`, which node `{node.name}` reads")
    for value in graph.initializers.values():
        tensor = value.const_value
        if isinstance(tensor, ir.ExternalTensor):
            record_inputs([file := Path(tensor.path)])
            if not file.is_file():
                raise ValueError(f"its external data file {file} does not exist")
            if file.stat().st_size < (tensor.offset or 0) + tensor.nbytes:
                raise ValueError(f"its external data file {file} is cut short")


def _hint(source: StrPath | onnx.ModelProto) -> str:
    if isinstance(source, onnx.ModelProto):
        return ""
    with Path(source).open("rb") as file:
        start = file.read(64)
    return next(
        (f"; {hint}" for magic, hint in _OTHER_FILES.items() if start.startswith(magic)), ""
    )


def _shape_inference() -> ir.passes.PassBase:
    return passes.ShapeInferencePass(check_type=False, strict_mode=False, data_prop=False)


def _checked(value: ir.Value, given: Any) -> Array:
    array = np.asarray(given)
    dtype = value.dtype.numpy() if value.dtype else array.dtype
    is_literal = not isinstance(given, np.ndarray | np.generic)
    if array.dtype != dtype:
        is_widened = (
            array.dtype.kind in "biu" and dtype.kind in "iu" and np.can_cast(array.dtype, dtype)
        )
        is_swapped = np.can_cast(array.dtype, dtype, "equiv")
        if not (
            is_widened
            or is_swapped
            or (is_literal and np.can_cast(array.dtype, dtype, "same_kind"))
        ):
            raise ModelError(
                f"the input {describe(value)}, is given as {array.dtype}; convert it with astype()"
            )
        array = array.astype(dtype)
    if value.shape is not None and not _fits(declared_shape(value), array.shape):
        raise ModelError(
            f"the input {describe(value)}, is given with the shape {list(array.shape)}"
        )
    return array


def _fits(declared: list[int | str], shape: Shape) -> bool:
    pairs = zip(declared, shape, strict=False)
    return len(declared) == len(shape) and all(
        isinstance(d, str) or d < 0 or d == n for d, n in pairs
    )
