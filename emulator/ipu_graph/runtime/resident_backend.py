"""The `ipu` backend of a target whose tensors stay in the XMEM of its tiles."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

from ipu_graph.compiler.image import Dispatch, Image, Task
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Values, evaluate
from ipu_graph.ir.recording import Barrier, Download, Exchange, Launch, Recording, StateWrite, Step
from ipu_graph.ir.views import Buffer, Tensor, View
from ipu_graph.runtime.backend import Backend, Inputs
from ipu_graph.runtime.cores import CoreJob, CoreResult
from ipu_graph.runtime.debug_hooks import Shard
from ipu_graph.runtime.dispatch import TileLaunch, cr_words, cycle_limit, run_launch
from ipu_graph.runtime.memory import TileMemory
from ipu_graph.runtime.timeline import Timeline
from ipu_graph.runtime.traffic import traffic
from ipu_graph.shapes import FLOAT32, LINE_BYTES, Array, pitch
from ipu_lang.isa.values import LANES
from ipu_lang.project.headers.vertex import FLOAT_LINE


@dataclass(frozen=True)
class ResidentCall:
    image: Image
    values: Values
    launches: Mapping[Dispatch, Sequence[TileLaunch]]
    outcomes: dict[Dispatch, Sequence[CoreResult]]

    def replay(self, timeline: Timeline) -> None:
        for scheduled in self.image.schedule:
            step = scheduled.step
            for task in scheduled.tasks:
                if isinstance(task, Dispatch):
                    for part, outcome in zip(self.launches[task], self.outcomes[task], strict=True):
                        timeline.launch(part, outcome)
                elif isinstance(task, Barrier):
                    timeline.barrier(step, task.tiles)
                elif isinstance(task, Exchange | StateWrite | Download):
                    timeline.exchange(step, *traffic(task, self.values))


class ResidentBackend(Backend[ResidentCall]):
    def __init__(self, recording: Recording, image: Image, check: bool) -> None:
        super().__init__(recording, image, check)
        self._memory = TileMemory(image, recording.device.target.revision)
        self._prepared: tuple[Values, dict[Dispatch, list[TileLaunch]]] | None = None

    def read(self, state: Tensor) -> Array:
        return self._whole(View(state), {}, {}).copy()

    def write(self, state: Tensor, data: Array) -> None:
        self._assign(Handle.of(state), data, {})

    def _begin(self, inputs: Inputs, values: Values) -> ResidentCall:
        if self._prepared is None or self._prepared[0] != values:
            launches = {
                task: sorted(self._parts(scheduled.step, task, values), key=lambda part: part.tile)
                for scheduled in self._image.schedule
                for task in scheduled.tasks
                if isinstance(task, Dispatch)
            }
            self._prepared = values, launches
        return ResidentCall(self._image, values, self._prepared[1], {})

    def _perform(
        self, task: Task, call: ResidentCall, inputs: Inputs, executor: Executor | None
    ) -> None:
        values = call.values
        match task:
            case Dispatch():
                call.outcomes[task] = run_launch(call.launches[task], self._memory, executor)
            case Exchange():
                data = self._whole(task.source, inputs, values)
                self._memory.write(task.target, data, task.shares(values))
            case StateWrite():
                self._assign(task.target, self._valid(task.source, inputs, values), values)

    def _stored(self, view: View, values: Values) -> Array:
        view = view.lowered()
        assert isinstance(view.source, Buffer)
        return view.of(self._memory.read(view.source), values)

    def _assign(self, target: Handle, data: Array, values: Values) -> None:
        view = target.view.lowered()
        assert isinstance(view.source, Buffer)
        shards = self._memory.read(view.source)
        view.assign(shards, data, values)
        self._memory.write(view.source, shards)

    def _parts(self, step: Step, dispatch: Dispatch, values: Values) -> Iterator[TileLaunch]:
        """Work out the CRs of each tile that has a share."""
        launch = dispatch.launch
        assert isinstance(launch, Launch)
        buffers = launch.buffers
        starts = {name: self._image.first_lines[buffer] for name, buffer in buffers.items()}
        bases = {name: line * pitch(launch.dtype) for name, line in starts.items()}
        mode = "fp32" if launch.dtype == FLOAT32 else launch.dtype.name
        operands = {
            o.name: Shard(starts[o.name] * LINE_BYTES, o.shape, buffers[o.name].dtype)
            for o in launch.vertex.operands
        }
        if FLOAT_LINE in buffers:
            operands[FLOAT_LINE] = Shard(starts[FLOAT_LINE] * LINE_BYTES, (LANES,), FLOAT32)
        written = [o.name for o in launch.vertex.operands if o.role in ("output", "temp")]
        spans = sorted((starts[name], starts[name] + buffers[name].lines) for name in written)
        writable = tuple(range(a * LINE_BYTES, b * LINE_BYTES) for a, b in spans)
        for index, tile in enumerate(launch.tiles):
            outer = {**values, "tile_index": index}
            if evaluate(launch.share, outer) <= 0:
                continue
            own = {name: evaluate(term, outer) for name, term in launch.per_call.items()}
            crs = cr_words(step, dispatch, {**own, "tile_index": index}, bases)
            estimate = evaluate(launch.perf_estimate, outer)
            limit = cycle_limit(estimate)
            job = CoreJob(dispatch.program, mode, crs, limit, writable if self._check else None)
            yield TileLaunch(tile, job, estimate, {**outer, **own}, step, launch.name, operands)
