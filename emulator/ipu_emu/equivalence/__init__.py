"""The equivalence checker of `ipu equiv`. It reads `Semantics`, and nothing of the optimizer."""

from ipu_emu.equivalence.cases import compare_jobs, compare_stages
from ipu_emu.equivalence.checker import Comparison, compare, with_program

__all__ = ["Comparison", "compare", "compare_jobs", "compare_stages", "with_program"]
