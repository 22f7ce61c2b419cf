"""`keep_remainder=True`: what reads a remainder, and that it breaks nothing."""

import numpy as np
import pytest

from ipu_emu.core.quantization import snr
from ipu_graph import IpuDevice, Scratchpad, jit
from ipu_graph import operators as ops


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def kept(x, y, **fields):
    return ops.ElementwiseAdd.step(x, y, keep_remainder=True, **fields)


def run(body, x, check=True, **device):
    graph = jit(body)
    graph.compile(dev=IpuDevice(num_tiles=2, isa="2026.10", **device), check=check, x=x)
    return graph(x)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


OUTLIER = 512 * np.eye(1, 20, dtype=np.float32)[0]


@pytest.mark.parametrize("backend", ["ipu", "cpu"])
def test_the_check_and_the_cpu_backend_read_a_remainder_where_the_kernels_do(backend):
    x = normal(6, 20)
    result = run(lambda x: kept(x, OUTLIER) + -OUTLIER, x, backend=backend)
    assert snr(result, x) > 30
    rounded = run(lambda x: kept(x, OUTLIER) - OUTLIER, x, backend=backend)
    assert snr(rounded, x) < 10


@pytest.mark.parametrize("depth", [130, pytest.param(12_300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("is_bias_kept", [False, True])
def test_a_product_with_every_operand_keeps_the_remainder(depth, is_bias_kept):
    x, w, bias = normal(2, depth), normal(depth, 20) / depth**0.5, normal(20)

    def body(x):
        addends = [bias, kept(x[:, :20], OUTLIER, format="e2")]
        addends = addends[::-1] if is_bias_kept else addends
        return ops.MatMul.step(x, w, *addends, keep_remainder=True) + -OUTLIER

    assert snr(run(body, x), x @ w + bias + x[:, :20]) > 28


def test_remainders_follow_a_bound():
    x, w, bias = normal(6, 20), normal(20, 20) / 5, normal(20)

    @jit
    def body(x, *, n: Scratchpad[np.int32]):
        y = ops.MatMul.step(x[:n], w, bias, kept(x[:n], OUTLIER), keep_remainder=True)
        return y + -OUTLIER

    for backend in ("ipu", "cpu"):
        body.compile(dev=IpuDevice(num_tiles=2, isa="2026.10", backend=backend), check=True, x=x)
        assert snr(body(x, n=4)[:4], (x @ w + bias + x)[:4]) > 28


def test_a_masked_sum_keeps_the_remainder_of_every_lane():
    x, y, mask = normal(6, 20), normal(20), np.arange(20, dtype=np.int32) % 2
    result = run(lambda x: ops.Where.step(mask, x, y, keep_remainder=True) + x, x)
    assert snr(result, np.where(mask, x, y) + x) > 35


def test_an_infinity_stays_one_in_fp32():
    x = np.array([np.inf, -np.inf, 1.5], np.float32)
    np.testing.assert_array_equal(run(lambda x: kept(x, x) + x, x, format="fp32"), 3 * x)


def test_a_scalar_keeps_a_remainder():
    assert run(lambda x: kept(x, x) + x, np.array(0.5, np.float32)) == 1.5


def test_a_layer_norm_takes_a_gain_that_is_stored_transposed():
    x, gain = normal(6, 20), normal(20, 6)
    result = run(lambda x: ops.LayerNorm.step(x, ops.Copy.step(gain).T), x)
    assert snr(result, layer_norm(x) * gain.T) > 27


def test_a_negative_gain_scales_an_unsigned_tensor():
    x, gain = abs(normal(6, 20)), normal(20)
    result = run(lambda x: ops.LayerNorm.step(ops.Copy.step(x, format="s0e2w8"), gain), x)
    assert snr(result, layer_norm(x) * gain) > 27
