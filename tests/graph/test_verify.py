import numpy as np
import pytest

from ipu_graph.verify import Tolerance, compare

INF, NAN, ULP, TINY = np.inf, np.nan, 2.0**-23, 2.0**-149


@pytest.mark.parametrize(
    ("actual", "expected", "tolerance", "ok"),
    [
        ([0.0, NAN, INF], [-0.0, NAN, INF], Tolerance.exact(), True),
        ([1 + ULP], [1], Tolerance.exact(), False),
        ([1 + 2 * ULP, -TINY], [1, TINY], Tolerance.ulps(2), True),
        ([1 + 3 * ULP], [1], Tolerance.ulps(2), False),
        ([1e-13], [0], Tolerance.ulps(1, atol=1e-12), True),
        ([INF], [np.finfo(np.float32).max], Tolerance.ulps(5), False),
        ([NAN], [1], Tolerance.relative(1e9), False),
        ([1], [INF], Tolerance.relative(1e9), False),
        ([109], [100], Tolerance.relative(0.1), True),
        ([100], [90], Tolerance.relative(0.1), False),
        ([1, 100, INF], [0, 100, INF], Tolerance.relative(0, range_frac=0.01), True),
        ([2, 100, INF], [0, 100, INF], Tolerance.relative(0, range_frac=0.01), False),
        ([], [], Tolerance.exact(), True),
    ],
)
def test_what_a_tolerance_allows(actual, expected, tolerance, ok):
    assert bool(compare(np.float32(actual), np.float32(expected), tolerance)) is ok


def test_a_verdict_says_what_differs():
    verdict = compare([[1, 2], [7, 2**31 - 1]], [[1, 2], [3, 2**31 - 2]], Tolerance.exact())
    assert (verdict.n_mismatch, verdict.max_abs_err, verdict.first_bad_index) == (2, 4, 2)
    assert "at [1, 0], is 7 where 3 was expected" in verdict.detail


def test_mistakes_are_refused():
    with pytest.raises(ValueError, match="cannot compare shape"):
        compare([1, 2], [[1, 2]], Tolerance.exact())
    with pytest.raises(ValueError, match="rtol"):
        Tolerance.relative(NAN)
