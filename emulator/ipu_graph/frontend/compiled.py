"""`CompiledGraph`: a graph compiled for one set of shapes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from threading import RLock
from typing import Any

import numpy as np

from ipu_emu.core.float_mode import gradual_underflow
from ipu_graph.compiler.image import Image, build_image
from ipu_graph.frontend.tracing import Argument, data_of, packaged, trace
from ipu_graph.ir.device import current_device
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Values
from ipu_graph.ir.recording import Recording, Step
from ipu_graph.ir.sharded import is_traced
from ipu_graph.ir.views import Tensor
from ipu_graph.runtime.backend import Backend, Observer
from ipu_graph.runtime.checking import StepError, step_error
from ipu_graph.runtime.numpy_backend import run_references, zeros
from ipu_graph.runtime.profiling import Profile, note
from ipu_graph.runtime.resident_backend import ResidentBackend
from ipu_graph.runtime.staged_backend import StagedBackend
from ipu_graph.shapes import Array


@dataclass
class Shared:
    """What all versions of a graph have in common."""

    on_tiles: dict[Tensor, Backend[Any]] = field(default_factory=dict)
    """For each state, whose tiles hold it: those of the version that used it last."""
    on_host: dict[Tensor, Array] = field(default_factory=dict)
    """The states that the `cpu` backend used last."""
    last_profile: Profile | None = None
    lock: RLock = field(default_factory=RLock)

    def read(self, state: Tensor) -> Array:
        if state in self.on_tiles:
            return self.on_tiles[state].read(state)
        return self.on_host[state].copy() if state in self.on_host else zeros(state)


class CompiledGraph:
    def __init__(self, recording: Recording, backend: str, check: bool, shared: Shared) -> None:
        self.recording, self.backend, self.check = recording, backend, check
        self._shared = shared
        self._image = build_image(recording) if backend == "ipu" else None
        self._kept = {h: zeros(h) for h in recording.outputs if h.is_bounded}
        """A call downloads only what lies within a bound, and the rest stays as it was."""

    @property
    def image(self) -> Image:
        if self._image is None:
            self._image = build_image(self.recording)
        return self._image

    def read(self, state: Handle) -> Array:
        """A copy of a state, or of a fixed part of one, as the calls so far have left it."""
        source = state.view.source if isinstance(state, Handle) else None
        if not isinstance(source, Tensor) or source.role != "state" or not state.view.is_static:
            raise TypeError(f"read takes what state() returned, not {state!r}")
        with self._shared.lock:
            if source not in {
                *self.recording.states,
                *self._shared.on_tiles,
                *self._shared.on_host,
            }:
                raise ValueError(f"{self.recording.name} does not use the state `{source.name}`")
            return state.view.of(self._shared.read(source), {})

    def run(
        self,
        arrays: Sequence[Array],
        values: Values,
        executor: Executor | None,
        observer: Observer | None = None,
    ) -> list[Array]:
        """A copy of each output, for arrays and values that have been checked."""
        inputs = dict(zip(self.recording.inputs, arrays, strict=True))
        with self._shared.lock, gradual_underflow():
            self._fetch_states()
            if self.backend == "cpu":
                valid = run_references(
                    self.recording, inputs, values, self._shared.on_host, rounds=True
                )
                self._shared.last_profile = None
            else:
                valid, call = self._emulation.run(inputs, values, executor, observer)
                self._shared.last_profile = note(call)
            return list(map(self._whole, self.recording.outputs, valid))

    def measure_error(
        self, arrays: Sequence[Array], values: Values, executor: Executor | None
    ) -> list[Array]:
        """Run a call, and compare each step with float arithmetic from the same states."""
        recording, exact = self.recording, dict[Step, Sequence[Array]]()
        errors: dict[Step, StepError] = {}

        def observe(step: Step, inputs: Sequence[Array], results: Sequence[Array]) -> None:
            errors[step] = step_error(
                recording, step, inputs, results[0], exact.pop(step)[0], values
            )

        with self._shared.lock, gradual_underflow():
            states = {state: self._shared.read(state) for state in recording.states}
            inputs = dict(zip(recording.inputs, arrays, strict=True))
            run_references(recording, inputs, values, states, results=exact)
            outputs = self.run(arrays, values, executor, observe)
            assert self._shared.last_profile
            self._shared.last_profile.errors = errors
        return outputs

    @cached_property
    def _emulation(self) -> Backend[Any]:
        backend = StagedBackend if self.recording.device.target.is_staged else ResidentBackend
        return backend(self.recording, self.image, self.check)

    def _fetch_states(self) -> None:
        shared = self._shared
        for state in self.recording.states:
            if self.backend == "cpu":
                if state in shared.on_tiles:
                    shared.on_host[state] = shared.on_tiles.pop(state).read(state)
            elif shared.on_tiles.get(state) is not self._emulation:
                self._emulation.write(state, shared.read(state))
                shared.on_tiles[state] = self._emulation

    def _whole(self, output: Handle, valid: Array) -> Array:
        if not output.is_bounded:
            return np.array(valid, order="C")
        self._kept[output][tuple(map(slice, valid.shape))] = valid
        return self._kept[output].copy()


def run_once(name: str, body: Callable[..., Any], args: Sequence[Any]) -> Any:
    """A call outside any body is a small graph of its own."""
    device, arrays = current_device(), [data_of(arg) for arg in args]
    arguments = {f"input {index}": Argument.of(arg) for index, arg in enumerate(args)}
    recording = trace(name, body, arguments, device)
    compiled = CompiledGraph(recording, device.backend, False, Shared())
    if any(map(is_traced, arrays)):
        from ipu_graph.jax import staged

        outputs = staged(recording, lambda a, v: compiled.run(a, v, device.executor), arrays, {})
        return packaged(recording, outputs)
    return packaged(recording, compiled.run(arrays, {}, device.executor))
