"""Run-time checks: stores of undefined lanes, and stores that overwrite live data.

`shadow` derives from any value the one that says where it is undefined. `instrument` adds those to
a bundle as more guards and stores, which either engine then runs. `checker` reports what they find.
Where a case names its outputs, `outputs` keeps that to the lanes that end up in them.
"""

from ipu_emu.checking.checker import Checker, check_next_run
from ipu_emu.core.findings import Finding

__all__ = ["Checker", "Finding", "check_next_run"]
