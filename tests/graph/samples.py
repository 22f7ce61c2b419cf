"""Data and graphs that several tests use."""

import numpy as np
import pytest

from ipu_graph import Graph, Scratchpad, state
from ipu_graph.operators import Copy, ReLU
from ipu_graph.verify import Tolerance, compare

F32, I32, I8 = np.float32, np.int32, np.int8
N = Scratchpad[np.int32]


def seeds(quick, total):
    """`make test` runs the first few."""
    return [pytest.param(s, marks=[pytest.mark.slow] * (s >= quick)) for s in range(total)]


def sample(rng, shape, dtype=F32):
    """Integers span their whole range, and start with both ends of it."""
    if np.dtype(dtype).kind == "f":
        return np.asarray(3 * rng.standard_normal(shape), dtype)
    limits = np.iinfo(dtype)
    array = np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    array.flat[:2] = limits.min, limits.max
    return array


def ramp(*shape, dtype=F32):
    return (np.arange(np.prod(shape, dtype=int)) % 201 - 100).astype(dtype).reshape(shape)


def narrowed(wide, dtype):
    """The rule for results: floats round once, int32 wraps and int8 saturates."""
    return np.asarray(np.clip(wide, -128, 127) if dtype == I8 else wide).astype(dtype)


def widened(array):
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def assert_close(actual, expected, tolerance=None, slack=0):
    assert actual.dtype == expected.dtype
    verdict = compare(actual, expected, tolerance or Tolerance.exact(), slack=slack)
    assert verdict, verdict.detail


def launches(profile):
    return [entry for entry in profile.entries if entry.kind == "launch"]


class BoundedRelu(Graph):
    def body(self, x, *, n: N):
        return ReLU.step(x[:n])


class Write(Graph):
    def __init__(self, tiles=(0,), dtype=F32):
        self.cache = state((100, 130), dtype, "cache", tiles)

    def body(self, x, *, start: N, rows: N):
        Copy.step(x[:rows], self.cache[start : start + rows])
        return Copy.step(self.cache)
