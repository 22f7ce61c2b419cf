"""Running one kernel on one emulated core, in this process or another."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import numpy as np

from ipu_emu.core import driver
from ipu_emu.core.faults import Fault
from ipu_emu.core.machine import Machine
from ipu_emu.core.source_locations import origin_of_store
from ipu_emu.core.stops import NO_STOPS, Stop, Stops
from ipu_graph.shapes import Array
from ipu_lang.binary.program import Program
from ipu_lang.isa import Revision

_CANCEL_INTERVAL = 1 << 22
"""How many cycles run between checks for cancellation."""


Contents = Mapping[str, Array]
"""The start of each memory that a tile uses, as bytes."""


@dataclass(frozen=True)
class CoreJob:
    program: Program
    mode: str
    crs: tuple[tuple[int, int], ...]
    max_cycles: int
    writable: tuple[range, ...] | None = None
    """If stores are checked, the bytes that they may go to, in order."""
    options: tuple[tuple[str, object], ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the machine code, without its source."""
        rest = (self.mode, self.crs, self.max_cycles, self.writable, self.options)
        return CoreJob, (replace(self.program, listing=None), *rest)


@dataclass(frozen=True)
class CoreResult:
    cycles: int
    runs: tuple[int, ...]
    """How often each bundle ran."""
    fault: Fault | None


def core_holding(revision: Revision, contents: Contents) -> tuple[Machine, Contents]:
    """A new core whose memories start with a copy of `contents`, and those parts of them."""
    core, own = Machine(revision), {}
    for name, data in contents.items():
        own[name] = np.frombuffer(core.view(name), np.uint8, data.size).reshape(data.shape)
        own[name][:] = data
    return core, own


def run_on_copy(
    job: CoreJob, contents: Contents, abandoned: Event | None = None
) -> tuple[CoreResult, Contents]:
    """For a tile that has no core here: lend it one, and give its memory as the kernel left it."""
    core, own = core_holding(job.program.revision, contents)
    return run(job, core, abandoned), copied(own)


def copied(contents: Contents) -> Contents:
    return {name: data.copy() for name, data in contents.items()}


def run(job: CoreJob, core: Machine, abandoned: Event | None = None) -> CoreResult:
    def run_until_cancelled(core: Machine, max_cycles: int) -> Stop:
        stops = NO_STOPS if job.writable is None else _outside(job.writable, core)
        while not (abandoned and abandoned.is_set()):
            stop = core.run(min(max_cycles - core.cycles, _CANCEL_INTERVAL), stops)
            if stop.reason != "limit" or core.cycles >= max_cycles:
                return stop
        return Stop("interrupt")

    set_up(job, core)
    return outcome(job, core, driver.drive(core, job.max_cycles, run_until_cancelled))


def set_up(job: CoreJob, core: Machine) -> None:
    core.load(job.program)
    core.set_mode(job.mode)
    core.set_options(**dict(job.options))
    core.reset_registers()
    core.reset_counters()
    for index, value in job.crs:
        core.set_cr(index, value)


def outcome(job: CoreJob, core: Machine, stop: Stop) -> CoreResult:
    if stop.reason == "interrupt":
        raise KeyboardInterrupt
    runs = tuple(core.runs[: len(core.words)])
    return CoreResult(core.cycles, runs, _fault(job, core, stop))


def _outside(writable: tuple[range, ...], core: Machine) -> Stops:
    starts = [0, *(span.stop for span in writable)]
    stops = [*(span.start for span in writable), len(core.xmem)]
    gaps = zip(starts, stops, strict=True)
    return Stops(watches=tuple(core.watch("xmem", a, b - a) for a, b in gaps if a < b))


def _fault(job: CoreJob, core: Machine, stop: Stop) -> Fault | None:
    fault = core.fault_of(stop, job.max_cycles)
    if fault and stop.reason == "limit":
        remedy = "if the kernel needs that many, raise its perf_estimate"
        return replace(fault, problem=f"{fault.problem}; {remedy}")
    if stop.writer is not None and job.writable is not None:
        problem = "a store went outside the kernel's outputs and temps"
        origin = origin_of_store(core, stop.writer)
        return Fault("stray-store", stop.writer, core.cycles - 1, problem, origin=origin)
    return fault
