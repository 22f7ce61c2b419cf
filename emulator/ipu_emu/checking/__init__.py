"""Run-time checks: undefined lanes that reach a store, and stores over data that is still wanted.

`shadow` derives from any value the one that says where it is undefined. `instrument` adds those to
a bundle as more guards and stores, which either engine then runs. `checker` words what they find.
"""

from ipu_emu.checking.checker import Checker, Finding, check_next_run

__all__ = ["Checker", "Finding", "check_next_run"]
