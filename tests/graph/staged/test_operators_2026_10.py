"""Each operator on a 2026.10 device, against NumPy: in fp32, in NX8 and on the `cpu` backend."""

import math
from functools import partial

import numpy as np
import pytest

from ipu_emu.core.quantization import snr
from ipu_graph import IpuDevice, jit, weight
from ipu_graph import operators as ops

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def stored(x):
    """The same values as a result, whose layout the host cannot choose."""
    return ops.Copy.step(x)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def windows(x, kernel, stride, padding, dilation=1, fill=0.0):
    padded = np.pad(x, [(0, 0), (0, 0), (padding,) * 2, (padding,) * 2], constant_values=fill)
    span = (kernel - 1) * dilation + 1
    every = np.lib.stride_tricks.sliding_window_view(padded, (span, span), (2, 3))
    return every[:, :, ::stride, ::stride, ::dilation, ::dilation]


def conv(x, w, stride=1, padding=0, dilation=1, groups=1):
    taps = np.split(windows(x, w.shape[2], stride, padding, dilation), groups, axis=1)
    parts = map(partial(np.einsum, "nchwij,ocij->nohw"), taps, np.split(w, groups))
    return np.concatenate(list(parts), axis=1)


def convolution(x, w, on_tile=True, **fields):
    w, bias = normal(*w), normal(w[0])
    return (
        lambda x: ops.Conv2d.step(stored(x) if on_tile else x, w, bias, **fields),
        lambda x: conv(x, w, **fields) + bias[:, None, None],
        x,
    )


def view(function, shape):
    return lambda x: stored(function(stored(x))), function, shape


def rotary(x, cos, sin):
    first, second = np.split(x, 2, -1)
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], -1)


W, GAIN, BIAS, TABLE = normal(300, 200), 1 + normal(200) / 4, normal(200), normal(50, 130)
MASK = (RNG.random((5, 200)) < 0.7).astype(np.int32)
IDS = RNG.integers(-50, 50, (2, 7)).astype(np.int32)
TAPS = normal(40, 40, 3, 3)
PADS = ((1, 0), (3, 130))

