"""Comparing a result with what was expected, within a stated tolerance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ipu_graph.shapes import Array


@dataclass(frozen=True)
class Tolerance:
    """NaN matches only NaN, an infinity only itself, and the two zeros are equal."""

    max_ulps: int = 0
    rtol: float = 0.0
    atol: float = 0.0
    range_frac: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value >= 0:
                raise ValueError(f"{name} must be 0 or more, not {value}")

    @classmethod
    def exact(cls) -> Tolerance:
        return cls()

    @classmethod
    def ulps(cls, n: int, atol: float = 0) -> Tolerance:
        """At most `n` representable values apart, or else at most `atol`."""
        return cls(max_ulps=n, atol=atol)

    @classmethod
    def relative(cls, rtol: float, atol: float = 0, range_frac: float = 0) -> Tolerance:
        """An error of `atol + rtol*abs(e) + range_frac*max(abs(e))` against the expected `e`."""
        return cls(rtol=rtol, atol=atol, range_frac=range_frac)

    def __str__(self) -> str:
        terms = [f"{name}={value:g}" for name, value in vars(self).items() if value]
        return ", ".join(terms) or "exact"


SUMS = Tolerance.relative(1e-5, range_frac=1e-5)
"""For sums of float32 terms."""


@dataclass(frozen=True)
class Verdict:
    ok: bool
    n_mismatch: int
    max_abs_err: float
    first_bad_index: int | None
    """Among the flattened elements."""
    detail: str

    def __bool__(self) -> bool:
        return self.ok


def compare(actual: Any, expected: Any, tolerance: Tolerance, *, slack: Any = 0) -> Verdict:
    """`slack` is a further absolute error to allow: one for all elements, or one for each."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        raise ValueError(f"cannot compare shape {actual.shape} with shape {expected.shape}")
    with np.errstate(all="ignore"):
        got, wanted = actual.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
        finite = np.isfinite(got) & np.isfinite(wanted)
        distance = _distance(actual.ravel(), expected.ravel())
        same = np.where(finite, distance == 0, (got == wanted) | (np.isnan(got) & np.isnan(wanted)))
        error = np.where(same, 0, np.where(finite, distance, np.inf))
        size = np.where(np.isfinite(wanted), np.abs(wanted), 0)
        allowed = tolerance.atol + tolerance.rtol * size + np.ravel(slack)
        close = error <= allowed + tolerance.range_frac * size.max(initial=0)
        if tolerance.max_ulps:
            close |= _ulps_apart(actual.ravel(), expected.ravel()) <= tolerance.max_ulps
    bad = np.flatnonzero(~(same | (finite & close)))
    worst = float(error.max(initial=0))
    if not bad.size:
        return Verdict(True, 0, worst, None, f"all {got.size} elements agree ({tolerance})")
    first = int(bad[0])
    place = [int(index) for index in np.unravel_index(first, actual.shape)]
    detail = (
        f"{bad.size} of {got.size} elements differ ({tolerance}); the first, at {place}, "
        f"is {actual.flat[first]!s} where {expected.flat[first]!s} was expected"
    )
    return Verdict(False, bad.size, worst, first, detail)


def _distance(actual: Array, expected: Array) -> Array:
    """Compute absolute differences, with Python's numbers where binary64 would round an integer."""
    is_wide = any(a.dtype.kind in "iu" and a.itemsize == 8 for a in (actual, expected))
    got, wanted = actual.astype(np.float64), expected.astype(np.float64)
    distance: Array = np.abs(got - wanted)
    if is_wide:
        for index in np.flatnonzero(np.isfinite(distance) & (np.abs(got) >= 2.0**53)):
            distance[index] = abs(int(actual[index]) - int(expected[index]))
    return distance


def _ulps_apart(actual: Array, expected: Array) -> Array:
    """In steps of `actual`'s dtype."""
    if actual.dtype.kind != "f":
        return _distance(actual, expected)
    a, b = _ordinals(actual), _ordinals(expected.astype(actual.dtype))
    return np.asarray((np.maximum(a, b) - np.minimum(a, b)).view(np.uint64))


def _ordinals(floats: Array) -> Array:
    """Integers that step by one from each float to the next."""
    magnitude = np.abs(floats).view(f"i{floats.itemsize}").astype(np.int64)
    return np.where(floats < 0, -magnitude, magnitude)
