"""Dispatch of a launch to its tiles: serially, on threads, on an executor or in a debugger."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

from ipu_emu.core import driver
from ipu_graph.compiler.image import Dispatch, Image
from ipu_graph.errors import TileFault
from ipu_graph.ir.per_call_values import Values, evaluate
from ipu_graph.ir.recording import Step
from ipu_graph.runtime import cores
from ipu_graph.runtime.cores import CoreJob, CoreResult
from ipu_graph.runtime.debug_hooks import Interceptor, TileRun, current_interceptor
from ipu_graph.runtime.memory import TileMemory
from ipu_graph.shapes import FLOAT32, pitch
from ipu_lang.project.headers import launch_values

_LEAST_CYCLE_LIMIT = 100_000
_WORTH_A_THREAD = 20_000
"""A kernel of fewer cycles is over before a thread has started."""


@dataclass(frozen=True, eq=False)
class TileLaunch:
    """One tile's part in a launch of one call."""

    tile: int
    job: CoreJob
    perf_estimate: int
    values: Values
    """The call's per-call values, and the vertex's on this tile."""
    step: Step
    dispatch: Dispatch


def prepare(
    image: Image, step: Step, dispatch: Dispatch, values: Values, check: bool
) -> list[TileLaunch]:
    """Work out the CRs of each tile that has a share, in ascending order of tiles."""
    launch, parts = dispatch.launch, []
    starts = {name: image.first_lines[buffer] for name, buffer in launch.buffers.items()}
    bases = {name: line * pitch(launch.dtype) for name, line in starts.items()}
    mode = "fp32" if launch.dtype == FLOAT32 else launch.dtype.name
    written = [o.name for o in launch.vertex.operands if o.role in ("output", "temp")]
    spans = sorted((starts[name], starts[name] + launch.buffers[name].lines) for name in written)
    writable = tuple(range(*span) for span in spans) if check else None
    for index, tile in enumerate(launch.tiles):
        outer = {**values, "tile_index": index}
        if evaluate(launch.share, outer) <= 0:
            continue
        own = {name: evaluate(term, outer) for name, term in launch.per_call.items()}
        inner = {**own, "tile_index": index}
        crs = {cr: launch_values.evaluate(term, inner, bases) for cr, term in dispatch.crs.items()}
        for cr, word in crs.items():
            if not -(2**31) <= word < 2**32:
                raise ValueError(f"{step.name}: {dispatch.crs[cr]} is {word}, too large for a CR")
        estimate = evaluate(launch.perf_estimate, outer)
        limit = max(_LEAST_CYCLE_LIMIT, 10 * estimate)
        job = CoreJob(dispatch.program, mode, tuple(crs.items()), limit, writable)
        parts.append(TileLaunch(tile, job, estimate, {**own, **values}, step, dispatch))
    return sorted(parts, key=lambda part: part.tile)


def run_launch(
    parts: Sequence[TileLaunch], memory: TileMemory, executor: Executor | None
) -> list[CoreResult]:
    """Raises the `TileFault` of the lowest tile that has one."""
    if parts and (interceptor := current_interceptor()):
        return _intercepted(parts, memory, interceptor)
    layers = driver.active_layers()
    if executor is not None and not layers:  # a driver cannot follow a tile to another process
        return _on_executor(parts, memory, executor)
    is_parallel = len(parts) > 1 and layers <= {driver.Layer.OBSERVE}
    if is_parallel and max(part.perf_estimate for part in parts) >= _WORTH_A_THREAD:
        return _on_threads(parts, memory)
    return [_here(part, memory) for part in parts]


def _here(part: TileLaunch, memory: TileMemory) -> CoreResult:
    return _passed(part, _run_tile(part, memory))


def _run_tile(part: TileLaunch, memory: TileMemory, abandoned: Event | None = None) -> CoreResult:
    if core := memory.cores.get(part.tile):
        return cores.run(part.job, core, abandoned)
    lines = memory.lines[part.tile]
    outcome, lines[:] = cores.run_on_copy(part.job, lines, abandoned)
    return outcome


def _passed(part: TileLaunch, outcome: CoreResult) -> CoreResult:
    if outcome.fault:
        raise TileFault(part.tile, part.step.name, outcome.fault)
    return outcome


def _on_threads(parts: Sequence[TileLaunch], memory: TileMemory) -> list[CoreResult]:
    abandoned = Event()
    finished: dict[TileLaunch, CoreResult] = {}

    def run_once(part: TileLaunch) -> CoreResult:
        if part not in finished:
            finished[part] = _run_tile(part, memory, abandoned)
        return _passed(part, finished[part])

    with ThreadPoolExecutor(min(len(parts), os.cpu_count() or 1), "ipu-tile") as threads:
        try:
            try:
                outcomes = threads.map(run_once, parts)
            except RuntimeError:  # a thread cannot start, or the interpreter is exiting
                # Threads that did start finish their tiles, and this thread runs the rest.
                threads.shutdown(cancel_futures=True)
                outcomes = map(run_once, parts)
            return list(outcomes)
        finally:
            abandoned.set()


def _on_executor(
    parts: Sequence[TileLaunch], memory: TileMemory, executor: Executor
) -> list[CoreResult]:
    futures = [
        executor.submit(cores.run_on_copy, p.job, memory.lines[p.tile].copy()) for p in parts
    ]
    outcomes = []
    try:
        for part, future in zip(parts, futures, strict=True):
            outcome, lines = future.result()
            if outcome.fault:
                outcome = _here(part, memory)  # it faults again, and here the source is known
            memory.lines[part.tile][:] = lines
            outcomes.append(outcome)
    finally:
        for future in futures[len(outcomes) :]:
            future.cancel()
    return outcomes


def _intercepted(
    parts: Sequence[TileLaunch], memory: TileMemory, interceptor: Interceptor
) -> list[CoreResult]:
    launch, step, runs = parts[0].dispatch.launch, parts[0].step, []
    operands = {o.name: memory.shard(launch.buffers[o.name]) for o in launch.vertex.operands}
    for part in parts:
        cores.set_up(part.job, core := memory.core(part.tile))
        limit = part.job.max_cycles
        runs.append(TileRun(part.tile, core, limit, step.name, operands, part.values, step.callers))
    ended = zip(parts, runs, interceptor(runs), strict=True)
    return [_passed(part, cores.outcome(part.job, run.machine, stop)) for part, run, stop in ended]
