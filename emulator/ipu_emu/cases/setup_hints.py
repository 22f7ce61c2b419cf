"""Hints about likely set-up mistakes, shown only when a run fails."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from ipu_emu.cases.bindings import unset_crs
from ipu_emu.cases.data_files import is_array_file
from ipu_emu.cases.job import Job
from ipu_emu.cases.regions import described, size_of
from ipu_emu.core.machine import Machine
from ipu_lang.isa.registers import Mode
from ipu_lang.isa.values import LANES
from ipu_lang.project import Region


def suspects(job: Job, machine: Machine) -> Iterator[str]:
    """A harness, or the layout of a library kernel, is taken to know what it does."""
    case = job.case
    if case.app or case.kernel:
        return
    loads = [described(machine, region) for region in case.load]
    yield from _wrong_mode(machine, loads)
    if _counts_rows(machine):
        yield from _bytes_for_rows(job, LANES * machine.mode.element.size)
    for first, second in combinations(loads, 2):
        end = min(region.address + size_of(region) for region in (first, second))
        if (start := max(first.address, second.address)) < end:
            yield f"`{second.name}` is loaded over `{first.name}`, from {start:#x} to {end:#x}"
    if (case.load or case.cr) and (unset := unset_crs(case, job.program)):
        yield f"nothing sets {', '.join(unset)}, so the program reads 0 there"


def _wrong_mode(machine: Machine, loads: Sequence[Region]) -> Iterator[str]:
    """Masks and tables have types of their own, so one array that fits is enough."""
    if not loads or any(_may_fit(region, machine.mode) for region in loads):
        return
    largest = max(loads, key=size_of)
    fitting = (mode for mode in machine.revision.modes.values() if _may_fit(largest, mode))
    remedy = next((f"; try the mode `{mode.name}`" for mode in fitting), "")
    held = largest.dtype or "float32"
    yield f"`{largest.name}` holds {held}, but the mode is `{machine.mode.name}`{remedy}"


def _may_fit(region: Region, mode: Mode) -> bool:
    if region.format:
        return region.format.row_bytes == LANES * mode.element.size
    if region.dtype == "uint8" and not (region.file and is_array_file(region.file)):
        return True  # raw bytes may be anything
    if region.dtype in ("int8", "uint8", "fp8"):
        return mode.element.size == 1
    return region.dtype == mode.element.value


def _counts_rows(machine: Machine) -> bool:
    return any(o.unit == "row" for i in machine.revision.instructions for o in i.operands)


def _bytes_for_rows(job: Job, row_bytes: int) -> Iterator[str]:
    case = job.case
    for region in (*case.load, *case.expect):
        row, offset = divmod(region.address, row_bytes)
        holders = [index for index, value in case.cr.items() if value == region.address]
        if offset:
            yield (
                f"`{region.name}` starts {offset} bytes into row {row}: "
                f"an address counts bytes, and a row has {row_bytes}"
            )
        elif row > 1 and holders and row not in case.cr.values():
            yield (
                f"cr{holders[0]} holds the address of `{region.name}` in bytes, "
                f"but instructions count rows, and that is row {row}"
            )
