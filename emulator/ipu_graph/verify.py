"""Comparing a result with what was expected, within a stated tolerance."""

from ipu_emu.core.comparison import Tolerance, Verdict, compare

__all__ = ["Tolerance", "Verdict", "compare"]

SUMS = Tolerance.relative(1e-5, range_frac=1e-5)
"""For sums of float32 terms."""
