"""The implementation of the pytest fixture `run_kernel`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import click
import numpy as np
import pytest
from numpy.typing import ArrayLike, DTypeLike

from ipu_cli.errors import USER_ERRORS, describe
from ipu_cli.options.common import chosen_case
from ipu_cli.output import report
from ipu_cli.output.run_failures import findings
from ipu_emu.cases import Outcome, build, read_region, region_named, run_case
from ipu_emu.cases.data_files import Array
from ipu_emu.cases.data_warnings import data_warnings
from ipu_emu.cases.regions import described
from ipu_emu.ipu_state import IpuState
from ipu_lang.project import Region, RowFormat, case_from_mapping
from ipu_lang.records import record
from ipu_lang.source import StrPath


@record(repr=False)
class KernelRun:
    outcome: Outcome

    @property
    def cycles(self) -> int:
        return self.outcome.cycles

    @property
    def state(self) -> IpuState:
        return IpuState.of(self.outcome.machine)

    def read(
        self,
        where: str | int,
        shape: Sequence[int] | None = None,
        dtype: DTypeLike | None = None,
        format: str | None = None,
    ) -> Array:
        """An array of the case by its name, or the one at an address."""
        if isinstance(where, str):
            region = region_named(self.outcome.job.case, where)
        elif shape is None or (dtype is None and format is None):
            raise TypeError("an address needs a `shape`, and a `dtype` or a `format`")
        else:
            region = Region(hex(where), where)
        if format:
            region = replace(region, format=RowFormat.named(format))
        elif dtype is not None:
            region = replace(region, dtype=np.dtype(dtype).name, format=None)
        elif shape is not None and region.file:
            region = described(self.outcome.machine, region)
        if shape is not None:
            region = replace(region, shape=tuple(shape))
        return read_region(self.outcome.machine, region).copy()


def run_on_arrays(
    folder: Path,
    scratch: Path,
    program: StrPath,
    load: Mapping[str | int, ArrayLike] | None = None,
    *,
    case: str | None = None,
    engine: str = "auto",
    **settings: object,
) -> KernelRun:
    """Fails the test on a fault, a finding or a mistake. The case's `expect` is not judged."""
    entries, files = [], Path(mkdtemp(dir=scratch))
    for where, array in (load or {}).items():
        # As files, arrays are converted and checked by the same rules as a case's own.
        np.save(file := files / f"{where}.npy", np.asarray(array))
        entries.append({"file": str(file), "name" if isinstance(where, str) else "address": where})
    try:
        chosen = chosen_case(folder / program, case)
        job = build(case_from_mapping({**settings, "load": entries}, folder, chosen))
        for warning in data_warnings(replace(job.case, expect=()), job.program):
            warnings.warn(f"{warning.problem}; {warning.remedy}", stacklevel=2)
        outcome = run_case(job, engine, judged=False)
        if outcome.interrupted:  # a debugger was stopped, which must end the other tests too
            raise KeyboardInterrupt
        problem = "\n\n".join(report.render(*finding) for finding in findings(outcome, engine))
    except USER_ERRORS as error:
        problem = describe(error)
    if problem:
        pytest.fail(click.unstyle(problem), pytrace=False)
    return KernelRun(outcome)
