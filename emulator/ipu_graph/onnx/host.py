"""What the host computes: constants, and shapes, indices and masks from integer inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx import helper
from onnx.reference import ReferenceEvaluator

from ipu_graph.shapes import Array

Function = Callable[..., Sequence[Array]]


@dataclass(frozen=True, eq=False)
class HostValue:
    """An array that each call decides. `sample` is its value in the call that is being compiled."""

    sample: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sample.shape)


Argument = HostValue | Array | None


@dataclass
class HostProgram:
    """The host's part of a compiled model, with the assumptions under which it was compiled."""

    inputs: dict[ir.Value, HostValue] = field(default_factory=dict)
    _steps: list[tuple[Function, Sequence[Argument], list[HostValue]]] = field(default_factory=list)
    _fixed: set[HostValue] = field(default_factory=set)

    def apply(self, function: Function, *arguments: Argument) -> list[HostValue]:
        results = [HostValue(np.asarray(x)) for x in function(*map(sample_of, arguments))]
        self._steps.append((function, arguments, results))
        return results

    def fix(self, value: HostValue) -> Array:
        """Use a value as a constant. A call in which it differs is compiled anew."""
        self._fixed.add(value)
        return value.sample

    def run(self, inputs: Mapping[ir.Value, Array]) -> dict[HostValue, Array] | None:
        """Compute all values for a call. None if it needs another compilation."""
        known = {own: inputs[value] for value, own in self.inputs.items()}
        if not all(self._agrees(*item) for item in known.items()):
            return None
        for function, arguments, results in self._steps:
            given = (known[x] if isinstance(x, HostValue) else x for x in arguments)
            known.update(zip(results, map(np.asarray, function(*given)), strict=True))
            if not all(self._agrees(value, known[value]) for value in results):
                return None
        return known

    def _agrees(self, value: HostValue, array: Array) -> bool:
        if value in self._fixed:
            return bool(np.array_equal(array, value.sample))
        return bool(array.shape == value.shape)


def sample_of(argument: Argument) -> Array | None:
    return argument.sample if isinstance(argument, HostValue) else argument


def evaluator(node: ir.Node, opsets: Mapping[str, int]) -> Function:
    """Make a function that runs one node with ONNX's reference implementation."""
    proto = ir.to_proto(node)
    # The evaluator honours the opset only for a graph.
    inputs, outputs = (
        [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(names) if name]
        for names in (proto.input, proto.output)
    )
    reference = ReferenceEvaluator(helper.make_graph([proto], "", inputs, outputs), dict(opsets))

    def function(*arrays: Array | None) -> Sequence[Array]:
        with np.errstate(all="ignore"):
            results: Any = reference.run(None, dict(zip(proto.input, arrays, strict=True)))
            return list(results)

    return function
