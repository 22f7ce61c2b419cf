"""An `onnx.backend.base.Backend`, so that ONNX's own test runner can drive the emulated IPU."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from ipu_graph.onnx.model import Model, load


class IpuRep(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """The inputs are a dict by name, a list in the model's order, or one array."""
        if not isinstance(inputs, Mapping):
            arrays = [inputs] if isinstance(inputs, np.ndarray) else inputs
            inputs = dict(zip(self.model.inputs, arrays, strict=False))
        outputs = base.namedtupledict("Outputs", self.model.output_names)
        return tuple.__new__(outputs, self.model.run(inputs))


class IpuBackend(base.Backend):
    """It answers to the device name `CPU`, as the emulator runs there."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> IpuRep:
        return IpuRep(load(model, kwargs.get("format")))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        graph = helper.make_graph([node], "node", declared, outputs)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"


is_compatible = IpuBackend.is_compatible
prepare = IpuBackend.prepare
run_model = IpuBackend.run_model
run_node = IpuBackend.run_node
supports_device = IpuBackend.supports_device
