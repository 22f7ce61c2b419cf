"""`Graph` and `jit`: a function that is traced once for each set of shapes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, update_wrapper
from typing import Any, overload

import numpy as np

from ipu_graph.frontend.compiled import CompiledGraph, Shared
from ipu_graph.frontend.signature import Signature
from ipu_graph.frontend.tracing import Argument, data_of, packaged, trace
from ipu_graph.ir.device import IpuDevice, check_backend, current_device
from ipu_graph.ir.per_call_values import Scratchpad, Values, term_of
from ipu_graph.ir.recording import Recording, in_body
from ipu_graph.ir.sharded import TileShardedArray, as_handle, is_traced, pytree_registered
from ipu_graph.ir.target import Target
from ipu_graph.ir.views import Tensor
from ipu_graph.runtime.numpy_backend import run_references
from ipu_graph.runtime.profiling import Profile
from ipu_graph.shapes import Array, integer

Arguments = tuple[Argument, ...]


@dataclass
class _History:
    recordings: dict[tuple[Arguments, int, Target], Recording] = field(default_factory=dict)
    versions: dict[tuple[Any, ...], CompiledGraph] = field(default_factory=dict)
    shared: Shared = field(default_factory=Shared)
    reference_states: dict[Tensor, Array] = field(default_factory=dict)
    device: IpuDevice | None = None
    """That of the last `compile`, which serves calls outside any `with`."""


class Graph:
    """A subclass defines `body(self, x, y, *, n: Scratchpad[np.int32])`.

    Its positional parameters are tensors, and its keyword-only ones per-call values. It returns a
    handle, a `TileShardedArray`, a tuple of them, or None.
    """

    body: Callable[..., Any]
    _signature: Signature
    _backend: str | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if hasattr(cls, "body"):
            cls._signature = Signature.of(cls.__name__, cls.body, skipped=1)

    @cached_property
    def _history(self) -> _History:
        # Not made in `__init__`, which a subclass is free to replace.
        if not hasattr(self, "_signature"):
            raise TypeError(f"{type(self).__name__} defines no body")
        history: _History = vars(self).setdefault("_history", _History())  # two threads may race
        return history

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle compiles anew, so a graph that has run can go to a worker."""
        kept = dict(vars(self))
        history = kept.pop("_history", None)
        if history and any(recording.states for recording in history.recordings.values()):
            raise TypeError(
                f"{self._signature.graph} has states on its tiles, so it cannot be copied"
            )
        return kept

    @property
    def versions(self) -> Mapping[Any, CompiledGraph]:
        """One for each set of shapes, and each backend, that it has been compiled for."""
        return self._history.versions

    @property
    def last_profile(self) -> Profile | None:
        """Of the last call, unless that was on the `cpu` backend."""
        return self._history.shared.last_profile

    def __call__(self, /, *arrays: Any, **values: Any) -> Any:
        """Run it, and give copies of its outputs in their compiled shapes.

        Past a bound an output keeps what earlier calls left there, at first zeros.
        """
        device = current_device(self._history.device)
        values = self._signature.bind(arrays, values)
        if in_body():
            return self._inlined(arrays, values)
        version = self._version(tuple(map(Argument.of, arrays)), device)
        recording, data = version.recording, [data_of(array) for array in arrays]

        def run(data: Sequence[Array], values: Mapping[str, Any]) -> list[Array]:
            return version.run(data, self._checked(recording, values), device.executor)

        if _is_staged(recording, (*data, *values.values())):
            from ipu_graph.jax import staged

            if not any(map(is_traced, values.values())):
                self._checked(recording, values)
            return packaged(recording, staged(recording, run, data, values))
        return packaged(recording, run(data, values))

    def reference(self, /, *arrays: Any, **values: Any) -> Any:
        """The outputs by NumPy alone, trimmed to their bounds. It keeps its own states."""
        history = self._history
        values = self._signature.bind(arrays, values)
        recording = self._recording(tuple(map(Argument.of, arrays)), current_device(history.device))
        inputs = dict(zip(recording.inputs, map(np.asarray, arrays), strict=True))
        checked = self._checked(recording, values)
        with history.shared.lock:
            outputs = run_references(recording, inputs, checked, history.reference_states)
        return packaged(recording, [output.copy() for output in outputs])

    def measure_error(self, /, *arrays: Any, **values: Any) -> Any:
        """Call it, and add each layer's error against float arithmetic to `last_profile`."""
        device = current_device(self._history.device)
        if (self._backend or device.backend) == "cpu":
            raise ValueError("the `cpu` backend has no profile; measure the error on `ipu`")
        values = self._signature.bind(arrays, values)
        version = self._version(tuple(map(Argument.of, arrays)), device)
        data, checked = (
            [data_of(array) for array in arrays],
            self._checked(version.recording, values),
        )
        outputs = version.measure_error(data, checked, device.executor)
        return packaged(version.recording, outputs)

    def record(self, /, **shapes: Any) -> Recording:
        """A shape is a tuple, which means float32; or `(shape, dtype)`; or an example array."""
        device = current_device(self._history.device)
        return self._recording(self._described(shapes), device)

    def compile(
        self, /, *, dev: IpuDevice | None = None, check: bool = False, **shapes: Any
    ) -> CompiledGraph:
        """Build the version that calls with these shapes will use. Shapes are as for `record`.

        With `check`, each call compares each step with its reference, and a store outside a
        kernel's outputs and temps is a fault.
        """
        if not isinstance(dev, IpuDevice | None):
            raise TypeError(f"dev must be an IpuDevice, not {dev!r}")
        device = dev or current_device(self._history.device)
        version = self._version(self._described(shapes), device, check)
        self._history.device = device
        return version

    def _described(self, shapes: Mapping[str, Any]) -> Arguments:
        self._signature.check_names("tensor", self._signature.tensors, shapes)
        return tuple(Argument.described(shapes[name]) for name in self._signature.tensors)

    def _version(
        self, arguments: Arguments, device: IpuDevice, check: bool | None = None
    ) -> CompiledGraph:
        history, backend = self._history, self._backend or device.backend
        key = (arguments, device.num_tiles, backend, *filter(None, [device.target.format]))
        with history.shared.lock:
            version = history.versions.get(key)
            if version is None or check not in (None, version.check):
                recording = self._recording(arguments, device)
                version = CompiledGraph(recording, backend, bool(check), history.shared)
                history.versions[key] = version
        return version

    def _recording(self, arguments: Arguments, device: IpuDevice) -> Recording:
        recordings, signature = self._history.recordings, self._signature
        key = (arguments, device.num_tiles, device.target)
        with self._history.shared.lock:
            if key not in recordings:
                body = partial(self.body, **{name: Scratchpad(name) for name in signature.values})
                named = dict(zip(signature.tensors, arguments, strict=True))
                recordings[key] = trace(signature.graph, body, named, device)
        return recordings[key]

    def _checked(self, recording: Recording, given: Mapping[str, Any]) -> Values:
        values = {name: integer(v, f"{recording.name}: {name}") for name, v in given.items()}
        for limit in recording.limits:
            limit.check(recording.name, values)
        self._signature.check_ranges(values)
        return values

    def _inlined(self, arrays: Sequence[Any], values: Mapping[str, Any]) -> Any:
        tensors = [
            TileShardedArray(as_handle(a), a.tiles)
            if isinstance(a, TileShardedArray)
            else as_handle(a)
            for a in arrays
        ]
        return self.body(*tensors, **{n: Scratchpad(term_of(v)) for n, v in values.items()})


def _is_staged(recording: Recording, arguments: Sequence[Any]) -> bool:
    """Whether JAX is tracing the call. One that changes states may have no traced argument."""
    if any(map(is_traced, arguments)):
        return True
    if not (recording.states and pytree_registered.is_set()):
        return False
    from ipu_graph.jax import is_tracing

    return is_tracing()


class _Function(Graph):
    def __init__(self, function: Callable[..., Any], backend: str | None) -> None:
        update_wrapper(self, function, updated=())
        self.body, self._backend = function, backend
        self._signature = Signature.of(getattr(function, "__name__", "graph"), function)


@overload
def jit(fn: Callable[..., Any], *, backend: str | None = None) -> Graph: ...
@overload
def jit(*, backend: str | None = None) -> Callable[[Callable[..., Any]], Graph]: ...
def jit(fn: Callable[..., Any] | None = None, *, backend: str | None = None) -> Any:
    """A `Graph` whose body is `fn`. The backend is `ipu` or `cpu`, by default the device's."""
    if backend is not None:
        check_backend(backend)
    return partial(_Function, backend=backend) if fn is None else _Function(fn, backend)