# Name: the body, the same in NumPy, and the shapes of the inputs.
CASES = {
    "add": (lambda x, y: x + y, np.add, (5, 200), (5, 200)),
    "scalars": (lambda x, y: x * y, np.multiply, (), ()),
    "broadcast rows": (lambda x, y: stored(x) * y, np.multiply, (3, 1, 130), (4, 130)),
    "broadcast lanes": (lambda x, y: stored(y) - stored(x), lambda x, y: y - x, (5, 200), (5, 1)),
    "outer product": (lambda x, y: stored(x) * stored(y), np.multiply, (5, 1), (200,)),
    "numbers": (lambda x: (1.5 - x) * -0.3 / 7, lambda x: (1.5 - x) * -0.3 / 7, (3, 129)),
    "divide": (lambda x, y: x / (y * y + 2), lambda x, y: x / (y * y + 2), (4, 130), (4, 130)),
    "number over": (lambda x: 3 / (x * x + 2), lambda x: 3 / (x * x + 2), (130,)),
    "axpy": (lambda x, y: ops.AXPY.step(x, y), lambda x, y: 3 * x + y, (300,), (300,)),
    "relu": (ops.ReLU.step, lambda x: np.maximum(x, 0), (2, 3, 5)),
    "tanh": (ops.Tanh.step, np.tanh, (2, 200)),
    "gelu": (ops.GELU.step, np.vectorize(lambda x: x * (1 + math.erf(x / 2**0.5)) / 2), (2, 200)),
    "silu": (ops.SiLU.step, lambda x: x / (1 + np.exp(-x)), (2, 200)),
    "exp": (ops.Exp.step, np.exp, (2, 200)),
    "sqrt": (lambda x: ops.Sqrt.step(ops.Abs.step(x) + 1), lambda x: np.sqrt(abs(x) + 1), (2, 200)),
    "clip": (partial(ops.Clip.step, low=-0.5, high=1), lambda x: x.clip(-0.5, 1), (2, 200)),
    "minimum": (ops.Minimum.step, np.minimum, (2, 200), (200,)),
    "leaky": (partial(ops.LeakyReLU.step, slope=0.2), lambda x: np.maximum(x, x / 5), (2, 200)),
    "hard swish": (
        partial(ops.HardSigmoid.step, times_x=True),
        lambda x: x * (x / 6 + 0.5).clip(0, 1),
        (2, 200),
    ),
    "where": (
        lambda x, y: ops.Where.step(MASK, x, y),
        lambda x, y: np.where(MASK, x, y),
        (5, 200),
        (),
    ),
    "rotary": (ops.Rotary.step, rotary, (3, 5, 64), (5, 32), (5, 32)),
    "gemm": (lambda x: x @ W, lambda x: x @ W, (5, 300)),
    "gemm of results": (lambda a, b: stored(a) @ stored(b), np.matmul, (5, 40), (40, 130)),
    "gemm by dots": (
        lambda a, b: stored(a) @ stored(b).T,
        lambda a, b: a @ b.T,
        (3, 300),
        (140, 300),
    ),
    "narrow gemm by dots": (lambda a, b: stored(a) @ stored(b), np.matmul, (60, 140), (140, 8)),
    "gemm by a transpose": (
        lambda a, b: stored(a) @ stored(b).T,
        lambda a, b: a @ b.T,
        (40, 8),
        (130, 8),
    ),
    "gemv": (lambda x: weight(W) @ x, lambda x: W @ x, (200,)),
    "gemv of a result": (lambda w, x: stored(w) @ x, np.matmul, (130, 40), (40,)),
    "dot": (lambda x, y: stored(x) @ stored(y), np.dot, (200,), (200,)),
    "batched": (lambda a, b: stored(a) @ stored(b), np.matmul, (2, 1, 4, 20), (3, 20, 6)),
    "fused": (
        lambda x, y: ops.MatMul.step(x, W, BIAS, y, activation="relu"),
        lambda x, y: np.maximum(x @ W + BIAS + y, 0),
        (2, 3, 300),
        (2, 3, 200),
    ),
    "sum of lanes": (ops.ReduceSum.step, lambda x: x.sum(-1), (40, 300)),
    "sum of many lanes": (ops.ReduceSum.step, lambda x: x.sum(-1), (9, 1200)),
    "sum of rows": (partial(ops.ReduceSum.step, axes=(0, 1)), lambda x: x.sum((0, 1)), (3, 4, 130)),
    "mean": (partial(ops.ReduceMean.step, axes=(0, 2)), lambda x: x.mean((0, 2)), (3, 40, 13)),
    "maximum": (
        lambda x: ops.ReduceMax.step(x - 9, axes=(0, 2)),
        lambda x: x.max((0, 2)) - 9,
        (3, 4, 130),
    ),
    "softmax": (ops.Softmax.step, softmax, (5, 200)),
    "masked softmax": (
        lambda x: ops.Softmax.step(x, MASK, scale=0.5),
        lambda x: softmax(np.where(MASK, x / 2, -np.inf)),
        (2, 5, 200),
    ),
    "softmax of columns": (
        lambda x: ops.Softmax.step(stored(x).T),
        lambda x: softmax(x.T),
        (9, 20),
    ),
    "layer norm": (
        lambda x: ops.LayerNorm.step(x, GAIN, BIAS),
        lambda x: layer_norm(x) * GAIN + BIAS,
        (5, 200),
    ),
    "layer norm with a bias": (
        lambda x: ops.LayerNorm.step(x, bias=BIAS),
        lambda x: layer_norm(x) + BIAS,
        (200,),
    ),
    "rms norm": (
        lambda x: ops.RMSNorm.step(x, GAIN),
        lambda x: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * GAIN,
        (5, 200),
    ),
    "conv": convolution((2, 130, 5, 4), (140, 130, 3, 3), padding=1),
    "conv of packed pixels": convolution((1, 20, 7, 9), (40, 20, 3, 3), stride=2, padding=1),
    "conv of an input": convolution(
        (2, 3, 9, 9), (64, 3, 5, 5), on_tile=False, stride=2, padding=2
    ),
    "dilated conv": convolution((1, 8, 9, 9), (8, 8, 3, 3), dilation=2),
    "grouped conv": convolution((1, 8, 5, 5), (6, 4, 3, 3), groups=2),
    "depthwise conv": convolution((1, 130, 4, 4), (130, 1, 3, 3), padding=1, groups=130),
    "depth multiplier": convolution((1, 4, 4, 4), (8, 1, 2, 2), groups=4),
    "residual conv": (
        lambda x: ops.Conv2d.step(x, TAPS, residual=stored(x), padding=1, activation="relu"),
        lambda x: np.maximum(conv(x, TAPS, padding=1) + x, 0),
        (1, 40, 4, 7),
    ),
    "max pool": (
        lambda x: ops.MaxPool.step(x - 9, kernel=3, stride=2, padding=1),
        lambda x: windows(x - 9, 3, 2, 1, fill=-np.inf).max((-1, -2)),
        (2, 5, 7, 6),
    ),
    "average pool": (
        partial(ops.AveragePool.step, kernel=3, padding=1),
        lambda x: np.nanmean(windows(x, 3, 1, 1, fill=np.nan), (-1, -2)),
        (1, 130, 4, 3),
    ),
    "embedding": (lambda x: ops.Embedding.step(TABLE, IDS) + x, lambda x: TABLE[IDS] + x, (130,)),
    "concatenate lanes": (
        lambda x, y: stored(ops.Concatenate.step(stored(x), y, x, axis=-1)),
        lambda x, y: np.concatenate([x, y, x], -1),
        (3, 100),
        (3, 50),
    ),
    "concatenate rows": (ops.Concatenate.step, lambda *x: np.concatenate(x), (3, 130), (2, 130)),
    "pad": (lambda x: stored(ops.Pad.step(x, widths=PADS)), lambda x: np.pad(x, PADS), (3, 20)),
    "pad with a value": (
        partial(ops.Pad.step, widths=PADS, value=2),
        lambda x: np.pad(x, PADS, constant_values=2),
        (3, 20),
    ),
    "reflect": (
        partial(ops.Pad.step, widths=PADS, mode="reflect"),
        lambda x: np.pad(x, PADS, "reflect"),
        (3, 20),
    ),
    "heads": view(lambda x: x.reshape(5, 6, 32).transpose(1, 0, 2), (5, 192)),
    "joined heads": view(lambda x: x.transpose(1, 0, 2).reshape(5, 192), (6, 5, 32)),
    "transpose": view(lambda x: x.T, (130, 131)),
    "column": view(lambda x: x.reshape(-1, 1), (200,)),
    "flatten": view(lambda x: x.reshape(-1), (40, 7)),
    "strided slice": view(lambda x: x[::-2, 3:250:3], (5, 260)),
}


