"""Warnings about a case's files that load, but that the program would misread."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress

from ipu_emu.cases.data_files import check_suffix, is_array_file, stored_array
from ipu_emu.core import data_checks
from ipu_emu.core.data_checks import Problem
from ipu_emu.core.machine import Machine
from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import Diagnostic, DiagnosticError
from ipu_lang.project import Case, Region
from ipu_lang.source import NOWHERE

_ELEMENT_TYPES = ("int8", "int16", "uint16", "int32", "uint32", "float32")


def data_warnings(case: Case, program: Program) -> Iterator[Diagnostic]:
    """Check the start of each file. One that cannot be read is left for the run to refuse."""
    if not any(region.file for region in (*case.load, *case.expect)):
        return
    machine = _machine(case, program)
    inputs = [_stored(region) for region in case.load]
    input_types = {dtype for dtype, _ in inputs}
    for regions, types in ((case.load, input_types), (case.expect, None)):
        for region in regions:
            problem = _file_problem(region)
            if machine and not problem:
                problem = _type_problem(region, machine, types)
            if problem and region.file:
                message = f"{region.file.name}: {problem.cause}"
                span = region.span or NOWHERE
                yield Diagnostic("data", message, span, problem.remedy, severity="warning")


def _machine(case: Case, program: Program) -> Machine | None:
    """Make a machine in the run's mode, unless a harness chooses that."""
    if case.app and not case.mode:
        return None
    machine = Machine(program.revision, case.mode)
    machine.load(program)
    mode_cr = program.revision.mode_cr
    if mode_cr is not None and mode_cr in case.cr:
        machine.set_cr(mode_cr, case.cr[mode_cr])
    return machine


def _file_problem(region: Region) -> Problem | None:
    # Reading from a pipe would take the data away from the run.
    with suppress(OSError, DiagnosticError):
        if region.file and not is_array_file(region.file) and region.file.is_file():
            check_suffix(region)
            with region.file.open("rb") as file:
                start = file.read(data_checks.SAMPLE_BYTES)
            found = data_checks.file_format(start)
            if found and not start.startswith(b"\x93NUMPY"):
                cause = f"it {found.cause}, but it is read as raw bytes"
                return Problem(cause, f"{found.remedy} as an .npy")
    return None


def _type_problem(
    region: Region, machine: Machine, input_types: Collection[str] | None
) -> Problem | None:
    """Check an input, or without `input_types` a golden. A stated `dtype` is taken as meant."""
    dtype, size = _stored(region)
    mode = machine.mode
    if (region.dtype and not region.format) or dtype not in _ELEMENT_TYPES:
        return None
    if input_types is None:
        is_misread = data_checks.misread_result(mode, dtype)
    else:
        is_misread = data_checks.misread_input(machine, dtype, size, input_types)
    if not is_misread:
        return None
    remedies = []
    if other := data_checks.mode_reading(machine, dtype):
        remedies.append(f"use the mode `{other}`")
    if region.format:
        cause = f"its format is `{region.format.name}`, but the mode is `{mode.name}`"
        return Problem(cause, ", or ".join([*remedies, "remove the `format`"]))
    if input_types is None:
        remedies.append(f'convert it with `dtype = "{mode.lane.value}"`')
    elif mode.scaled:
        remedies.append("encode it with a `format` such as `e4`")
    else:
        remedies.append(
            f'convert it with `dtype = "{"fp8" if mode.decoder else mode.element.value}"`'
        )
    remedies.append(f'keep its bits with `dtype = "{dtype}"`')
    return Problem(f"it holds {dtype}, but the mode is `{mode.name}`", ", or ".join(remedies))


def _stored(region: Region) -> tuple[str, int]:
    """Find the type that a region has in XMEM, and the bytes of an array file's elements."""
    if region.format:
        return "uint8" if region.format.is_nx8 else "float32", 0
    if region.dtype:
        return region.dtype.replace("fp8", "uint8"), 0
    with suppress(OSError, ValueError):
        if region.file and is_array_file(region.file) and region.file.is_file():
            return stored_array(region.file)
    return "uint8", 0
