"""Comparing a step with its reference, for `check=True` and for the error of each layer."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ipu_emu.core.quantization import Noise
from ipu_graph.ir.per_call_values import Values
from ipu_graph.ir.recording import Recording, Step
from ipu_graph.runtime import rounding
from ipu_graph.runtime.numpy_backend import as_stored, expected_results
from ipu_graph.shapes import Array
from ipu_graph.verify import Tolerance, compare

_CANCELLATION = 1e-6
"""The error allowed to a float sum, as a part of the sum of its absolute terms."""
NX8_STEPS = 3
"""The error allowed in NX8, in quantization steps of the result's largest element."""


@dataclass(frozen=True)
class StepError:
    """How far a step's first result is from float arithmetic."""

    accumulated: Noise
    """Against the whole graph in float."""
    own: Noise
    """Against this step in float, on the inputs that it had."""
    saturations: int


def check_step(
    recording: Recording,
    step: Step,
    inputs: Sequence[Array],
    results: Sequence[Array],
    values: Values,
) -> None:
    """Raises `AssertionError`. A vertex that has no NumPy form passes."""
    with suppress(NotImplementedError):
        inputs = as_stored(step, inputs, recording.device.target, values)
        expected = expected_results(step, inputs, values)
        sizes = expected
        if step.is_sum and results[0].dtype.kind == "f":
            sizes = expected_results(step, [np.abs(array) for array in inputs], values)
        for actual, wanted, size in zip(results, expected, sizes, strict=True):
            tolerance, slack = _allowed(recording, step, actual, size)
            if not (verdict := compare(actual, wanted, tolerance, slack=slack)):
                place = "".join(f" ({c.path}:{c.line})" for c in step.callers[:1])
                raise AssertionError(
                    f"{recording.name}: step {recording.steps.index(step)}, "
                    f"{step.title}{place}, disagrees with its reference: {verdict.detail}"
                )


def step_error(
    recording: Recording,
    step: Step,
    inputs: Sequence[Array],
    result: Array,
    exact: Array,
    values: Values,
) -> StepError:
    own = expected_results(step, inputs, values)[0]
    clamped = rounding.saturations(step.results[0], own, recording.device.target, values)
    return StepError(Noise.of(result, exact), Noise.of(result, own), clamped)


def _allowed(
    recording: Recording, step: Step, actual: Array, size: Array
) -> tuple[Tolerance, Array]:
    """`size` is the sum of the absolute terms of a sum."""
    if actual.dtype.kind != "f":
        return Tolerance.exact(), np.zeros(())
    formats = (
        rounding.format_of(h, recording.device.target) for h in (*step.inputs, *step.results)
    )
    bits = [rounding.fraction_bits(format) for format in formats if format]
    if not bits:
        return step.tolerance(), _CANCELLATION * np.abs(size) if step.is_sum else np.zeros(())
    one_step = 2.0 ** -min(bits)
    slack = one_step / 4 * np.abs(size) if step.is_sum else np.zeros(())
    return Tolerance.relative(0, 2.0**-120, NX8_STEPS * one_step), slack
