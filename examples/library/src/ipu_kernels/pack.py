"""Layouts and masks for any family."""

import numpy as np
from ipu_harness.packing import RowMajor

from ipu_isa.formats import FORMATS


class Transposed(RowMajor):
    """One row for each column of a matrix."""

    def rows(self, shape, plan):
        return super().rows(shape[::-1], plan)

    def to_rows(self, a, plan):
        return super().to_rows(a.T, plan)

    def from_rows(self, r, plan, shape):
        return super().from_rows(r, plan, shape[::-1]).T


by_columns = Transposed()


def mask_row(lanes, plan):
    """A row whose first mask passes the lanes that are true."""
    bits = np.packbits(lanes, bitorder="little").tobytes()
    return bits.ljust(FORMATS[plan.format].row_bytes, b"\0")
