"""Running a `Case`: `build` its program, `run_case`, and read the `Outcome`.

Every run passes through `ipu_emu.core.driver`, with or without a harness. A debugger that wants the
machine for itself calls `prepare` and `judge` instead. A mistake in the case or its files raises
`DiagnosticError`, `BinaryError` or `OSError`.
"""

from ipu_emu.cases.compare import Difference, Expectation, RegionVerdict, expectation, judge
from ipu_emu.cases.goldens import update_goldens
from ipu_emu.cases.harness import run_app
from ipu_emu.cases.job import Job, build, prepare
from ipu_emu.cases.outcome import Outcome, summary
from ipu_emu.cases.regions import read_region, region_named, save_region
from ipu_emu.cases.runner import LastWriter, last_stores, run_case

__all__ = [
    "Difference",
    "Expectation",
    "Job",
    "LastWriter",
    "Outcome",
    "RegionVerdict",
    "build",
    "expectation",
    "judge",
    "last_stores",
    "prepare",
    "read_region",
    "region_named",
    "run_app",
    "run_case",
    "save_region",
    "summary",
    "update_goldens",
]
