"""`Image`: a compiled recording, which is independent of the per-call values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ipu_graph.compiler.allocation import TileLayout, allocate
from ipu_graph.ir.recording import Barrier, Download, Exchange, Launch, Recording, StateWrite, Step
from ipu_graph.ir.views import Buffer
from ipu_graph.lowering.vertices import assemble
from ipu_lang.binary.program import Program
from ipu_lang.project.headers.launch_values import Term


@dataclass(frozen=True, eq=False)
class Dispatch:
    """A launch with its machine code."""

    launch: Launch
    program: Program
    crs: Mapping[int, Term]


Task = Dispatch | Exchange | StateWrite | Download | Barrier


@dataclass(frozen=True, eq=False)
class ScheduledStep:
    step: Step
    tasks: tuple[Task, ...]


@dataclass(frozen=True, eq=False)
class Image:
    kernels: tuple[Program, ...]
    """The distinct ones. Each has a `binary`, and its source map in `listing`."""
    layout: Mapping[int, TileLayout]
    """By tile."""
    constants: tuple[Buffer, ...]
    schedule: tuple[ScheduledStep, ...]
    first_lines: Mapping[Buffer, int]


def build_image(recording: Recording) -> Image:
    """Raises `CompileError`."""
    allocation = allocate(recording)
    kernels: dict[Program, None] = {}

    def dispatch(launch: Launch) -> Dispatch:
        kernel = assemble(launch)
        kernels.setdefault(kernel.program)
        return Dispatch(launch, kernel.program, kernel.crs)

    def scheduled(step: Step) -> ScheduledStep:
        kept = (action for action in step.actions if action not in allocation.dropped)
        return ScheduledStep(step, tuple(dispatch(a) if isinstance(a, Launch) else a for a in kept))

    schedule = tuple(map(scheduled, recording.all_steps))
    constants = tuple(buffer for buffer in allocation.first_lines if buffer.data is not None)
    return Image(tuple(kernels), allocation.tiles, constants, schedule, allocation.first_lines)
