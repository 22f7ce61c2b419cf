"""Updating golden files from a run's results."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ipu_emu.cases.compare import expectation
from ipu_emu.cases.data_files import check_suffix, is_array_file, refusal
from ipu_emu.cases.outcome import Outcome
from ipu_emu.cases.regions import described, element_type, save_region
from ipu_emu.cases.runner import stored_ranges
from ipu_lang.diagnostics import Diagnostic, DiagnosticError
from ipu_lang.isa.values import LANES
from ipu_lang.output_guard import OutputError, check_output, is_guarding, is_hand_written
from ipu_lang.paths import is_file, same_file
from ipu_lang.project import Case, Region
from ipu_lang.project.toml_file import PROJECT_FILE
from ipu_lang.source import NOWHERE, decode

_DATA_SUFFIXES = (".npy", ".bin", ".raw")


def update_goldens(outcome: Outcome, files: Collection[Path], engine: str = "auto") -> list[Region]:
    """Write each of these goldens that is missing or does not match, and give those regions."""
    case = outcome.job.case
    for region in case.expect:
        if region.file in files and is_guarding():
            _check_kind(region)
    stale = list(_stale(outcome, files, engine))
    inputs = [file for file in (case.program, *(r.file for r in case.load)) if file]
    for region in stale:
        if any(region.file and same_file(region.file, file) for file in inputs):
            raise refusal(region, "it is also an input of the case, so it is not overwritten")
        if is_guarding():
            _check_target(region, case)
    for region in stale:
        assert region.file
        region.file.parent.mkdir(parents=True, exist_ok=True)
        save_region(outcome.machine, region, region.file)
    return stale


def _check_kind(region: Region) -> None:
    assert region.file
    check_suffix(region)
    if is_hand_written(region.file) or _is_text(region.file):
        remedy = "name an .npy or a .bin file in `expect`"
        raise refusal(region, "it is not a golden data file, so it is not written", remedy)


def _is_text(path: Path) -> bool:
    """Raw data may have any suffix, so an unknown one is judged by the file's contents."""
    if not is_file(path) or Path(os.path.realpath(path)).suffix.lower() in _DATA_SUFFIXES:
        return False
    with path.open("rb") as file:
        text = decode(file.read(4096))
    return bool(text) and "".join(text.split()).isprintable()


def _check_target(region: Region, case: Case) -> None:
    assert region.file
    folder = case.folder or Path.cwd()
    root = next((f for f in (folder, *folder.parents) if is_file(f / PROJECT_FILE)), folder)
    if not Path(os.path.realpath(region.file)).is_relative_to(os.path.realpath(root)):
        problem = "it lies outside the project, so it is not written"
        raise refusal(region, problem, f"keep golden files under {root}")
    try:
        if region.file.exists():  # a missing golden may be made for the next case to load
            check_output(region.file)
    except OutputError as error:
        raise DiagnosticError([Diagnostic("data", str(error), region.span or NOWHERE)]) from None


def _stale(outcome: Outcome, files: Collection[Path], engine: str) -> Iterator[Region]:
    """Each with its shape and type: those of its old file, if that can be read."""
    machine = outcome.machine
    for region in (region for region in outcome.job.case.expect if region.file in files):
        check_suffix(region)
        expected = None
        with suppress(DiagnosticError):
            expected = expectation(machine, region)
        if expected is None:
            yield described(machine, _as_stored(region, outcome, engine))
        elif expected.wrong(machine).any():
            yield expected.region


def _as_stored(region: Region, outcome: Outcome, engine: str) -> Region:
    """Whatever the case leaves open follows from the program's stores."""
    if region.shape is not None and (region.dtype or region.format):
        return region
    assert region.file
    case, mode = outcome.job.case, outcome.machine.mode
    stores = [s for s in stored_ranges(outcome.job, engine) if s.stop > region.address]
    if not stores or stores[0].start > region.address:
        raise refusal(
            region,
            f"the program stores nothing at {region.address:#x}",
            "correct the `address`, or give a `shape` and a `dtype`",
        )
    later = (r.address for r in (*case.load, *case.expect) if r.address > region.address)
    size = min([_end_of_run(stores), *later]) - region.address
    if region.format:
        return replace(region, shape=(math.ceil(size / region.format.row_bytes), LANES))
    kind = mode.lane if len(stores[0]) == LANES * mode.lane.size else mode.element
    likely = np.dtype(kind.value).name if is_array_file(region.file) else "uint8"
    region = replace(region, dtype=region.dtype or likely)
    count = math.ceil(size / element_type(region).itemsize)
    shape = (count,) if count % LANES else (count // LANES, LANES)
    return replace(region, shape=region.shape or shape)


def _end_of_run(stores: Sequence[range]) -> int:
    """Where the first gap between sorted ranges starts."""
    end = stores[0].stop
    for store in stores:
        if store.start <= end:
            end = max(end, store.stop)
    return end
