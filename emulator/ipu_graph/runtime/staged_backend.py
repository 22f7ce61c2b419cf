"""The `ipu` backend of a staged target, which copies rows into a tile for each launch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from ipu_emu.core.machine import Machine
from ipu_graph.compiler.image import Dispatch, Image, Task
from ipu_graph.ir.per_call_values import Values
from ipu_graph.ir.recording import Barrier, Recording, Step
from ipu_graph.ir.staged_actions import RowCopy, StagedLaunch, Upload
from ipu_graph.ir.target import NX8, Target
from ipu_graph.ir.views import RowBuffer, Tensor, View
from ipu_graph.runtime.backend import Backend, Inputs
from ipu_graph.runtime.cores import Contents, CoreResult
from ipu_graph.runtime.dispatch import run_launch
from ipu_graph.runtime.row_store import RowStore, storage_of
from ipu_graph.runtime.staged_parts import (
    StagedPart,
    Transfer,
    as_index,
    cut,
    depends_on_call,
    prepare,
)
from ipu_graph.runtime.timeline import Timeline
from ipu_graph.shapes import FLOAT32, Array
from ipu_lang.isa.values import LANES

_METADATA_BYTES = 2

_encoded_weights: WeakKeyDictionary[Tensor, dict[Hashable, RowStore]] = WeakKeyDictionary()
"""Shared by all graphs, as laying a model's weights out takes longer than running it."""


@dataclass(frozen=True)
class StagedCall:
    image: Image
    values: Values
    row_bytes: int
    """What copying a row moves, with its metadata."""
    parts: dict[Dispatch, list[StagedPart]]
    picks: dict[RowCopy, Array]
    outcomes: dict[Dispatch, Sequence[CoreResult]] = field(default_factory=dict)
    loaded: dict[StagedPart, int] = field(default_factory=dict)
    """How many rows were copied in, as some may have been there already."""

    def replay(self, timeline: Timeline) -> None:
        ready = Counter[RowBuffer]()
        for scheduled in self.image.schedule:
            for task in scheduled.tasks:
                if isinstance(task, Dispatch):
                    self._replay_launch(task, timeline, ready)
                elif isinstance(task, RowCopy):
                    ready |= Counter({task.target.buffer: ready[task.source.buffer]})
                elif isinstance(task, Barrier):
                    timeline.barrier(scheduled.step, task.tiles)

    def _replay_launch(self, task: Dispatch, timeline: Timeline, ready: Counter[RowBuffer]) -> None:
        for part, outcome in zip(self.parts[task], self.outcomes[task], strict=True):
            tile, step = part.launch.tile, part.launch.step
            loaded = Counter({tile: self.loaded[part] * self.row_bytes})
            stored = Counter({tile: sum(store.count for store in part.stores) * self.row_bytes})
            timeline.exchange(
                step, Counter(), loaded, max((ready[t.buffer] for t in part.loads), default=0)
            )
            timeline.launch(part.launch, outcome, part.width)
            timeline.exchange(step, stored, Counter())
            for store in part.stores:
                ready[store.buffer] = max(ready[store.buffer], timeline.clocks[tile])


