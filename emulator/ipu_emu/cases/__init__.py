"""Running a `Case`: `build` its program, `run_case`, and read the `Outcome`.

Tools take part in a run through the `drivers` of `run_case`. Cases may run on several threads at
once; those with a harness take turns. A mistake in the case or its files raises `DiagnosticError`,
`BinaryError` or `OSError`.
"""

from ipu_emu.cases.compare import Difference, Expectation, RegionVerdict, expectation, judge
from ipu_emu.cases.goldens import update_goldens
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
    "run_case",
    "save_region",
    "summary",
    "update_goldens",
]
