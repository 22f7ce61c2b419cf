"""The array arithmetic of quantization noise, against the machine's own NX8."""

import math

import numpy as np
import pytest

from ipu_emu import nx8
from ipu_emu.core.quantization import Noise, best_format, format_of, formats_for, quantize, snr

FORMATS = [*formats_for(0), *formats_for(0, 5)]


@pytest.mark.parametrize("form", FORMATS, ids=lambda form: form.name)
def test_rounding_is_that_of_the_machine(form):
    rng = np.random.default_rng(form.qf)
    spread = rng.uniform(0, 1, (24, 1)) ** 3 * 20
    rows = rng.standard_normal((24, 128)) * 2 ** (spread * rng.standard_normal((24, 128)) / 3)
    rows[0, :4] = np.inf, -np.inf, 0, -0.0
    rows[1] = np.arange(128) / 64  # ties
    rows[2, :20] = 100 * rng.uniform(1, 1.1, 20)
    expected = nx8.decode(*nx8.encode(rows, form.name), form.name)
    np.testing.assert_allclose(quantize(rows, form), expected, rtol=0, atol=2.0**-120)
    assert format_of(form.qf) == form


def test_ratios():
    assert snr([11, -9], [10, -10]) == pytest.approx(20)
    assert (snr([1], [1]), snr([1], [0]), snr([np.nan], [1])) == (math.inf, -math.inf, -math.inf)
    assert snr([11, 5], [10, np.inf]) == pytest.approx(20)
    assert Noise.of([11], [10]) + Noise.of([3], [1]) == Noise.of([11, 3], [10, 1])


def test_the_best_format_follows_the_data():
    uniform = np.random.default_rng(0).uniform(-1, 1, (8, 128))
    assert best_format(uniform)[0].name == "e1"
    assert best_format(abs(uniform))[0].name == "s0e1w8"
    assert best_format(uniform, width=6)[0].name == "s1e1w6"
    form, ratio = best_format(2.0 ** -np.arange(-1, 127).reshape(1, 128) * (-1) ** np.arange(128))
    assert (form.name, ratio > 700) == ("e7", True)
