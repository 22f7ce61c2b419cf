"""Ordering steps by their dependencies, so that independent ones on different tiles overlap.

An exchange waits for all the tiles that it touches. So the steps go by their depth in the
dependency graph, and at each depth all data moves before any kernel starts.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.recording import Action, Barrier, Exchange, Launch, Recording, StateWrite, Step
from ipu_graph.ir.staged_actions import RowCopy, StagedLaunch, Upload
from ipu_graph.ir.views import Buffer, Tensor
from ipu_graph.shapes import Array


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive actions of one step."""

    step: Step
    actions: Sequence[Action]
    is_last: bool = True


def program_order(recording: Recording) -> list[Stretch]:
    return [Stretch(step, step.actions) for step in recording.all_steps]


def dependency_order(recording: Recording) -> list[Stretch]:
    if len({step.tiles for step in recording.steps}) < 2:
        return program_order(recording)  # nothing could overlap
    by_depth: dict[int, list[Step]] = defaultdict(list)
    for step, depth in _depths(recording.all_steps):
        by_depth[depth].append(step)
    order = []
    for depth in sorted(by_depth):
        rest = []
        for step in by_depth[depth]:
            moves = list(takewhile(lambda action: isinstance(action, Exchange), step.actions))
            if moves and len(by_depth[depth]) > 1:
                order.append(Stretch(step, moves, is_last=False))
                rest.append(Stretch(step, step.actions[len(moves) :]))
            else:
                rest.append(Stretch(step, step.actions))
        order += rest
    return order


def _depths(steps: Sequence[Step]) -> Iterator[tuple[Step, int]]:
    written: dict[Hashable, int] = {}
    states = _StateAccesses()
    fence = deepest = 0
    for step in steps:
        reads, writes = _buffers(step)
        depth = 1 + max(fence, states.latest_conflict(step), *(written.get(b, 0) for b in reads))
        if step is steps[-1] or any(isinstance(action, Barrier) for action in step.actions):
            depth = fence = deepest + 1
        written |= dict.fromkeys(writes, depth)
        states.add(step, depth)
        deepest = max(deepest, depth)
        yield step, depth


def _buffers(step: Step) -> tuple[list[Hashable], list[Hashable]]:
    """List what a step reads and writes, apart from states. Steps share what they have placed."""
    reads: list[Hashable] = [handle.view.source for handle in step.inputs]
    writes: list[Hashable] = [handle.view.source for handle in step.results]
    for action in step.actions:
        match action:
            case Launch():
                reads += action.buffers.values()
                made = (o.name for o in action.vertex.operands if o.role == "output")
                writes += (action.buffers[name] for name in made)
            case Exchange():
                reads.append(action.source.source)
                writes.append(action.target)
            case StagedLaunch():
                reads += (rows.buffer for part in action.parts for rows in part.inputs.values())
                writes += (rows.buffer for part in action.parts for rows in part.outputs.values())
            case RowCopy():
                reads.append(action.source.buffer)
                writes.append(action.target.buffer)
            case Upload():
                writes.append(action.target)
    roots = [held.root()[0] if isinstance(held, Buffer) else held for held in reads]
    return roots, [held for held in writes if getattr(held, "role", None) != "state"]


class _StateAccesses:
    """For each element of a state, the greatest depth at which it was read, and written."""

    def __init__(self) -> None:
        self._depths: dict[Tensor, Array] = {}

    def latest_conflict(self, step: Step) -> int:
        conflicts = (
            depths[slice(None) if is_write else 1, elements].max(initial=0)
            for depths, elements, is_write in self._accesses(step)
        )
        return int(max(conflicts, default=0))

    def add(self, step: Step, depth: int) -> None:
        for depths, elements, is_write in self._accesses(step):
            own = depths[int(is_write)]
            own[elements] = np.maximum(own[elements], depth)

    def _accesses(self, step: Step) -> Iterator[tuple[Array, Array | slice, bool]]:
        targets = [action.target for action in step.actions if isinstance(action, StateWrite)]
        for handle in step.inputs:
            state = handle.view.source
            if isinstance(state, Tensor) and state.role == "state":
                size = math.prod(state.shape)
                depths = self._depths.setdefault(state, np.zeros((2, size), np.int32))
                yield depths, _elements(handle, state), handle in targets


def _elements(handle: Handle, state: Tensor) -> Array | slice:
    if not handle.view.is_static:
        return slice(None)
    return handle.view.of(np.arange(math.prod(state.shape)).reshape(state.shape), {}).ravel()
