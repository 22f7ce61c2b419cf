"""`Conversion`: one node on its way to the operators of a graph, with the nodes that it absorbs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx_ir as ir

from ipu_graph import operators as ops
from ipu_graph.ir.device import Tiles, current_device
from ipu_graph.ir.handle import Handle, weight
from ipu_graph.ir.recording import current_recording
from ipu_graph.ir.views import Tensor
from ipu_graph.onnx.host import HostProgram, HostValue
from ipu_graph.operators.base import Operator
from ipu_graph.shapes import FLOAT32, INT32, Array

Value = Handle | HostValue | Array
"""An activation, something that the host computes in each call, or a constant."""

Converter = Callable[["Conversion"], Value | Sequence[Value]]
CONVERTERS: dict[str, Converter] = {}

MASKED = -9999.0
"""No score makes up for adding this or less."""
WIDE_RANGE = "e3"
"""The format for rows whose small elements count, beside a few large ones."""
SHAPE_READERS = ("Shape", "Size")
_NORMALISATIONS = ("LayerNormalization", "RMSNormalization", "Normalise")
_RESIDUAL_WRITERS = (ops.MatMul, ops.ElementwiseAdd, ops.LayerNorm, ops.RMSNorm)


def converts(*op_types: str) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        CONVERTERS.update(dict.fromkeys(op_types, converter))
        return converter

    return register


@dataclass
class Translation:
    """The state of one compilation of a model."""

    tiles: Tiles
    opset: int
    formats: Mapping[str, str]
    """By the name of a layer, the format of its result."""
    weights: dict[ir.Value, Handle]
    """The initializers that are in use, which all compilations share."""
    is_replaced: Callable[[ir.Node], bool]
    values: dict[ir.Value, Value] = field(default_factory=dict)
    host: HostProgram = field(default_factory=HostProgram)
    fed: dict[HostValue, Handle] = field(default_factory=dict)
    """The inputs of the graph."""
    scales: dict[ir.Value, float] = field(default_factory=dict)
    """Factors that a value still lacks, as a later softmax applies them for free."""

    def tensor(self, value: Value, name: str) -> Handle:
        """Turn anything into an operand: a weight, or an input of the graph."""
        if isinstance(value, Handle):
            return value
        if 0 in value.shape:
            raise NotImplementedError("an operand is empty")
        if not isinstance(value, HostValue):
            return weight(value.astype(storage_type(value), copy=False), name)
        if value not in self.fed:
            like = Tensor("input", name, value.shape, storage_type(value.sample))
            self.fed[value] = current_recording().add_input(like)
        return self.fed[value]

    def operand(self, source: ir.Value) -> Handle:
        value = self.values[source]
        if source.is_initializer() and isinstance(value, np.ndarray):
            if source not in self.weights:
                self.weights[source] = self.tensor(value, str(source.name))
            return self.weights[source]
        return self.tensor(value, str(source.name))


@dataclass
class Conversion:
    translation: Translation
    node: ir.Node
    layer: str
    absorbed: list[ir.Node] = field(default_factory=list)

    # ---- The node

    def attribute(self, name: str, default: Any = None) -> Any:
        found = self.node.attributes.get(name)
        return default if found is None else found.value

    def value(self, index: int) -> Value | None:
        source = self.node.inputs[index] if index < len(self.node.inputs) else None
        return None if source is None else self.translation.values[source]

    def tensor(self, index: int) -> Handle:
        source = self.node.inputs[index]
        assert source is not None
        return self.translation.operand(source)

    def optional(self, index: int) -> Handle | None:
        return None if self.value(index) is None else self.tensor(index)

    def constant(self, index: int, attribute: str = "", default: Any = None) -> Any:
        """Get an input that must be known when compiling; older opsets have an attribute."""
        value = self.value(index)
        if isinstance(value, Handle):
            raise NotImplementedError(f"its input {index} depends on an activation")
        if value is None:
            return self.attribute(attribute, default)
        return (
            self.translation.host.fix(value) if isinstance(value, HostValue) else value
        ).tolist()

    def step(self, operator: type[Operator], *operands: Any, **fields: Any) -> Handle:
        """A format that calibration chose, or the device names, replaces that among `fields`."""
        format = fields.pop("format", None)
        keep_remainder = operator in _RESIDUAL_WRITERS and is_in_residual_stream(self.output)
        if keep_remainder and operator in (ops.LayerNorm, ops.RMSNorm):
            format = WIDE_RANGE  # products read no remainder, and would lose the small elements
        if current_device().target.has_one_format:
            format = None
        result: Handle = operator.step(
            *operands,
            tiles=self.translation.tiles,
            format=self.translation.formats.get(self.layer, format),
            keep_remainder=keep_remainder,
            **fields,
        )
        return result

    # ---- Fusion

    @property
    def output(self) -> ir.Value:
        return (self.absorbed or [self.node])[-1].outputs[0]

    def follower(self, *op_types: str) -> ir.Node | None:
        """Find the only node that reads the output so far, if it is one of these."""
        node = sole_reader(self.output)
        is_wanted = node and node.op_type in op_types and not self.translation.is_replaced(node)
        return node if is_wanted else None

    def other_operand(self, node: ir.Node) -> tuple[ir.Value, Value] | None:
        """Get a binary follower's other operand, if it is known yet."""
        source = node.inputs[node.inputs[0] is self.output]
        value = self.translation.values.get(source) if source else None
        return None if source is None or value is None else (source, value)


def sole_reader(value: ir.Value) -> ir.Node | None:
    readers = [use.node for use in value.uses() if use.node.op_type not in SHAPE_READERS]
    return readers[0] if len(readers) == 1 and not value.is_graph_output() else None


def is_in_residual_stream(value: ir.Value) -> bool:
    """Whether a normalisation reads the value, or a sum of which it is a term."""
    pending, seen = [value], {value}
    while pending:
        for use in pending.pop().uses():
            if use.node.op_type in _NORMALISATIONS and use.idx == 0:
                return True
            if use.node.op_type in ("Add", "Reshape") and use.node.outputs[0] not in seen:
                seen.add(use.node.outputs[0])
                pending.append(use.node.outputs[0])
    return False


def scalar_of(value: Value | None) -> float | None:
    """Give the number that a constant of one element is."""
    return float(value.item()) if isinstance(value, np.ndarray) and value.size == 1 else None


def broadcasts_to(shape: Sequence[int], target: Sequence[int]) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def storage_type(array: Array) -> np.dtype[Any]:
    """Masks and indices reach a graph as int32."""
    if array.dtype.kind == "f" and array.dtype != FLOAT32:
        raise NotImplementedError(f"an operand is {array.dtype}, and the core computes in float32")
    return FLOAT32 if array.dtype.kind == "f" else INT32
