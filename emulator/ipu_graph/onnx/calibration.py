"""Choosing each layer's NX8 format from its float results on sample inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ipu_emu.core.quantization import Noise
from ipu_graph.ir.recording import Recording, Step
from ipu_graph.ir.staged_actions import StagedLaunch
from ipu_graph.ir.target import USUAL_FORMAT
from ipu_graph.ir.views import Tensor
from ipu_graph.operators import Softmax
from ipu_graph.runtime.numpy_backend import run_references
from ipu_graph.runtime.rounding import format_of, noise_of
from ipu_graph.shapes import Array
from ipu_lang.project import RowFormat

_CANDIDATES = tuple(map(RowFormat.named, ("dynamic", "e1", "e2", "e3", "e4")))
_MARGIN = 1.25
"""A fixed format must gain 1 dB, as the usual one also adapts to inputs unlike the samples."""
_SAMPLED = 1 << 16
"""About how many of a weight's elements are judged."""


class Calibration:
    """A format's cost is the relative noise of the result, and of the weights that multiply it.

    Those count because both factors of a multiply have one format.
    """

    def __init__(self) -> None:
        self._costs: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))

    def add(self, recording: Recording, arrays: Sequence[Array]) -> None:
        results: dict[Step, Sequence[Array]] = {}
        run_references(
            recording, dict(zip(recording.inputs, arrays, strict=True)), {}, {}, results=results
        )
        last = {step.scope: step for step in recording.steps if step.scope}
        for layer, step in last.items():
            handle = step.results[0]
            weights = list(_weights_that_multiply(recording, handle.view.source))
            # Noise says little where the small elements count by their number.
            is_kept = isinstance(step.op, Softmax) or getattr(step.op, "keep_remainder", False)
            kept = format_of(handle, recording.device.target) if is_kept else None
            for format in [kept] if kept else _CANDIDATES:
                noises = [
                    noise_of(handle, results[step][0], format),
                    *(noise_of(None, w, format) for w in weights),
                ]
                self._costs[layer][format.name] += sum(map(_relative, noises))

    def formats(self) -> dict[str, str]:
        return {layer: _best(costs) for layer, costs in self._costs.items()}


def _best(costs: Mapping[str, float]) -> str:
    return min(costs, key=lambda name: costs[name] * (1 if name == USUAL_FORMAT else _MARGIN))


def _weights_that_multiply(recording: Recording, result: object) -> Iterator[Array]:
    """Give each as the kernel reads it, with its lanes last."""
    readers = (s for s in recording.steps if s.multiplies and s.inputs[0].view.source is result)
    launches = (a for step in readers for a in step.actions if isinstance(a, StagedLaunch))
    buffers = (
        part.inputs["b"].buffer
        for launch in launches
        for part in launch.parts
        if "b" in part.inputs
    )
    for buffer in dict.fromkeys(buffers):
        view = buffer.constant
        if view and isinstance(view.source, Tensor) and view.source.data is not None:
            matrix = view.of(view.source.data, {}).reshape(-1, buffer.shape[-1])
            yield matrix[:: max(matrix.size // _SAMPLED, 1)]


def _relative(noise: Noise) -> float:
    return noise.error / noise.signal if noise.signal else 0.0