def inputs(name):
    rng = np.random.default_rng(len(name))
    return [rng.standard_normal(shape).astype(np.float32) for shape in CASES[name][2:]]


def run(name, check=False, **device):
    body, arrays = CASES[name][0], inputs(name)
    graph = jit(
        [lambda a: body(a), lambda a, b: body(a, b), lambda a, b, c: body(a, b, c)][len(arrays) - 1]
    )
    graph.compile(
        dev=IpuDevice(isa="2026.10", **device),
        check=check,
        **dict(zip("abc", arrays, strict=False)),
    )
    return graph(*arrays), graph.last_profile


def expected(name):
    return CASES[name][1](*(x.astype(np.float64) for x in inputs(name)))


@pytest.mark.parametrize("name", CASES)
def test_fp32_and_the_cpu_backend_agree_with_numpy(name):
    wanted = expected(name)
    for backend in ("ipu", "cpu"):
        result, _ = run(name, check=True, format="fp32", backend=backend)
        assert result.shape == np.shape(wanted) and result.dtype == np.float32
        np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-5 * np.abs(wanted).max())


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * bool(i % 4)) for i, n in enumerate(CASES)]
)
def test_nx8_keeps_27_decibels_in_the_cycles_of_fp32(name):
    result, profile = run(name, check=True)
    assert snr(result, expected(name)) >= 27
    assert snr(run(name, backend="cpu")[0], expected(name)) >= 27
    cycles = [
        sum(entry.cycles for entry in p.entries) for p in (profile, run(name, format="fp32")[1])
    ]
    assert cycles[0] == cycles[1]


@pytest.mark.slow
@pytest.mark.parametrize("format", ["e1", "e3"])
@pytest.mark.parametrize("name", CASES)
def test_one_format_for_all_tensors_passes_the_check(name, format):
    assert snr(run(name, check=True, format=format)[0], expected(name)) >= 20


def test_a_narrow_product_of_results_fills_the_lanes_with_k():
    _, profile = run("narrow gemm by dots", format="fp32")
    assert sum(entry.cycles for entry in profile.entries) < 60 * 140 / 2


def test_a_conversion_between_formats_takes_its_cycles_in_fp32_too():
    @jit
    def body(x):
        return ops.Copy.step(x, format="e3") * stored(x)

    cycles = []
    for format in ("fp32", "nx8"):
        with IpuDevice(num_tiles=1, isa="2026.10", format=format):
            body(normal(4, 128))
        cycles.append([layer.cycles for layer in body.last_profile.layers])
    assert cycles[0] == cycles[1]


@pytest.mark.parametrize("tiles", [1, 3])
@pytest.mark.parametrize("width", [100, 128, 300])
def test_a_remainder_keeps_the_small_elements_beside_an_outlier(width, tiles):
    x, w, gain = normal(6, 40), normal(40, width) / 6, np.ones(width, np.float32)
    bias = np.zeros(width, np.float32)
    bias[::128], gain[::128] = 512, 0

    def small_elements(keep_remainder):
        @jit
        def body(x):
            kept = {"keep_remainder": keep_remainder, "num_tiles": tiles}
            stream = ops.MatMul.step(x, w, bias, **kept)
            stream = ops.MatMul.step(x, w, None, stream, **kept)
            return ops.RMSNorm.step(ops.ElementwiseAdd.step(stream, stream, **kept), gain)

        with IpuDevice(num_tiles=tiles, isa="2026.10"):
            return body(x)

    stream = 2 * x @ w + bias
    wanted = stream / np.sqrt(np.mean(stream**2, -1, keepdims=True)) * gain
    assert snr(small_elements(False), wanted) < 10
    assert snr(small_elements(True), wanted) > 25
