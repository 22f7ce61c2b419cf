"""The `cpu` backend, which runs each step's NumPy reference."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Values
from ipu_graph.ir.recording import Recording, StateWrite, Step
from ipu_graph.ir.target import NX8, Target
from ipu_graph.ir.views import Tensor
from ipu_graph.runtime.rounding import remainders_read, rounded
from ipu_graph.shapes import Array

_LARGE = 1 << 16


def run_references(
    recording: Recording,
    inputs: Mapping[Tensor, Array],
    values: Values,
    states: dict[Tensor, Array],
    *,
    rounds: bool = False,
    results: dict[Step, Sequence[Array]] | None = None,
) -> list[Array]:
    """The valid part of each output. `states` is updated only if all goes well.

    With `rounds`, each tensor is rounded to its NX8 format. `results` collects those of each step.
    """
    target = recording.device.target
    own = {s: states[s].copy() if s in states else zeros(s) for s in recording.states}
    known = {**inputs, **own}
    remainders: dict[object, Array] = {}

    def tensor(handle: Handle) -> Array:
        source = handle.view.source
        assert isinstance(source, Tensor)
        return known[source] if source.data is None else source.data

    def valid(handle: Handle) -> Array:
        return handle.trimmed(handle.view.of(tensor(handle), values), values)

    def stored_operands(step: Step) -> list[Array]:
        operands = as_stored(step, [valid(handle) for handle in step.inputs], target, values)
        for position in remainders_read(step) if remainders else ():
            x = step.inputs[position]
            lost = x.trimmed(x.view.of(remainders[x.view.source], values), values)
            operands[position] = np.asarray(operands[position] + lost)
        return operands

    for step in recording.all_steps:
        if step.results:
            operands = stored_operands(step) if rounds else list(map(valid, step.inputs))
            computed = expected_results(step, [_own(array) for array in operands], values)
            for handle, data in zip(step.results, computed, strict=True):
                assert isinstance(handle.view.source, Tensor)
                stored = rounded(handle, data, target, values) if rounds else data
                known[handle.view.source] = _padded(stored, handle)
                if rounds and target.mode == NX8 and handle.view.remainder:
                    lost = rounded(handle, np.asarray(data - stored), target, values)
                    remainders[handle.view.source] = _padded(lost, handle)
            if results is not None:
                results[step] = computed
        for action in step.actions:
            if isinstance(action, StateWrite):
                data = valid(action.source)
                data = rounded(action.target, data, target, values) if rounds else data
                action.target.view.assign(tensor(action.target), data, values)
    states.update(own)
    return [valid(handle) for handle in recording.outputs]


def expected_results(step: Step, inputs: Sequence[Array], values: Values) -> list[Array]:
    """Raises `ValueError` if the reference does not give the shapes that the step has."""
    results = [np.asarray(result) for result in step.reference(inputs, values)]
    given = [result.shape for result in results]
    wanted = [handle.valid_shape(values) for handle in step.results]
    if given != wanted:
        raise ValueError(f"the reference of {step.name} gives the shapes {given}, not {wanted}")
    return [r.astype(h.dtype, copy=False) for r, h in zip(results, step.results, strict=True)]


def zeros(like: Tensor | Handle) -> Array:
    return np.zeros(like.shape, like.dtype)


def as_stored(step: Step, inputs: Sequence[Array], target: Target, values: Values) -> list[Array]:
    """Round those of a step's inputs that the host encodes."""
    return [
        rounded(handle, data, target, values)
        if handle.view.source.role in ("input", "weight")
        else data
        for handle, data in zip(step.inputs, inputs, strict=True)
    ]


def _own(array: Array) -> Array:
    """Copy what a reference might change. A weight is read-only, and may be large."""
    return array.copy() if array.flags.writeable or array.size < _LARGE else array


def _padded(valid: Array, like: Handle) -> Array:
    margins = [(0, whole - part) for whole, part in zip(like.shape, valid.shape, strict=True)]
    return np.pad(valid, margins) if like.is_bounded else valid
