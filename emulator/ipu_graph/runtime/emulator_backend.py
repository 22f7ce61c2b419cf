"""The `ipu` backend, which runs an image on emulated tiles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress

import numpy as np

from ipu_graph.compiler.image import Dispatch, Image
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Values
from ipu_graph.ir.recording import Exchange, Recording, StateWrite, Step
from ipu_graph.ir.views import Buffer, Tensor, View
from ipu_graph.runtime.cores import CoreResult
from ipu_graph.runtime.dispatch import TileLaunch, prepare, run_launch
from ipu_graph.runtime.memory import TileMemory
from ipu_graph.runtime.numpy_backend import expected_results
from ipu_graph.runtime.profiling import Call
from ipu_graph.shapes import Array
from ipu_graph.verify import Tolerance, compare

Inputs = Mapping[Tensor, Array]

_CANCELLATION = 1e-6
"""The error allowed to a float sum, as a part of the sum of its absolute terms."""


class ScheduleRunner:
    def __init__(self, recording: Recording, image: Image, check: bool) -> None:
        self._recording, self._image, self._check = recording, image, check
        self._memory = TileMemory(image)
        self._prepared: tuple[Values, dict[Dispatch, list[TileLaunch]]] | None = None

    def run(
        self, inputs: Inputs, values: Values, executor: Executor | None
    ) -> tuple[list[Array], Call]:
        """The valid part of each output, which may be a tile's own memory; and what happened."""
        launches = self._launches(values)
        outcomes: dict[Dispatch, Sequence[CoreResult]] = {}
        for scheduled in self._image.schedule:
            step = scheduled.step
            checked = self._check and step.op is not None and step.results
            before = [self._valid(h, inputs, values).copy() for h in step.inputs if checked]
            for task in scheduled.tasks:
                match task:
                    case Dispatch():
                        outcomes[task] = run_launch(launches[task], self._memory, executor)
                    case Exchange():
                        data = self._whole(task.source, inputs, values)
                        self._memory.write(task.target, data, task.shares(values))
                    case StateWrite():
                        self._assign(task.target, self._valid(task.source, inputs, values), values)
            if checked:
                after = [self._valid(handle, inputs, values) for handle in step.results]
                with suppress(NotImplementedError):  # a vertex need not have a NumPy form
                    self._compare(step, before, after, values)
        outputs = [self._valid(handle, inputs, values) for handle in self._recording.outputs]
        return outputs, Call(self._image, values, launches, outcomes)

    def read(self, state: Tensor) -> Array:
        return self._whole(View(state), {}, {}).copy()

    def write(self, state: Tensor, data: Array) -> None:
        self._assign(Handle.of(state), data, {})

    def _launches(self, values: Values) -> dict[Dispatch, list[TileLaunch]]:
        """All of them before any runs, so that a value which does not fit changes nothing."""
        if self._prepared is None or self._prepared[0] != values:
            launches = {
                task: prepare(self._image, scheduled.step, task, values, self._check)
                for scheduled in self._image.schedule
                for task in scheduled.tasks
                if isinstance(task, Dispatch)
            }
            self._prepared = values, launches
        return self._prepared[1]

    def _valid(self, handle: Handle, inputs: Inputs, values: Values) -> Array:
        return handle.trimmed(self._whole(handle.view, inputs, values), values)

    def _whole(self, view: View, inputs: Inputs, values: Values) -> Array:
        view = view.lowered()
        source = view.source
        if isinstance(source, Buffer):
            return view.of(self._memory.read(source), values)
        return view.of(inputs[source] if source.data is None else source.data, values)

    def _assign(self, target: Handle, data: Array, values: Values) -> None:
        view = target.view.lowered()
        assert isinstance(view.source, Buffer)
        shards = self._memory.read(view.source)
        view.assign(shards, data, values)
        self._memory.write(view.source, shards)

    def _compare(
        self, step: Step, inputs: Sequence[Array], results: Sequence[Array], values: Values
    ) -> None:
        expected = expected_results(step, inputs, values)
        for index, (actual, wanted) in enumerate(zip(results, expected, strict=True)):
            tolerance, slack = Tolerance.exact(), np.zeros(())
            if actual.dtype.kind == "f":
                tolerance = step.tolerance()
                if step.is_sum:
                    sizes = expected_results(step, [np.abs(array) for array in inputs], values)
                    slack = _CANCELLATION * sizes[index]
            if not (verdict := compare(actual, wanted, tolerance, slack=slack)):
                place = "".join(f" ({c.path}:{c.line})" for c in step.callers[:1])
                raise AssertionError(
                    f"{self._recording.name}: step {self._recording.steps.index(step)}, "
                    f"{step.name}{place}, disagrees with its reference: {verdict.detail}"
                )
