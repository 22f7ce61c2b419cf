"""Quantization noise of arrays: signal-to-noise ratios, and the NX8 format that loses least."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipu_lang.isa.formats.cr_words import QF_LAYOUT
from ipu_lang.project import RowFormat
from ipu_lang.records import record

Floats = NDArray[np.float64]

_SMALLEST_NORMAL = 2.0**-126


@record
class Noise:
    """The energy of a signal and of its error. The sum of two is that of both arrays together."""

    signal: float = 0.0
    error: float = 0.0

    @classmethod
    def of(cls, values: ArrayLike, reference: ArrayLike) -> Noise:
        """Leave out the elements whose reference is NaN or infinite."""
        exact = np.asarray(reference, np.float64)
        counted = np.isfinite(exact)
        errors = np.asarray(values, np.float64)[counted] - exact[counted]
        error = float(np.square(errors).sum())
        return cls(float(np.square(exact[counted]).sum()), math.inf if math.isnan(error) else error)

    def __add__(self, other: Noise) -> Noise:
        return Noise(self.signal + other.signal, self.error + other.error)

    @property
    def snr(self) -> float:
        """The signal-to-noise ratio in dB, which is infinite if there is no error."""
        if not self.error:
            return math.inf
        ratio = self.signal / self.error
        return 10 * math.log10(ratio) if ratio else -math.inf


def snr(values: ArrayLike, reference: ArrayLike) -> float:
    """Compute the signal-to-noise ratio in dB of `values`, as an approximation of `reference`."""
    return Noise.of(values, reference).snr


def best_format(rows: ArrayLike, width: int = 8) -> tuple[RowFormat, float]:
    """Find the format of that width in which rows keep the highest ratio, and give that too."""
    return least_noisy(noise_by_format(rows, formats_for(rows, width)))


def least_noisy(noises: Mapping[RowFormat, Noise]) -> tuple[RowFormat, float]:
    """Pick the format with the least error; of equals, the first."""
    best = min(noises, key=lambda form: noises[form].error)
    return best, noises[best].snr


def noise_by_format(rows: ArrayLike, formats: Iterable[RowFormat]) -> dict[RowFormat, Noise]:
    return {form: Noise.of(quantize(rows, form), rows) for form in formats}


def formats_for(rows: ArrayLike, width: int = 8) -> list[RowFormat]:
    """List the NX8 formats of a width, without the unsigned ones if a value is negative."""
    signs = (1,) if np.any(np.less(rows, 0)) else (1, 0)
    static = [_static(s, e, width) for s in signs for e in range(1, min(width - s, 7) + 1)]
    return [*static, RowFormat.named("dynamic")] if width == 8 else static


def format_of(qf: int) -> RowFormat:
    """Name the format that a legal QF selects."""
    width, exponent, sign, dynamic = (packed.field.get(qf) for packed in QF_LAYOUT)
    return RowFormat.named("dynamic") if dynamic else _static(sign, exponent, width)


def quantize(rows: ArrayLike, form: RowFormat) -> Floats:
    """Round rows, along the last axis, to the values that they have after a store and a load.

    It agrees with `ipu_emu.nx8` above binary32's subnormals, and is made for whole tensors.
    """
    return _rounded(rows, form)[0]


def saturated(rows: ArrayLike, form: RowFormat) -> NDArray[np.bool_]:
    """Mark the lanes that are clamped: to the row's largest value, or to 0 for want of a sign."""
    return _rounded(rows, form)[1]


def _rounded(rows: ArrayLike, form: RowFormat) -> tuple[Floats, NDArray[np.bool_]]:
    values = np.asarray(rows, np.float32).astype(np.float64)
    size = np.abs(values)
    finite = np.where(np.isfinite(size), size, 0)
    power = np.frexp(np.maximum(finite, _SMALLEST_NORMAL))[1] - 1
    scale = power.max(axis=-1, keepdims=True)
    exponent_bits: Any = form.exponent or 1 + _split(np.ldexp(finite, -scale), scale - power)
    fraction_bits = form.width - form.sign - exponent_bits
    step = np.ldexp(1.0, np.maximum(power, scale + 2 - 2**exponent_bits) - fraction_bits)
    nearest = np.floor(size / step + 0.5) * step
    largest = np.where((values < 0) & (not form.sign), 0, np.ldexp(2 - 0.5**fraction_bits, scale))
    clamped = (nearest > largest) | ((largest == 0) & (size > 0))
    return np.copysign(np.minimum(nearest, largest), values), clamped


def _split(scaled: Floats, below: NDArray[Any]) -> NDArray[np.bool_]:
    """Tell for each row whether the dynamic format gives it a second exponent bit."""

    def loss(lanes: NDArray[np.bool_], bits: int, weight: int) -> Any:
        change = np.fmod(scaled, 2.0**-bits) ** 2 - np.fmod(scaled, 2.0 ** -(bits + 1)) ** 2
        return np.sum(np.floor(change * 2.0**weight + 0.5), axis=-1, keepdims=True, where=lanes)

    return np.asarray(loss((below >= 3) & (below <= 8), 7, 14) >= 4 * loss(below == 0, 5, 12))


def _static(sign: int, exponent: int, width: int) -> RowFormat:
    is_usual = sign == 1 and width == 8
    return RowFormat.named(f"e{exponent}" if is_usual else f"s{sign}e{exponent}w{width}")
