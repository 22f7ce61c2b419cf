"""`Recording`: the traced steps of a graph, with their launches and exchanges."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, TypeVar

from ipu_emu.user_code.stacks import Caller
from ipu_graph.ir.device import IpuDevice, Tiles
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Limit, Values, evaluate
from ipu_graph.ir.staged_actions import StagedAction
from ipu_graph.ir.views import Buffer, RowBuffer, Tensor, View
from ipu_graph.shapes import Array, DType
from ipu_graph.verify import Tolerance
from ipu_lang.project.headers.launch_values import Term
from ipu_lang.project.headers.vertex import Vertex
from ipu_lang.source import Source

T = TypeVar("T")

Reference = Callable[[Sequence[Array], Values], Sequence[Array]]
"""A step in NumPy: from the valid part of each input to the valid part of each result."""


@dataclass(frozen=True, eq=False)
class Launch:
    """One kernel on some tiles."""

    name: str
    source: Source
    vertex: Vertex
    tiles: Tiles
    buffers: Mapping[str, Buffer]
    per_call: Mapping[str, Term]
    """The vertex's `scratchpad` attributes, in terms of the graph's values and `tile_index`."""
    perf_estimate: Term
    share: Term
    """A tile for which this is 0 is not launched."""
    lookahead: int
    """How many lines past the end of an operand the kernel may load."""
    optimize: bool = False

    @property
    def dtype(self) -> DType:
        """The first operand's, which sets the mode."""
        return self.buffers[self.vertex.operands[0].name].dtype


@dataclass(frozen=True, eq=False)
class Exchange:
    """A copy into a buffer, from the host or from other buffers."""

    source: View
    target: Buffer
    share: Term | None = None
    """How many entries of its shard's axis 0 a tile gets, if not all."""
    dispensable: bool = False
    """Whether the target may take the source's place instead, if nothing reads that again."""

    def shares(self, values: Values) -> list[int] | None:
        if self.share is None:
            return None
        indices = range(len(self.target.tiles))
        return [evaluate(self.share, {**values, "tile_index": index}) for index in indices]


@dataclass(frozen=True, eq=False)
class StateWrite:
    """A copy into part of a state."""

    source: Handle
    target: Handle


@dataclass(frozen=True, eq=False)
class Download:
    source: Handle


@dataclass(frozen=True, eq=False)
class Barrier:
    tiles: Tiles


Action = Launch | Exchange | StateWrite | Download | Barrier | StagedAction


@dataclass(eq=False)
class Step:
    op: Any
    """The operator or the primitive. None for a put, a barrier or a download."""
    name: str
    tiles: Tiles
    inputs: Sequence[Handle] = ()
    reference: Reference = field(default=lambda arrays, _: arrays, repr=False)
    tolerance: Callable[[], Tolerance] = field(default=Tolerance.exact, repr=False)
    is_sum: bool = False
    """Whether its terms may cancel, so that its error is relative to their magnitudes."""
    results: Sequence[Handle] = ()
    actions: list[Action] = field(default_factory=list, repr=False)
    callers: tuple[Caller, ...] = field(default=(), repr=False)
    scope: str = ""
    """The names of the `scope` blocks around it, joined by slashes."""
    multiplies: Term = 0
    """Those that a product or a convolution cannot do without."""
    format: str | None = None
    """On a staged target, how its last result is stored."""

    @property
    def title(self) -> str:
        return f"{self.name} in {self.scope}" if self.scope else self.name