class StagedTiles:
    """The cores, and what the last launch left in the XMEM of each."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self.cores: dict[int, Machine] = {}
        self.xmem: dict[int, RowStore] = {}
        self.last: dict[int, StagedPart] = {}

    def core(self, tile: int) -> Machine:
        if tile not in self.cores:
            core = self.cores[tile] = Machine(self._target.revision, self._target.mode)
            data = np.frombuffer(core.xmem, core.mode.element.value, self._target.rows * LANES)
            meta = np.frombuffer(core.view("xmem_meta"), np.uint16) if core.mode.scaled else None
            self.xmem[tile] = RowStore(data.reshape(-1, LANES), meta)
        return self.cores[tile]

    def contents(self, tile: int) -> Contents:
        xmem, rows = self.xmem[tile], self.last[tile].rows
        arrays = {"xmem": xmem.data, "xmem_meta": xmem.meta}
        return {
            name: data[:rows].view(np.uint8) for name, data in arrays.items() if data is not None
        }

    def holds(self, tile: int, load: Transfer) -> bool:
        last = self.last.get(tile)
        if last is None or any(store.rows == load.rows for store in last.stores):
            return False
        return load.buffer.role != "state" and any(map(load.is_same, last.loads))


class StagedBackend(Backend[StagedCall]):
    def __init__(self, recording: Recording, image: Image, check: bool) -> None:
        super().__init__(recording, image, check)
        self._target = recording.device.target
        self._tiles = StagedTiles(self._target)
        self._stores: dict[RowBuffer, RowStore] = {}
        self._addresses: dict[View, Array] = {}
        self._tasks = [(s.step, task) for s in image.schedule for task in s.tasks]
        self._parts: dict[Dispatch, list[StagedPart]] = {}
        self._values: Values | None = None
        self._by_call = [
            (step, task)
            for step, task in self._tasks
            if isinstance(task, Dispatch)
            and isinstance(task.launch, StagedLaunch)
            and any(map(depends_on_call, task.launch.parts))
        ]
        for buffer in image.constants:
            assert isinstance(buffer, RowBuffer)
            self._stores[buffer] = self._encoded(buffer)

    def read(self, state: Tensor) -> Array:
        return self._stored(View(state), {})

    def write(self, state: Tensor, data: Array) -> None:
        if buffer := self._recording.row_buffers.get(state):
            self._store(buffer).encode(buffer, data)

    def _begin(self, inputs: Inputs, values: Values) -> StagedCall:
        if values != self._values:
            stale = self._tasks if self._values is None else self._by_call
            launches = ((step, task) for step, task in stale if isinstance(task, Dispatch))
            self._parts = self._parts | {t: self._prepared(step, t, values) for step, t in launches}
            self._values = values
        picks = {}
        for step, task in self._tasks:
            if isinstance(task, Upload):
                self._upload(task, inputs, values)
            elif isinstance(task, RowCopy) and task.picks is not None:
                picks[task] = self._picks(step, task, inputs, values)
        self._tiles.last.clear()
        metadata = _METADATA_BYTES if self._target.mode == NX8 else 0
        return StagedCall(
            self._image, values, self._target.row_bytes + metadata, self._parts, picks
        )

    def _perform(
        self, task: Task, call: StagedCall, inputs: Inputs, executor: Executor | None
    ) -> None:
        if isinstance(task, RowCopy):
            source = (
                task.source.index[call.picks[task]]
                if task in call.picks
                else cut(task.source, call.values)
            )
            target = cut(task.target, call.values)
            count = min(source.size, target.size)  # a bounded window may hang over the end
            which, where = (as_index(index.ravel()[:count]) for index in (source, target))
            self._store(task.target.buffer).copy_from(where, self._store(task.source.buffer), which)
        elif isinstance(task, Dispatch):
            parts = call.parts[task]
            for part in parts:
                call.loaded[part] = self._load(part)
            call.outcomes[task] = run_launch([part.launch for part in parts], self._tiles, executor)
            for part in parts:
                for store in part.stores:
                    xmem = self._tiles.xmem[part.launch.tile]
                    self._store(store.buffer).copy_from(store.index, xmem, store.rows)

    def _stored(self, view: View, values: Values) -> Array:
        state = self._recording.row_buffers.get(view.source)
        view = View(state, view.moves) if state else view.lowered()
        buffer = view.source
        if not isinstance(buffer, RowBuffer):  # a state that no step touches
            return np.zeros(view.shape(), FLOAT32)
        addresses = self._addresses.get(view)
        if addresses is None:
            addresses = view.of(buffer.addresses(), values)
            if view.is_static and any(view == h.view.lowered() for h in self._recording.outputs):
                self._addresses[view] = addresses
        return np.asarray(self._store(buffer).decode(buffer)[addresses])

    def _prepared(self, step: Step, task: Dispatch, values: Values) -> list[StagedPart]:
        assert isinstance(task.launch, StagedLaunch)
        positions = range(len(task.launch.parts))
        parts = (prepare(self._recording, step, task, at, values, self._check) for at in positions)
        return sorted(filter(None, parts), key=lambda part: part.launch.tile)

    def _load(self, part: StagedPart) -> int:
        tile = part.launch.tile
        self._tiles.core(tile)
        missing = [load for load in part.loads if not self._tiles.holds(tile, load)]
        for load in missing:
            self._tiles.xmem[tile].copy_from(load.rows, self._store(load.buffer), load.index)
        self._tiles.last[tile] = part
        return sum(load.count for load in missing)

    def _upload(self, task: Upload, inputs: Inputs, values: Values) -> None:
        data = self._valid(task.source, inputs, values)
        if task.source.is_bounded:
            data = np.pad(
                data, [(0, a - b) for a, b in zip(task.source.shape, data.shape, strict=True)]
            )
        self._store(task.target).encode(task.target, data)

    def _picks(self, step: Step, task: RowCopy, inputs: Inputs, values: Values) -> Array:
        assert task.picks is not None
        valid, size = self._valid(task.picks, inputs, values), len(task.source.index)
        if np.any(outside := (valid < -size) | (valid >= size)):
            raise IndexError(
                f"{step.title}: index {valid[outside][0]} is outside a table of {size}"
            )
        picks = np.zeros(task.picks.shape, np.intp)
        picks[tuple(map(slice, valid.shape))] = valid
        return picks

    def _store(self, buffer: RowBuffer) -> RowStore:
        if buffer not in self._stores:
            self._stores[buffer] = RowStore.of(buffer, self._target)
        return self._stores[buffer]

    def _encoded(self, buffer: RowBuffer) -> RowStore:
        view = buffer.constant
        assert view and isinstance(view.source, Tensor) and view.source.data is not None
        known, key = (
            _encoded_weights.setdefault(view.source, {}),
            (view.moves, storage_of(buffer, self._target), self._target.mode),
        )
        if key not in known:
            store = RowStore.of(buffer, self._target)
            store.encode(buffer, view.of(view.source.data, {}))
            known[key] = store
        return known[key]
