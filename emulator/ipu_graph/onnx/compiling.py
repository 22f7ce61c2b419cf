"""Compiling a model for the shapes of one call."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from ipu_graph import operators as ops
from ipu_graph.frontend.compiled import CompiledGraph, Shared
from ipu_graph.frontend.custom_primitive import VertexPrimitive
from ipu_graph.frontend.tile_api import tile_map, tile_put_sharded
from ipu_graph.frontend.tracing import trace
from ipu_graph.ir.device import IpuDevice
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.recording import Recording, scope
from ipu_graph.ir.views import RowBuffer
from ipu_graph.lowering.primitives import Primitive
from ipu_graph.onnx.conversion import CONVERTERS, SHAPE_READERS, Conversion, Translation, Value
from ipu_graph.onnx.host import HostProgram, HostValue, evaluator
from ipu_graph.onnx.patterns import REPLACED_NODES, names_of
from ipu_graph.onnx.reading import ModelError
from ipu_graph.onnx.support import has_kernel, refuse, runs_on_host
from ipu_graph.shapes import FLOAT32, Array

Kernel = Callable[..., Handle | Sequence[Handle]] | Primitive
"""A user's replacement for a node: a function of its handles and attributes, or a vertex."""


@dataclass(frozen=True)
class Version:
    graph: CompiledGraph
    shared: Shared
    host: HostProgram
    fed: tuple[HostValue, ...]
    """The host's value for each input of the graph."""
    outputs: tuple[Value, ...]
    nodes: Mapping[str, tuple[str, ...]]
    """By the name of a layer, the nodes of the file that it stands for."""


class Compiler:
    def __init__(self, model: ir.Model, device: IpuDevice, kernels: Mapping[str, Kernel]) -> None:
        self.model, self.device, self.kernels = model, device, kernels
        self.formats: dict[str, str] = {}
        self._weights: dict[ir.Value, Handle] = {}
        self._constants = {
            value: _read_only(tensor.numpy())
            for value in (*model.graph.initializers.values(), *(n.outputs[0] for n in model.graph))
            if (tensor := ir.convenience.get_const_tensor(value)) is not None
        }

    def kernel_for(self, node: ir.Node) -> Kernel | None:
        return next(
            (self.kernels[k] for k in (*names_of(node), node.op_type) if k in self.kernels), None
        )

    def is_replaced(self, node: ir.Node) -> bool:
        return self.kernel_for(node) is not None

    def compile(self, inputs: Mapping[ir.Value, Array]) -> Version:
        """Raises `NotImplementedError` or `ModelError`."""
        tiles, opset = tuple(range(self.device.num_tiles)), self.model.opset_imports.get("", 13)
        translation = Translation(tiles, opset, self.formats, self._weights, self.is_replaced)
        translation.values |= self._constants
        nodes: dict[str, tuple[str, ...]] = {}
        outputs: list[Value] = []

        def body() -> list[Handle]:
            for value, array in inputs.items():
                own = translation.host.inputs[value] = HostValue(array)
                is_activation = array.dtype == FLOAT32 and array.size
                translation.values[value] = (
                    translation.tensor(own, str(value.name)) if is_activation else own
                )
            self._convert_nodes(translation, nodes)
            outputs.extend(
                _as_output(translation.values[value]) for value in self.model.graph.outputs
            )
            return [output for output in outputs if isinstance(output, Handle)]

        recording, shared = trace(self.model.graph.name or "model", body, {}, self.device), Shared()
        recording.tensor_names = _tensor_names(recording, translation.values)
        graph = CompiledGraph(recording, self.device.backend, False, shared)
        return Version(
            graph, shared, translation.host, tuple(translation.fed), tuple(outputs), nodes
        )

    def _convert_nodes(self, translation: Translation, layers: dict[str, tuple[str, ...]]) -> None:
        values, refused = translation.values, list[tuple[ir.Node, str]]()
        for node in self.model.graph:
            is_done = node.outputs[0] in values
            if is_done or any(source not in values for source in node.inputs if source):
                continue  # it was absorbed, or it follows a node that was refused
            layer = _unique(names_of(node)[0], layers)
            cx = Conversion(translation, node, layer)
            try:
                with scope(layer):
                    results = self._convert(cx)
                needed = [
                    out
                    for out in node.outputs[len(results) :]
                    if out.uses() or out.is_graph_output()
                ]
                if needed:
                    raise NotImplementedError("only its first output has a kernel")
            except NotImplementedError as error:
                refused.append((node, str(error)))
                continue
            except (ValueError, TypeError, IndexError) as error:
                raise ModelError(f"node `{layer}` ({node.op_type}): {error}") from error
            values.update(zip(node.outputs, results, strict=False))
            values.update((follower.outputs[0], results[0]) for follower in cx.absorbed)
            layers[layer] = tuple(name for own in (node, *cx.absorbed) for name in names_of(own))
        refuse(refused)

    def _convert(self, cx: Conversion) -> Sequence[Value]:
        node, inputs = cx.node, [cx.value(index) for index in range(len(cx.node.inputs))]
        if node.op_type in SHAPE_READERS:
            assert inputs[0] is not None
            shape = inputs[0].shape[cx.attribute("start", 0) : cx.attribute("end")]
            return [np.array(shape if node.op_type == "Shape" else math.prod(shape), np.int64)]
        if node.op_type == "CastLike" and isinstance(inputs[1], Handle):
            inputs[1] = np.zeros((), FLOAT32)
        if runs_on_host(node, inputs):
            function = evaluator(node, self.model.opset_imports)
            arguments = [x for x in inputs if not isinstance(x, Handle)]
            if any(isinstance(argument, HostValue) for argument in arguments):
                return cx.translation.host.apply(function, *arguments)
            return [_read_only(np.asarray(result)) for result in function(*arguments)]
        if kernel := self.kernel_for(node):
            results = _apply(kernel, cx)
        elif has_kernel(node) and node.outputs[0].dtype not in (None, ir.DataType.FLOAT):
            raise NotImplementedError(f"its result is {node.outputs[0].dtype}, not float32")
        elif has_kernel(node):
            results = CONVERTERS[node.op_type](cx)
        else:
            raise NotImplementedError("there is no kernel for this operator")
        return results if isinstance(results, list | tuple) else [results]


