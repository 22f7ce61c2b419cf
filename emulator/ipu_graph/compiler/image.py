"""`Image`: a compiled recording, which is independent of the per-call values."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import product

from ipu_graph.compiler.allocation import (
    Allocation,
    BufferRegion,
    TileLayout,
    allocate,
    with_streamed_weights,
)
from ipu_graph.compiler.assembly import AssembledVertex, assemble
from ipu_graph.compiler.ordering import Stretch, dependency_order, program_order
from ipu_graph.errors import CompileError
from ipu_graph.ir.recording import (
    Action,
    Barrier,
    Download,
    Exchange,
    Launch,
    Recording,
    StateWrite,
    Step,
)
from ipu_graph.ir.staged_actions import Part, RowCopy, StagedLaunch, Upload
from ipu_graph.ir.views import Buffer, RowBuffer
from ipu_graph.shapes import LINE_BYTES, ceil_div
from ipu_lang.binary.program import Program
from ipu_lang.project.headers.launch_values import Term


@dataclass(frozen=True, eq=False)
class Dispatch:
    """A launch with its machine code."""

    launch: Launch | StagedLaunch
    program: Program
    crs: Mapping[int, Term]


Task = Dispatch | Exchange | StateWrite | Download | Barrier | Upload | RowCopy


@dataclass(frozen=True, eq=False)
class ScheduledStep:
    step: Step
    tasks: tuple[Task, ...]
    is_last: bool = True
    """False for exchanges that were moved ahead of the rest of their step."""


@dataclass(frozen=True, eq=False)
class Image:
    kernels: tuple[Program, ...]
    """The distinct ones. Each has a `binary`, and its source map in `listing`."""
    layout: Mapping[int, TileLayout]
    """By tile."""
    constants: tuple[Buffer | RowBuffer, ...]
    schedule: tuple[ScheduledStep, ...]
    first_lines: Mapping[Buffer, int]


def build_image(recording: Recording) -> Image:
    """Raises `CompileError`."""
    target = recording.device.target
    order, allocation = (_staged if target.is_staged else _resident)(recording)
    kernels: dict[Program, None] = {}
    assembled: dict[Hashable, AssembledVertex] = {}

    def task(action: Action) -> Task:
        if not isinstance(action, Launch | StagedLaunch):
            return action
        key = (action.source, action.vertex, action.optimize)
        kernel = assembled[key] = assembled.get(key) or assemble(action, target.revision)
        kernels.setdefault(kernel.program)
        return Dispatch(action, kernel.program, kernel.crs)

    def scheduled(stretch: Stretch) -> ScheduledStep:
        kept = (action for action in stretch.actions if action not in allocation.dropped)
        return ScheduledStep(stretch.step, tuple(map(task, kept)), stretch.is_last)

    schedule = tuple(map(scheduled, order))
    loaded = {t.target for step in schedule for t in step.tasks if isinstance(t, Exchange)}
    constants: list[Buffer | RowBuffer] = [
        *(b for b in allocation.first_lines if b.data is not None and b not in loaded),
        *(b for b in recording.row_buffers.values() if b.constant),
    ]
    return Image(
        tuple(kernels), allocation.tiles, tuple(constants), schedule, allocation.first_lines
    )


def _resident(recording: Recording) -> tuple[list[Stretch], Allocation]:
    """Overlapping steps needs more memory, and streaming more time. Take the first that fits."""
    orders = (dependency_order(recording), program_order(recording))
    for streams, order in product((False, True), orders):
        if streams:
            order = with_streamed_weights(order)
        try:
            return order, allocate(recording.name, order, streams=streams)
        except CompileError as error:
            failure = error
    raise failure


def _staged(recording: Recording) -> tuple[list[Stretch], Allocation]:
    """A tile holds only the running launch's operands, so its layout is the largest launch's."""
    order = dependency_order(recording)
    launches = (a for stretch in order for a in stretch.actions if isinstance(a, StagedLaunch))
    parts = sorted((part for launch in launches for part in launch.parts), key=_rows)
    row_bytes = recording.device.target.row_bytes
    lines = {part.tile: ceil_div(_rows(part) * row_bytes, LINE_BYTES) for part in parts}
    layout = {
        tile: TileLayout((BufferRegion("operands", "working", range(lines[tile])),))
        for tile in sorted(lines)
    }
    return order, Allocation({}, layout, frozenset())


def _rows(part: Part) -> int:
    return sum(rows.index.size for rows in {**part.inputs, **part.outputs, **part.temps}.values())
