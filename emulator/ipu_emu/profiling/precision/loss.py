"""`Loss`: the accuracy of the rows that one store instruction wrote."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ipu_emu.core.quantization import (
    Noise,
    formats_for,
    least_noisy,
    noise_by_format,
    saturated,
)
from ipu_emu.engines.numpy.ops import Array
from ipu_lang.project import RowFormat
from ipu_lang.records import record

_NEGLIGIBLE = 2.0**-126
"""A row of zeros reads back as half of this."""
_WORTHWHILE_GAIN = 0.5


class WorstLane(NamedTuple):
    row: int
    lane: int
    stored: float
    unrounded: float
    fp32: float

    @property
    def error(self) -> float:
        return abs(self.stored - self.fp32) if math.isfinite(self.unrounded + self.fp32) else -1


@record
class Loss:
    """The sum of two, in one format, is that of all their rows."""

    format: RowFormat
    rows: int
    total: Noise
    """Of the stored values against fp32."""
    inherited: Noise
    """Of the values before this store's rounding, against fp32."""
    rounding: Mapping[RowFormat, Noise]
    """Of this store's rounding alone, in its own format and in each other that could serve."""
    saturations: int
    underflows: int
    """The lanes that were not zero, and are too small for their row's scale."""
    worst: WorstLane

    @classmethod
    def of(cls, form: RowFormat, rows: Array, stored: Array, unrounded: Array, fp32: Array) -> Loss:
        """Measure arrays of `[n, 128]` lanes. `rows` has the number of each row in XMEM."""
        arrays = stored, unrounded, fp32
        stored, unrounded, fp32 = (np.where(np.abs(a) < _NEGLIGIBLE, 0, a) for a in arrays)
        # An infinity saturates, and is counted as that and not as unbounded noise.
        counted = np.where(np.isfinite(unrounded), fp32, np.nan).astype(np.float64)
        errors = np.nan_to_num(np.abs(stored - counted), nan=-1, posinf=-1)
        row, lane = np.unravel_index(errors.argmax(), errors.shape)
        values = (float(array[row, lane]) for array in (stored, unrounded, fp32))
        clamped = saturated(unrounded, form)
        formats = dict.fromkeys([form, *formats_for(unrounded, form.width)])
        return cls(
            format=form,
            rows=len(rows),
            total=Noise.of(stored, counted),
            inherited=Noise.of(unrounded, counted),
            rounding=noise_by_format(unrounded, formats),
            saturations=int(clamped.sum()),
            underflows=int(((stored == 0) & (unrounded != 0) & ~clamped).sum()),
            worst=WorstLane(int(rows[row]), int(lane), *values),
        )

    def __add__(self, other: Loss) -> Loss:
        common = (form for form in self.rounding if form in other.rounding)
        return Loss(
            format=self.format,
            rows=self.rows + other.rows,
            total=self.total + other.total,
            inherited=self.inherited + other.inherited,
            rounding={form: self.rounding[form] + other.rounding[form] for form in common},
            saturations=self.saturations + other.saturations,
            underflows=self.underflows + other.underflows,
            worst=max(self.worst, other.worst, key=lambda lane: lane.error),
        )

    @property
    def own(self) -> Noise:
        return self.rounding[self.format]

    @property
    def lost_here(self) -> float:
        """The share of the noise that comes from this store's rounding."""
        return self.own.error / (self.own.error + self.inherited.error or 1)

    @property
    def best(self) -> tuple[RowFormat, float]:
        """The format that would round these rows best, unless it gains under half a dB."""
        form, snr = least_noisy(self.rounding)
        return (form, snr) if snr > self.own.snr + _WORTHWHILE_GAIN else (self.format, self.own.snr)
