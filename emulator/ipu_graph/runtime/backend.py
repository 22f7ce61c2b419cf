"""What the two `ipu` backends share: the walk through an image's schedule."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Generic, TypeVar

from ipu_graph.compiler.image import Image, Task
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Values
from ipu_graph.ir.recording import Recording, Step
from ipu_graph.ir.views import Tensor, View
from ipu_graph.runtime.checking import check_step
from ipu_graph.runtime.rounding import remainders_read
from ipu_graph.runtime.timeline import Call
from ipu_graph.shapes import Array

Inputs = Mapping[Tensor, Array]
Observer = Callable[[Step, Sequence[Array], Sequence[Array]], None]
"""Gets each step that has results, with the valid part of its inputs and of those."""

C = TypeVar("C", bound=Call)


class Backend(ABC, Generic[C]):
    def __init__(self, recording: Recording, image: Image, check: bool) -> None:
        self._recording, self._image, self._check = recording, image, check

    def run(
        self, inputs: Inputs, values: Values, executor: Executor | None, observer: Observer | None
    ) -> tuple[list[Array], Call]:
        """The valid part of each output, which may be a tile's own memory; and what happened."""
        call = self._begin(inputs, values)
        for scheduled in self._image.schedule:
            step = scheduled.step
            is_watched = (
                (self._check or observer) and scheduled.is_last and step.op and step.results
            )
            before = self._operands(step, inputs, values) if is_watched else []
            for task in scheduled.tasks:
                self._perform(task, call, inputs, executor)
            if is_watched:
                after = [self._valid(handle, inputs, values) for handle in step.results]
                if self._check:
                    check_step(self._recording, step, before, after, values)
                if observer:
                    observer(step, before, after)
        return [self._valid(handle, inputs, values) for handle in self._recording.outputs], call

    @abstractmethod
    def read(self, state: Tensor) -> Array: ...

    @abstractmethod
    def write(self, state: Tensor, data: Array) -> None: ...

    @abstractmethod
    def _begin(self, inputs: Inputs, values: Values) -> C:
        """Prepare every launch before any runs, so that a bad call changes nothing."""

    @abstractmethod
    def _perform(self, task: Task, call: C, inputs: Inputs, executor: Executor | None) -> None: ...

    @abstractmethod
    def _stored(self, view: View, values: Values) -> Array:
        """Read a view of a result or a state."""

    def _operands(self, step: Step, inputs: Inputs, values: Values) -> list[Array]:
        """Copy a step's inputs, as its kernels see them."""
        operands = [self._valid(handle, inputs, values).copy() for handle in step.inputs]
        for position, remainder in remainders_read(step).items():
            operands[position] += self._valid(remainder, inputs, values)
        return operands

    def _valid(self, handle: Handle, inputs: Inputs, values: Values) -> Array:
        return handle.trimmed(self._whole(handle.view, inputs, values), values)

    def _whole(self, view: View, inputs: Inputs, values: Values) -> Array:
        source = view.lowered().source
        if not isinstance(source, Tensor):
            return self._stored(view, values)
        return view.lowered().of(inputs[source] if source.data is None else source.data, values)
