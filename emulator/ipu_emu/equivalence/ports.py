"""Running a case before and after its program is ported to another revision."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ipu_emu.cases import Job, prepare, regions, tensor_layout
from ipu_emu.core.machine import Machine
from ipu_emu.equivalence.cases import compare_jobs, starting_states, weakest
from ipu_emu.equivalence.checker import Comparison, compare
from ipu_lang.analysis import analyse
from ipu_lang.isa.ops import LANES
from ipu_lang.project import Case, Region
from ipu_lang.source import Source

Reader = Callable[[Path], Source]


def job_of(case: Case, read: Reader = Source.read) -> Job:
    """Assemble a case's program as it is written, from texts that need not be on disk."""
    assert case.program
    source, case = read(case.program), replace(case, optimize=False)
    return Job(case, analyse(source, case=case, read=read).program())


def harness_starts(job: Job) -> list[Machine]:
    """Run a case, and return the machine as its harness started it each time."""
    return starting_states(job, "auto")[0]


def compare_starts(starts: Sequence[Machine], after: Job, crs: Mapping[int, int]) -> Comparison:
    """Compare a ported program from the states that a harness made for the old one."""
    runs = (compare(s, _converted(s, after, crs), max_cycles=after.max_cycles) for s in starts)
    return weakest(runs)


def _converted(start: Machine, after: Job, crs: Mapping[int, int]) -> Machine:
    revision = after.program.revision
    options = {name: value for name, value in start.setup.options if name in revision.options}
    machine = Machine(revision, start.mode.name)
    machine.set_options(**{**options, **after.case.options})
    machine.load(after.program)
    for name in (register.name for register in revision.registers):
        if name in start.revision.places:
            machine.view(name)[: len(start.view(name))] = start.view(name)
    for index, value in crs.items():
        machine.set_cr(index, value)
    return machine


def compare_port(before: Job, after: Job) -> tuple[Comparison, Comparison | None]:
    """Compare all of XMEM, or if that differs, the outputs that the case declares.

    Return the verdict, and the difference outside the outputs if there is one.
    """
    whole = compare_jobs(before, after)
    if whole.verdict != "different" or not before.case.expect:
        return whole, None
    machine = prepare(replace(before, case=replace(before.case, load=())))
    outputs = [regions.described(machine, region) for region in before.case.expect]
    within = [part for output in outputs for part in _bytes_of(output)]
    declared = compare_jobs(before, after, within=within)
    return declared, whole if declared.agrees else None


def _bytes_of(region: Region) -> list[range]:
    """List the bytes of a region's elements, without the padding of its rows."""
    size = regions.size_of(region)
    if not (region.format and region.shape):
        return [range(region.address, region.address + size)]
    element = region.format.row_bytes // LANES
    is_data = tensor_layout.pack(np.ones(region.shape, np.float32), region.layout).ravel() != 0
    edges = np.flatnonzero(np.diff(is_data, prepend=False, append=False)) * element + region.address
    return [range(start, end) for start, end in edges.reshape(-1, 2).tolist()]