@dataclass(eq=False)
class Recording:
    name: str
    device: IpuDevice
    inputs: list[Tensor] = field(default_factory=list)
    all_steps: list[Step] = field(default_factory=list)
    outputs: list[Handle] = field(default_factory=list)
    output_tiles: list[Tiles | None] = field(default_factory=list)
    """For each output, its tiles if the body returned it as a `TileShardedArray`."""
    returns_tuple: bool = False
    limits: dict[Limit, None] = field(default_factory=dict)
    """An ordered set, as are the states."""
    states: dict[Tensor, None] = field(default_factory=dict)
    placed: dict[Hashable, Buffer] = field(default_factory=dict, repr=False)
    """What is on tiles already and cannot change, so that it need not be put there again."""
    row_buffers: dict[Hashable, RowBuffer] = field(default_factory=dict, repr=False)
    """The same on a staged target, where each state has an entry too."""
    tensor_names: dict[RowBuffer, str] = field(default_factory=dict, repr=False)
    """A model's names for what its buffers hold, for the debugger."""
    open_step: Step | None = field(default=None, repr=False)
    _own: set[Tensor] = field(default_factory=set, repr=False)

    @property
    def steps(self) -> list[Step]:
        """The operators and primitives that the body applied, in order."""
        return [step for step in self.all_steps if step.op is not None]

    def add_input(self, tensor: Tensor) -> Handle:
        self.inputs.append(tensor)
        self._own.add(tensor)
        return Handle.of(tensor)

    def add_step(self, step: Step, build: Callable[[], Sequence[Handle]]) -> Sequence[Handle]:
        """`build` adds the step's actions. A step taken inside it is part of this one."""
        for handle in step.inputs:
            self.use(handle)
        if self.open_step:
            return build()
        self.open_step, step.callers = step, _callers()
        step.scope = "/".join(_scopes.get())
        try:
            step.results = [self._result(step, built) for built in build()]
        finally:
            self.open_step = None
        if step.results and isinstance(home := step.results[-1].view.lowered().source, RowBuffer):
            step.format = self.device.target.storage(home.format)
        self.all_steps.append(step)
        return step.results

    def add_plain_step(self, step: Step, *actions: Action) -> None:
        """One that has no results."""

        def build() -> Sequence[Handle]:
            for action in actions:
                self.add(action)
            return ()

        self.add_step(step, build)

    def add(self, action: Action) -> None:
        assert self.open_step
        self.open_step.actions.append(action)

    def use(self, handle: Handle) -> None:
        self.limits.update(dict.fromkeys(handle.limits))
        source = handle.view.source
        if isinstance(source, Buffer | RowBuffer) or source.role == "weight":
            return
        if source.role == "state":
            self.device.checked(handle.tiles)
            self.states[source] = None
        elif source not in self._own:
            raise TypeError(f"{handle} was made by another run of a body, and cannot be used here")

    def _result(self, step: Step, built: Handle) -> Handle:
        self.use(built)
        tensor = Tensor("result", step.name, built.shape, built.dtype, home=built.view.lowered())
        self._own.add(tensor)
        return replace(built, view=View(tensor), limits=())

    def run_body(self, body: Callable[[], T]) -> T:
        token = _in_progress.set(self)
        try:
            with self.device:
                return body()
        finally:
            _in_progress.reset(token)


_in_progress = ContextVar[Recording | None]("recording", default=None)
_scopes = ContextVar[tuple[str, ...]]("scopes", default=())


@contextmanager
def scope(name: str) -> Iterator[None]:
    """Name the layer to which the steps in this block belong, for profiles and the debugger."""
    token = _scopes.set((*_scopes.get(), str(name)))
    try:
        yield
    finally:
        _scopes.reset(token)


def in_body() -> bool:
    return _in_progress.get() is not None


def current_recording() -> Recording:
    recording = _in_progress.get()
    assert recording
    return recording


def _callers() -> tuple[Caller, ...]:
    """The frames of the body that are outside this package, innermost first."""
    stack = traceback.walk_stack(sys._getframe())
    in_the_body = takewhile(lambda at: at[0].f_code is not Recording.run_body.__code__, stack)
    return tuple(
        Caller.at(frame, line)
        for frame, line in in_the_body
        if str(frame.f_globals.get("__name__")).partition(".")[0] != "ipu_graph"
    )
