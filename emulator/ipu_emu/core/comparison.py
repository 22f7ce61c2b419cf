"""Comparison of arrays within a tolerance, for cases and for graphs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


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


class Mismatches(NamedTuple):
    indices: Array
    """Among the flattened elements, in ascending order."""
    largest_error: float
    """Among all elements. It is NaN if a NaN meets anything but a NaN."""


def compare(actual: Any, expected: Any, tolerance: Tolerance, *, slack: Any = 0) -> Verdict:
    """Compare two arrays. `slack` is a further absolute error to allow, for all or for each."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        raise ValueError(f"cannot compare shape {actual.shape} with shape {expected.shape}")
    bad, largest = mismatches(actual, expected, tolerance, slack=slack)
    worst = math.inf if math.isnan(largest) else largest
    if not bad.size:
        return Verdict(True, 0, worst, None, f"all {actual.size} elements agree ({tolerance})")
    first = int(bad[0])
    place = [int(index) for index in np.unravel_index(first, actual.shape)]
    detail = (
        f"{bad.size} of {actual.size} elements differ ({tolerance}); the first, at {place}, "
        f"is {actual.flat[first]!s} where {expected.flat[first]!s} was expected"
    )
    return Verdict(False, bad.size, worst, first, detail)


def mismatches(
    actual: Array, expected: Array, tolerance: Tolerance, *, slack: Any = 0, equal: Any = False
) -> Mismatches:
    """Find the elements that differ by more than `tolerance` and `slack` allow.

    `equal` marks elements that match whatever their values, such as two codes for NaN.
    """
    actual, expected = actual.ravel(), expected.ravel()
    with np.errstate(all="ignore"):
        is_finite, same = _classify(actual, expected)
        errors = _distance(actual, expected)
        same |= (errors == 0) | np.ravel(equal)
        errors[same] = 0
        close = errors <= _allowed_errors(expected, tolerance, slack)
        if tolerance.max_ulps:
            close |= _ulps_apart(actual, expected) <= tolerance.max_ulps
    return Mismatches(np.flatnonzero(~(same | (is_finite & close))), float(errors.max(initial=0)))


def _classify(actual: Array, expected: Array) -> tuple[Array, Array]:
    """Mark the pairs that are finite, and those that are both NaN or the same infinity."""
    got, wanted = actual.astype(np.float64), expected.astype(np.float64)
    is_finite = np.isfinite(got) & np.isfinite(wanted)
    return is_finite, ~is_finite & ((got == wanted) | (np.isnan(got) & np.isnan(wanted)))


def _allowed_errors(expected: Array, tolerance: Tolerance, slack: Any) -> Array:
    """Compute the absolute error that each element may have, in place to save memory."""
    allowed = expected.astype(np.float64)
    np.abs(allowed, out=allowed)
    allowed[~np.isfinite(allowed)] = 0
    of_range = tolerance.range_frac * allowed.max(initial=0)
    allowed *= tolerance.rtol
    allowed += tolerance.atol
    allowed += np.ravel(slack)
    allowed += of_range
    return allowed


def _distance(actual: Array, expected: Array) -> Array:
    """Compute absolute differences, with Python's numbers where binary64 would round an integer."""
    distance = actual.astype(np.float64)
    distance -= expected.astype(np.float64, copy=False)
    np.abs(distance, out=distance)
    if any(a.dtype.kind in "iu" and a.itemsize == 8 for a in (actual, expected)):
        is_rounded = np.abs(actual.astype(np.float64)) >= 2.0**53
        for index in np.flatnonzero(np.isfinite(distance) & is_rounded):
            distance[index] = abs(int(actual[index]) - int(expected[index]))
    return distance


def _ulps_apart(actual: Array, expected: Array) -> Array:
    """Compute distances in steps of `actual`'s dtype."""
    if actual.dtype.kind != "f":
        return _distance(actual, expected)
    a, b = _ordinals(actual), _ordinals(expected.astype(actual.dtype))
    return np.asarray((np.maximum(a, b) - np.minimum(a, b)).view(np.uint64))


def _ordinals(floats: Array) -> Array:
    """Map floats to integers that differ by one for neighbouring floats."""
    magnitude = np.abs(floats).view(f"i{floats.itemsize}").astype(np.int64)
    return np.where(floats < 0, -magnitude, magnitude)
