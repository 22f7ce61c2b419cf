"""Dispatch of a launch to its tiles: serially, on threads, on an executor or in a debugger."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import Protocol

from ipu_emu.core import driver
from ipu_emu.core.machine import Machine
from ipu_graph.compiler.image import Dispatch
from ipu_graph.errors import TileFault
from ipu_graph.ir.per_call_values import Values
from ipu_graph.ir.recording import Step
from ipu_graph.runtime import cores
from ipu_graph.runtime.cores import Contents, CoreJob, CoreResult
from ipu_graph.runtime.debug_hooks import Interceptor, Shard, TileRun, current_interceptor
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
    kernel: str
    operands: Mapping[str, Shard]


class Tiles(Protocol):
    """The cores of a compiled graph."""

    @property
    def cores(self) -> Mapping[int, Machine]:
        """Those that exist so far."""

    def core(self, tile: int) -> Machine: ...

    def contents(self, tile: int) -> Contents: ...


def cr_words(
    step: Step, dispatch: Dispatch, values: Values, bases: Mapping[str, int]
) -> tuple[tuple[int, int], ...]:
    """Raises `ValueError` for a value that does not fit."""
    words = {cr: launch_values.evaluate(term, values, bases) for cr, term in dispatch.crs.items()}
    for cr, word in words.items():
        if not -(2**31) <= word < 2**32:
            raise ValueError(f"{step.name}: {dispatch.crs[cr]} is {word}, too large for a CR")
    return tuple(words.items())


def cycle_limit(estimate: int) -> int:
    return max(_LEAST_CYCLE_LIMIT, 10 * estimate)


def run_launch(
    parts: Sequence[TileLaunch], memory: Tiles, executor: Executor | None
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


def _here(part: TileLaunch, memory: Tiles) -> CoreResult:
    return _passed(part, _run_tile(part, memory))


def _run_tile(part: TileLaunch, memory: Tiles, abandoned: Event | None = None) -> CoreResult:
    if core := memory.cores.get(part.tile):
        return cores.run(part.job, core, abandoned)
    outcome, contents = cores.run_on_copy(part.job, memory.contents(part.tile), abandoned)
    _restore(memory, part.tile, contents)
    return outcome


def _restore(memory: Tiles, tile: int, contents: Contents) -> None:
    for name, own in memory.contents(tile).items():
        own[:] = contents[name]


def _passed(part: TileLaunch, outcome: CoreResult) -> CoreResult:
    if outcome.fault:
        raise TileFault(part.tile, part.step.title, outcome.fault)
    return outcome


def _on_threads(parts: Sequence[TileLaunch], memory: Tiles) -> list[CoreResult]:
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
    parts: Sequence[TileLaunch], memory: Tiles, executor: Executor
) -> list[CoreResult]:
    futures = [
        executor.submit(cores.run_on_copy, p.job, cores.copied(memory.contents(p.tile)))
        for p in parts
    ]
    outcomes = []
    try:
        for part, future in zip(parts, futures, strict=True):
            outcome, contents = future.result()
            if outcome.fault:
                outcome = _here(part, memory)  # it faults again, and here the source is known
            _restore(memory, part.tile, contents)
            outcomes.append(outcome)
    finally:
        for future in futures[len(outcomes) :]:
            future.cancel()
    return outcomes


def _intercepted(
    parts: Sequence[TileLaunch], memory: Tiles, interceptor: Interceptor
) -> list[CoreResult]:
    step, runs = parts[0].step, []
    for part in parts:
        cores.set_up(part.job, core := memory.core(part.tile))
        context = part.operands, part.values, step.callers, step.scope, part.kernel
        runs.append(TileRun(part.tile, core, part.job.max_cycles, step.title, *context))
    ended = zip(parts, runs, interceptor(runs), strict=True)
    return [_passed(part, cores.outcome(part.job, run.machine, stop)) for part, run, stop in ended]
