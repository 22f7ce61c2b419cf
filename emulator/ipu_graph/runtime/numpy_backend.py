"""The `cpu` backend, which runs each step's NumPy reference."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Values, evaluate
from ipu_graph.ir.recording import Recording, StateWrite, Step
from ipu_graph.ir.views import Pad, Tensor
from ipu_graph.shapes import Array


def run_references(
    recording: Recording,
    inputs: Mapping[Tensor, Array],
    values: Values,
    states: dict[Tensor, Array],
) -> list[Array]:
    """The valid part of each output. `states` is updated only if all goes well."""
    own = {s: states[s].copy() if s in states else zeros(s) for s in recording.states}
    known = {**inputs, **own}

    def tensor(handle: Handle) -> Array:
        source = handle.view.source
        assert isinstance(source, Tensor)
        return known[source] if source.data is None else source.data

    def valid(handle: Handle) -> Array:
        return handle.trimmed(handle.view.of(tensor(handle), values), values)

    for step in recording.all_steps:
        if step.results:
            results = expected_results(step, [valid(h).copy() for h in step.inputs], values)
            for handle, data in zip(step.results, results, strict=True):
                assert isinstance(handle.view.source, Tensor)
                whole = data if handle.bound is None else Pad(len(handle)).apply(data, values)
                known[handle.view.source] = whole
        for action in step.actions:
            if isinstance(action, StateWrite):
                action.target.view.assign(tensor(action.target), valid(action.source), values)
    states.update(own)
    return [valid(handle) for handle in recording.outputs]


def expected_results(step: Step, inputs: Sequence[Array], values: Values) -> list[Array]:
    """Raises `ValueError` if the reference does not give the shapes that the step has."""
    results = [np.asarray(result) for result in step.reference(inputs, values)]
    given = [result.shape for result in results]
    wanted = [
        h.shape if h.bound is None else (evaluate(h.bound, values), *h.shape[1:])
        for h in step.results
    ]
    if given != wanted:
        raise ValueError(f"the reference of {step.name} gives the shapes {given}, not {wanted}")
    return [r.astype(h.dtype, copy=False) for r, h in zip(results, step.results, strict=True)]


def zeros(like: Tensor | Handle) -> Array:
    return np.zeros(like.shape, like.dtype)