def _apply(kernel: Kernel, cx: Conversion) -> Any:
    operands = [cx.optional(index) for index in range(len(cx.node.inputs))]
    attributes = {n: a.value for n, a in cx.node.attributes.items() if n != REPLACED_NODES}
    if not isinstance(kernel, Primitive):
        return kernel(*operands, **attributes)
    shards = (x.reshape(1, *x.shape) for x in operands if x is not None)
    sharded = (tile_put_sharded(x, cx.translation.tiles[:1]) for x in shards)
    names = kernel.attribute_names() if isinstance(kernel, VertexPrimitive) else ()
    results = tile_map(kernel, *sharded, **{n: a for n, a in attributes.items() if n in names})
    return [result.array[0] for result in (results if isinstance(results, tuple) else [results])]


def _tensor_names(recording: Recording, values: Mapping[ir.Value, Value]) -> dict[RowBuffer, str]:
    """Name each buffer that holds a tensor of the file, in whatever layout."""
    in_file = {value.name for value in values}
    names: dict[Hashable, str] = {}
    for value, handle in values.items():
        # Fused nodes share one handle, which has the result of the last.
        if isinstance(handle, Handle) and not any(
            values.get(use.node.outputs[0]) is handle for use in value.uses()
        ):
            names.setdefault(handle.view.lowered().source, str(value.name))
    for key, buffer in recording.row_buffers.items():
        assert isinstance(key, tuple)
        source = key[0].lowered().source
        if (name := names.get(source, source.name)) in in_file:
            names.setdefault(buffer, name)
    return {buffer: name for buffer, name in names.items() if isinstance(buffer, RowBuffer)}


def _as_output(value: Value) -> Value:
    if isinstance(value, Handle) and value.view.source.role in ("input", "weight"):
        copied: Handle = ops.Copy.step(value)
        return copied
    return value


def _unique(name: str, taken: Mapping[str, object]) -> str:
    names = (name if count == 1 else f"{name} ({count})" for count in itertools.count(1))
    return next(candidate for candidate in names if candidate not in taken)


def _read_only(array: Array) -> Array:
    """Mark a constant as final, so that a weight need not copy it."""
    array = array if array.base is None else array.view()
    array.flags.writeable = False
    return array
