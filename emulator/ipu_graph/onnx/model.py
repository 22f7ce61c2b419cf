"""`load` and `Model`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from ipu_graph.ir.device import IpuDevice
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.target import FP32, NX8
from ipu_graph.onnx.calibration import Calibration
from ipu_graph.onnx.compiling import Compiler, Kernel, Version
from ipu_graph.onnx.emitting import KernelWriter, check_is_empty
from ipu_graph.onnx.host import HostValue
from ipu_graph.onnx.patterns import names_of
from ipu_graph.onnx.reading import (
    ModelError,
    checked_inputs,
    declared_shape,
    model_inputs,
    read_model,
)
from ipu_graph.onnx.report import Report
from ipu_graph.onnx.support import check_model
from ipu_graph.runtime.debug_hooks import intercepted
from ipu_graph.runtime.profiling import Profile
from ipu_graph.shapes import INT32, Array
from ipu_lang.diagnostics import did_you_mean
from ipu_lang.isa import LIBRARY_DEFAULT
from ipu_lang.source import StrPath

Inputs = Mapping[str, Any]

_VERSIONS_KEPT = 8


def load(
    model: StrPath | onnx.ModelProto,
    format: str | None = None,
    *,
    device: IpuDevice | None = None,
    kernels: Mapping[str, Kernel] | None = None,
) -> Model:
    """Read a float32 model. Raises `ModelError`, or `NotImplementedError` for what cannot run.

    `format` is `fp32`, `nx8` or one NX8 format; by default that of `device`, or else `fp32`. The
    default device is one tile. `kernels` replaces the kernels of operators or nodes, by name.
    """
    device = device or IpuDevice(num_tiles=1)
    isa = device.isa if device.target.is_staged else LIBRARY_DEFAULT
    device = replace(device, isa=isa, format=format or device.target.format or FP32)
    name = "model" if isinstance(model, onnx.ModelProto) else Path(model).name
    return Model(name, read_model(model), device, kernels or {})


class Model:
    """A model on a device. It is compiled once for each set of input shapes."""

    def __init__(
        self, name: str, model: ir.Model, device: IpuDevice, kernels: Mapping[str, Kernel]
    ) -> None:
        self.name, self.device = name, device
        self._model, self._compiler = model, Compiler(model, device, kernels)
        self._versions: list[Version] = []
        self._last: tuple[Version, Inputs] | None = None
        known = {key for node in model.graph for key in (node.op_type, *names_of(node))}
        for key in kernels.keys() - known:
            remedy = did_you_mean(key, known) or "name an operator or a node"
            raise ModelError(f"the model has nothing called `{key}` to replace; {remedy}")
        check_model(model, self._compiler.is_replaced)

    @property
    def inputs(self) -> dict[str, tuple[np.dtype[Any], list[int | str]]]:
        """The type and the shape of each input. A symbolic dimension is its name."""
        return {
            str(value.name): ((value.dtype or ir.DataType.FLOAT).numpy(), declared_shape(value))
            for value in model_inputs(self._model)
        }

    @property
    def output_names(self) -> list[str]:
        return [str(value.name) for value in self._model.graph.outputs]

    @property
    def formats(self) -> Mapping[str, str]:
        """What `calibrate` chose for each layer."""
        return self._compiler.formats

    @property
    def last_profile(self) -> Profile | None:
        return self._last[0].shared.last_profile if self._last else None

    def run(self, inputs: Inputs, *, compare: bool = False) -> list[Array]:
        """Give the outputs in the model's order. `compare` adds each layer's error to `report`."""
        version, known = self._version(inputs)
        run = version.graph.measure_error if compare else version.graph.run
        computed = iter(run(_fed(version, known), {}, self.device.executor))
        self._last = version, inputs
        return [
            next(computed)
            if isinstance(x, Handle)
            else np.array(known[x] if isinstance(x, HostValue) else x)
            for x in version.outputs
        ]

    def emit(self, inputs: Inputs, folder: StrPath) -> dict[str, Path]:
        """Run, and write each distinct launch into a new or empty folder, as a kernel with a case.

        Gives the main kernel of each layer. Raises `OSError`.
        """
        check_is_empty(Path(folder))
        with intercepted(writer := KernelWriter(Path(folder), self.device.target.row_bytes)):
            self.run(inputs)
        return writer.files

    def calibrate(self, samples: Iterable[Inputs]) -> None:
        """Choose the format of each layer's result. It changes only a model in the format `nx8`."""
        if isinstance(samples, Mapping):
            raise TypeError("calibrate takes a list of samples, each a dict of inputs")
        if self.device.format != NX8:
            return
        calibration = Calibration()
        for sample in samples:
            version, known = self._version(sample)
            calibration.add(version.graph.recording, _fed(version, known))
        self._compiler.formats = calibration.formats()
        self._versions.clear()

    def report(self) -> Report:
        """Describe the last run, by layer."""
        if self._last is None or self.last_profile is None:
            raise ModelError("there is no profile: run the model first, on the `ipu` backend")
        version, inputs = self._last
        report = Report.of(self.name, self.device, self.last_profile, version.nodes)
        if not self._compiler.kernels:
            return report
        try:
            built_in = Model(self.name, self._model, self.device, {})
            built_in.run(inputs)
        except NotImplementedError:  # the user's kernel is the only one
            return report
        return report.against(built_in.report())

    def _version(self, inputs: Inputs) -> tuple[Version, dict[HostValue, Array]]:
        arrays = checked_inputs(self._model, inputs)
        for version in self._versions:
            if (
                version.host.inputs.keys() == arrays.keys()
                and (known := version.host.run(arrays)) is not None
            ):
                return version, known
        # A later call is compared with these, so the caller must not be able to change them.
        version = self._compiler.compile({value: array.copy() for value, array in arrays.items()})
        self._versions = [version, *self._versions[: _VERSIONS_KEPT - 1]]
        known = version.host.run(arrays)
        assert known is not None
        return version, known


def _fed(version: Version, known: Mapping[HostValue, Array]) -> list[Array]:
    limits = np.iinfo(INT32)
    arrays = (known[value] for value in version.fed)
    return [
        x if x.dtype.kind == "f" else x.astype(np.int64).clip(limits.min, limits.max).astype(INT32)
        for x in arrays
    ]
