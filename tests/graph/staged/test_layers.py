"""Whole layers of models, how busy their kernels keep the core, and the profile by layer."""

import numpy as np
import pytest

from ipu_graph import IpuDevice, jit, profile, scope, weight
from ipu_graph import operators as ops
from tests.graph.staged.test_operators_2026_10 import normal

RNG = np.random.default_rng(1)


def parameter(*shape, scale, mean=0):
    return weight((mean + scale * RNG.standard_normal(shape)).astype(np.float32))


def encoder_layer(width, heads, hidden):
    def linear(inputs, outputs, **fields):
        w, b = parameter(inputs, outputs, scale=inputs**-0.5), parameter(outputs, scale=0.1)
        return lambda x, residual=None: ops.MatMul.step(x, w, b, residual, **fields)

    def norm():
        gain, bias = parameter(width, scale=0.1, mean=1), parameter(width, scale=0.1)
        return lambda x: ops.LayerNorm.step(x, gain, bias, epsilon=1e-12)

    qkv, out, first, second = linear(width, 3 * width), linear(width, width), norm(), norm()
    up, down = linear(width, hidden, activation="gelu"), linear(hidden, width)

    def layer(x):
        with scope("attention"):
            q, k, v = qkv(x).reshape(len(x), 3, heads, -1).transpose(1, 2, 0, 3)
            weights = ops.Softmax.step(q @ k.swapaxes(1, 2), scale=q.shape[-1] ** -0.5)
            x = first(out((weights @ v).swapaxes(0, 1).reshape(x.shape), x))
        with scope("feed-forward"):
            return second(down(up(x), x))

    return jit(layer)


def residual_block(channels):
    def conv(inputs, size, **fields):
        w = parameter(2 * channels, inputs, size, size, scale=(inputs * size * size) ** -0.5)
        bias = parameter(2 * channels, scale=0.1)
        return lambda x, y=None: ops.Conv2d.step(x, w, bias, y, padding=size // 2, **fields)

    first, second = (
        conv(channels, 3, stride=2, activation="relu"),
        conv(2 * channels, 3, activation="relu"),
    )
    shortcut = conv(channels, 1, stride=2)
    return jit(lambda x: second(first(x), shortcut(x)))


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: encoder_layer(64, 2, 128), (12, 64)),
        (lambda: residual_block(64), (1, 64, 6, 6)),
        pytest.param(lambda: encoder_layer(384, 12, 1536), (128, 384), marks=pytest.mark.slow),
        pytest.param(lambda: residual_block(64), (1, 64, 56, 56), marks=pytest.mark.slow),
    ],
    ids=["small encoder", "small block", "encoder", "block"],
)
def test_a_layer_runs_on_one_tile_in_both_formats(make, shape):
    graph, x = make(), normal(*shape)
    with IpuDevice(1, isa="2026.10", format="fp32"):
        exact = graph.reference(x)
        assert np.abs(graph(x) - exact).max() < 1e-4
    with IpuDevice(1, isa="2026.10"):
        rounded = graph(x)
    assert np.vdot(rounded, exact) / np.linalg.norm(rounded) / np.linalg.norm(exact) > 0.998


def recorded(operator, *arrays):
    with IpuDevice(isa="2026.10", format="fp32"), profile() as result:
        operator(*arrays)
    return result


@pytest.mark.parametrize(
    ("operator", "shapes"),
    [
        (ops.GEMM(), [(8, 128), (128, 128)]),
        (ops.MatMul(), [(4, 384), (384, 256), (256,), (4, 256)]),
        (ops.Conv2d(padding=1), [(1, 128, 3, 3), (128, 128, 3, 3), (128,)]),
        (ops.Conv2d(), [(1, 128, 4, 4), (128, 128, 1, 1), (128,)]),
    ],
    ids=["gemm", "fused", "conv", "pointwise"],
)
def test_products_are_within_a_tenth_of_their_floor(operator, shapes):
    (layer,) = recorded(operator, *(normal(*shape) for shape in shapes)).layers
    assert layer.floor <= layer.cycles <= 1.1 * layer.floor


@pytest.mark.parametrize(
    ("operator", "arity", "per_row"),
    [
        (ops.ReLU(), 1, 1),
        (ops.GELU(), 1, 1),
        (ops.ElementwiseAdd(), 2, 2),
        (ops.ElementwiseMul(), 2, 2),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_elementwise_operators_are_at_their_slot_bound(operator, arity, per_row):
    few, many = (recorded(operator, *[normal(n, 128)] * arity).layers[0].cycles for n in (4, 24))
    assert many - few == 20 * per_row and few <= 4 * per_row + 4


@pytest.mark.parametrize("width", [128, 384])
@pytest.mark.parametrize(
    ("operator", "vectors"), [(ops.Softmax(), 0), (ops.LayerNorm(), 2)], ids=["softmax", "norm"]
)
def test_normalisations_use_their_busiest_slot(operator, vectors, width):
    entries = recorded(operator, normal(64, width), *normal(vectors, width)).entries
    busiest = max(sum(e.mult_cycles for e in entries), sum(e.xmem_reads for e in entries))
    assert busiest > 0.8 * sum(e.cycles for e in entries)


def test_layers_have_their_floor_their_useful_lanes_and_their_error():
    narrow, wide = parameter(128, 64, scale=0.1), parameter(64, 128, scale=0.1)

    @jit
    def graph(x):
        with scope("block"):
            with scope("narrow"):
                x = x @ narrow
            with scope("wide"):
                x = ops.MatMul.step(x, wide, activation="tanh", format="e4")
        return x + 1

    with IpuDevice(isa="2026.10"):
        graph.measure_error(normal(10, 128))
    result = graph.last_profile
    first, second, last = result.layers
    assert [layer.name for layer in result.layers] == ["block/narrow", "block/wide", "WithNumber"]
    assert (first.floor, second.floor, last.floor) == (640, 640, 0)
    assert (round(first.useful_lanes, 1), round(second.useful_lanes, 1)) == (0.5, 1.0)
    assert (first.format, second.format, second.generic) == ("dynamic", "e4", ("tanh",))
    assert first.bytes_moved == (128 + 1 + 10 + 10) * 130
    assert first.snr > second.own_snr > second.snr > 20
    assert sum(layer.critical_cycles for layer in result.layers) == result.total_cycles
    assert "block/wide" in result.by_layer() and "dB" in result.by_layer()
