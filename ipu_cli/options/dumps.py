"""`--dump`: saving parts of XMEM after a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ipu_cli.options.types import Dump
from ipu_cli.output import report
from ipu_emu.cases import Outcome, region_named, save_region
from ipu_emu.cases.data_files import check_suffix
from ipu_emu.cases.regions import described, element_type, size_of
from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_lang.isa.values import LANES
from ipu_lang.output_guard import check_declared
from ipu_lang.project import Case, CaseError, Region, case_from_mapping
from ipu_lang.project.formulas import evaluated


def dump_validator(dumps: Sequence[Dump], case: Case) -> Driver:
    """Make a driver that refuses an invalid dump before the run starts."""

    def drive(machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
        check_dumps(dumps, machine, case)
        return run_next(machine, max_cycles)

    return Driver(Layer.VALIDATE, drive)


def check_dumps(dumps: Sequence[Dump], machine: Machine, case: Case) -> None:
    check_declared()  # a harness has read its inputs by now
    for dump in dumps:
        _region(dump, machine, case)


def save_dumps(dumps: Sequence[Dump], outcome: Outcome) -> None:
    """Half a result must not take the place of an earlier, whole one."""
    for dump in dumps:
        if outcome.finished:
            region = _region(dump, outcome.machine, outcome.job.case)
            save_region(outcome.machine, region, dump.file)
        else:
            note = f"{report.short_path(dump.file)} is not written, as the run did not finish"
            report.echo(report.heading("note", note), err=True)


def _region(dump: Dump, machine: Machine, case: Case) -> Region:
    check_suffix(Region(dump.file.stem, 0, dump.file))
    entry, size = dict(dump.entry), dump.size
    if "name" in entry:
        named = described(machine, region_named(case, entry.pop("name")))
        if not size and entry.keys() == {"file"}:
            return named
        entry["address"], size = named.address, size or size_of(named)
    assert size
    try:
        [region] = case_from_mapping({"expect": [entry]}, dump.file.parent).expect
    except CaseError as error:
        problem = str(error).replace("`expect[0].dtype`", "the TYPE of --dump")
        raise CaseError(problem.replace("`expect[0].address`", "the ADDRESS of --dump")) from None
    region = evaluated(replace(case, load=(), expect=(region,)), machine.revision)[0].expect[0]
    if region.format:
        unit, units = region.format.row_bytes, f"{region.format.name} rows"
    else:
        region = replace(region, dtype="uint8" if region.dtype in (None, "fp8") else region.dtype)
        unit, units = element_type(region).itemsize, f"{region.dtype} values"
    if size % unit:
        raise CaseError(f"{dump.file.name}: {size} bytes are not a whole number of {units}")
    shape = (size // unit, LANES) if region.format else (size // unit,)
    return described(machine, replace(region, shape=shape))
