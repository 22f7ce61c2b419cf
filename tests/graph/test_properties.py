"""Ragged shapes, bounds and tile counts, against formulas that are written here."""

import math

import numpy as np
import pytest

from ipu_graph import IpuDevice, jit, lax, tile_map, tile_put_sharded
from ipu_graph import operators as ops
from ipu_graph.verify import Tolerance
from tests.graph.samples import F32, I8, I32, N, assert_close, narrowed, sample, seeds, widened

ALL, WIDE, FLOAT = (F32, I32, I8), (F32, I32), (F32,)
EXACT, ULP, SUMS = Tolerance.exact(), Tolerance.ulps(1), Tolerance.relative(1e-5, 0, 1e-5)
LENGTHS = (1, 2, 3, 5, 100, 127, 128, 129, 255, 256, 257, 300, 385, 520)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x * (1 + np.vectorize(math.erf, [float])(x / 2**0.5)) / 2


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def rms_norm(x):
    return x / np.sqrt((x * x).sum(-1, keepdims=True) / max(x.shape[-1], 1) + 1e-5)


def ragged(rng, ndim):
    leading = [int(rng.integers(1, 12 if ndim == 2 else 5)) for _ in range(ndim - 1)]
    return (*leading, int(rng.choice(LENGTHS))) if ndim else ()


def some_tiles(rng):
    return tuple(rng.permutation(16)[: rng.integers(2, 7)].tolist())


PRIMITIVES = {
    lax.neg_p: (ALL, np.negative, EXACT),
    lax.abs_p: (ALL, np.abs, EXACT),
    lax.square_p: (ALL, np.square, EXACT),
    lax.add_p: (ALL, np.add, EXACT),
    lax.sub_p: (ALL, np.subtract, EXACT),
    lax.mul_p: (ALL, np.multiply, EXACT),
    lax.max_p: (ALL, np.maximum, EXACT),
    lax.min_p: (WIDE, np.minimum, EXACT),
    lax.tanh_p: (FLOAT, np.tanh, ULP),
    lax.logistic_p: (FLOAT, sigmoid, ULP),
    lax.exp2_p: (FLOAT, np.exp2, ULP),
    lax.rsqrt_p: (FLOAT, lambda x: x**-0.5, Tolerance.ulps(2)),
    lax.sqrt_p: (FLOAT, np.sqrt, Tolerance.ulps(2)),
    lax.div_p: (FLOAT, np.divide, Tolerance.ulps(2)),
    lax.exp_p: (FLOAT, np.exp, Tolerance.relative(1e-5)),
    lax.log_p: (FLOAT, np.log, Tolerance.relative(1e-6, 5e-7)),
}


def check_mapped(primitive, arrays, tiles, expected, tolerance, slack=0, **attrs):
    for backend in ("ipu", "cpu"):
        with IpuDevice(backend=backend):
            result = tile_map(primitive, *(tile_put_sharded(a, tiles) for a in arrays), **attrs)
        assert result.tiles == tiles
        assert_close(result.array, expected, tolerance, slack)


@pytest.mark.parametrize("seed", seeds(1, 6))
@pytest.mark.parametrize("primitive", PRIMITIVES, ids=repr)
def test_an_elementwise_primitive_agrees_with_numpy(primitive, seed):
    rng, (dtypes, formula, tolerance) = np.random.default_rng(seed), PRIMITIVES[primitive]
    assert primitive.tolerance() == tolerance
    for dtype in dtypes:
        tiles = some_tiles(rng)
        shape = (len(tiles), *ragged(rng, (seed + 2) % 4))
        arrays = [sample(rng, shape, dtype) for _ in range(primitive.arity)]
        if primitive in (lax.rsqrt_p, lax.sqrt_p, lax.log_p):
            arrays = [np.abs(arrays[0])]
        expected = narrowed(formula(*map(widened, arrays)), dtype)
        check_mapped(primitive, arrays, tiles, expected, tolerance)


@pytest.mark.parametrize(
    ("primitive", "x"),
    [
        (lax.exp_p, np.linspace(-87, 87, 2000)),
        (lax.log_p, np.geomspace(1.5e-45, 3.4e38, 2000)),
        (lax.log_p, np.linspace(0.5, 2, 2000)),
        (lax.sqrt_p, np.geomspace(1.5e-45, 3.4e38, 2000)),
        (lax.exp2_p, np.linspace(-160, 140, 2000)),
    ],
    ids=["exp", "log", "log near 1", "sqrt", "exp2"],
)
def test_a_tolerance_holds_over_the_whole_stated_range(primitive, x):
    x, (_, formula, tolerance) = x.astype(F32)[None], PRIMITIVES[primitive]
    with np.errstate(over="ignore"):
        expected = narrowed(formula(widened(x)), F32)
    check_mapped(primitive, [x], (0,), expected, tolerance)


@pytest.mark.parametrize("seed", seeds(3, 24))
def test_a_reduction_agrees_with_numpy(seed):
    rng, ndim, dtype = np.random.default_rng(seed), seed % 3 + 1, WIDE[seed % 2]
    tiles = some_tiles(rng)
    x = sample(rng, (len(tiles), *ragged(rng, ndim)), dtype)
    for axes in {(ndim - 1,), tuple(range(ndim))}:
        over, is_float = tuple(axis + 1 for axis in axes), dtype == F32
        total, slack = narrowed(widened(x).sum(over), dtype), 1e-6 * np.abs(x).sum(over) * is_float
        check_mapped(
            lax.reduce_sum_p, [x], tiles, total, SUMS if is_float else EXACT, slack, axes=axes
        )
        check_mapped(lax.reduce_max_p, [x], tiles, x.max(over), EXACT, axes=axes)


@pytest.mark.parametrize("rows", [127, 128, 129, 256, 257, 400])
def test_sums_fill_more_than_one_line(rows):
    x = sample(np.random.default_rng(rows), (1, rows, 3), I32)
    check_mapped(lax.reduce_sum_p, [x], (0,), x.sum(2, dtype=I32), EXACT, axes=(1,))


CONTRACTIONS = ["mk,kn", "mk,nk", "km,kn", "km,nk", "mk,k", "km,k", "k,kn", "k,nk", "k,k"]


@pytest.mark.parametrize("seed", seeds(1, 6))
@pytest.mark.parametrize("contraction", CONTRACTIONS)
def test_dot_general_agrees_with_numpy(contraction, seed):
    index = CONTRACTIONS.index(contraction) + seed
    rng, dtype = np.random.default_rng([index, seed]), ALL[index % 3]
    sizes = {"m": rng.integers(1, 4), "k": rng.choice(LENGTHS), "n": rng.choice(LENGTHS)}
    left, right = contraction.split(",")
    a, b = (sample(rng, (2, *map(sizes.get, axes)), dtype) for axes in (left, right))
    formula = f"t{left},t{right}->t{(left + right).replace('k', '')}"
    expected = np.einsum(formula, widened(a), widened(b)).astype(F32 if dtype == F32 else I32)
    slack = 1e-6 * np.einsum(formula, abs(a), abs(b)) if dtype == F32 else 0
    numbers = (([left.index("k")], [right.index("k")]), ([], []))
    tolerance = SUMS if dtype == F32 else EXACT
    check_mapped(
        lax.dot_general_p, [a, b], (7, 3), expected, tolerance, slack, dimension_numbers=numbers
    )


def check_bounded(rng, step, bounded, others, formula, tolerance, *, dtype=None, is_sum=False):
    """At several bounds, on one tile and on some. `step(tiles, *handles)` records the operator."""
    length, dtype = len(bounded[0]), dtype or bounded[0].dtype
    edges = {n for n in (0, 1, 127, 128, 129) if n < length} | {int(rng.integers(length + 1))}
    bounds, by_spread = [*rng.permutation(sorted(edges)), length, *sorted(edges)[-2:]], []

    def graph_on(tiles):
        def body(x, y, *, n: N):
            return step(tiles, *(handle[:n] for handle in (x, y)[: len(bounded)]), *others)

        return jit(body)

    for graph in (graph_on((0,)), graph_on(some_tiles(rng))):
        results, kept = [], None
        for count, n in enumerate(bounds):
            # New data each time, and past the bound what must not reach a result.
            arrays = [np.roll(array, count, axis=0) for array in bounded]
            for array in arrays:
                array[n:] = np.nan if array.dtype == F32 else 99
            operands = [widened(a) for a in (*(array[:n] for array in arrays), *others)]
            expected = narrowed(formula(*operands), dtype)
            slack = 1e-6 * formula(*map(np.abs, operands)) if is_sum and dtype == F32 else 0
            result, valid = graph(arrays[0], arrays[-1], n=n), slice(n) if expected.ndim else ...
            assert_close(result[valid], expected, tolerance, slack)
            assert_close(graph.reference(arrays[0], arrays[-1], n=n), expected, tolerance, slack)
            if expected.ndim:
                np.testing.assert_array_equal(result[n:], 0 if kept is None else kept[n:])
            results.append(kept := result)
        (version,) = graph.versions.values()
        assert version.recording.steps[0].op.tolerance() == tolerance
        by_spread.append(np.stack(results).tobytes())
    if not (is_sum and dtype == F32 and bounded[0].ndim == 1):
        assert by_spread[0] == by_spread[1]


def axpy(x, y):
    return (-3 * x).astype(F32 if x.dtype.kind == "f" else I32).astype(x.dtype) + y


OPERATORS = {
    ops.ReLU(): (ALL, lambda x: np.maximum(x, 0), EXACT),
    ops.Copy(): (ALL, lambda x: x, EXACT),
    ops.Tanh(): (FLOAT, np.tanh, ULP),
    ops.Sigmoid(): (FLOAT, sigmoid, ULP),
    ops.SiLU(): (FLOAT, lambda x: x * sigmoid(x), ULP),
    ops.GELU(): (FLOAT, gelu, Tolerance.ulps(1, 1e-12)),
    ops.Softmax(): (FLOAT, softmax, Tolerance.relative(2e-5, 1e-30)),
    ops.RMSNorm(): (FLOAT, rms_norm, Tolerance.relative(1e-6)),
    ops.ElementwiseAdd(): (ALL, np.add, EXACT),
    ops.ElementwiseSub(): (ALL, np.subtract, EXACT),
    ops.ElementwiseMul(): (ALL, np.multiply, EXACT),
    ops.AXPY(scalar_factor=-3): (WIDE, axpy, EXACT),
}


@pytest.mark.parametrize("seed", seeds(2, 18))
@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.name)
def test_a_bounded_operator_agrees_with_numpy(op, seed):
    rng, (dtypes, formula, tolerance) = np.random.default_rng(seed), OPERATORS[op]
    shape, dtype = ragged(rng, seed % 3 + 1), dtypes[(seed + seed // 3 + 2) % len(dtypes)]
    arity = 2 if op.name.startswith(("Elementwise", "AXPY")) else 1
    arrays = [sample(rng, shape, dtype) for _ in range(arity)]
    check_bounded(rng, lambda tiles, *x: op.step(*x, tiles=tiles), arrays, [], formula, tolerance)


@pytest.mark.parametrize("seed", seeds(2, 12))
def test_rms_norm_takes_a_weight(seed):
    rng = np.random.default_rng(seed)
    x = sample(rng, ragged(rng, seed % 3 + 1))

    def step(tiles, x, w):
        return ops.RMSNorm.step(x, weight=w, tiles=tiles)

    def formula(x, w):
        return rms_norm(x) * w[: x.shape[-1]]

    check_bounded(rng, step, [x], [sample(rng, x.shape[-1])], formula, Tolerance.relative(1e-6))


@pytest.mark.parametrize("seed", seeds(4, 36))
def test_a_bounded_sum_agrees_with_numpy(seed):
    rng, ndim, dtype = np.random.default_rng(seed), seed % 3 + 1, WIDE[seed // 3 % 2]
    axes = tuple(range(ndim)) if seed % 4 > 1 else (-1,)

    def step(tiles, x):
        return ops.ReduceSum.step(x, axes=axes, tiles=tiles)

    x, tolerance = sample(rng, ragged(rng, ndim), dtype), SUMS if dtype == F32 else EXACT
    check_bounded(rng, step, [x], [], lambda x: x.sum(axes), tolerance, is_sum=True)


@pytest.mark.parametrize("seed", seeds(3, 27))
@pytest.mark.parametrize("form", ["GEMM", "b_col_maj", "GEMV"])
def test_a_bounded_product_agrees_with_numpy(form, seed):
    rng, dtype = np.random.default_rng(seed), ALL[seed % 3]
    m, k, n = int(rng.integers(1, 7)), int(rng.choice(LENGTHS)), int(rng.choice(LENGTHS))
    op, left, right, formula = {
        "GEMM": (ops.GEMM(), (m, k), (k, n), np.matmul),
        "b_col_maj": (ops.GEMM(b_col_maj=True), (m, k), (n, k), lambda a, b: a @ b.T),
        "GEMV": (ops.GEMV(), (n, k), (k,), np.matmul),
    }[form]
    check_bounded(
        rng,
        lambda tiles, a, b: op.step(a, b, tiles=tiles),
        [sample(rng, left, dtype)],
        [sample(rng, right, dtype)],
        formula,
        SUMS if dtype == F32 else EXACT,
        dtype=F32 if dtype == F32 else I32,
        is_sum=True,
    )


def random_view(rng, shape):
    """A function that does the same to a handle as to an array."""
    kind, axis = rng.integers(3), int(rng.integers(len(shape)))
    if kind == 0:
        order = rng.permutation(len(shape)).tolist()
        return lambda x: x.transpose(order)
    if kind == 1:
        new = (-1,) if len(shape) > 2 else (shape[-1], -1, 1) if axis else (1, -1)
        return lambda x: x.reshape(new)
    start = int(rng.choice([0, 1, 128])) % shape[axis]
    cut = (*[slice(None)] * axis, slice(start, int(rng.integers(start, shape[axis])) + 1))
    return lambda x: x[cut]


@pytest.mark.parametrize("seed", seeds(6, 60))
def test_views_and_reused_memory_lose_nothing(seed):
    """Each step takes a view of any earlier result, on tiles of its own or on that one's."""
    rng, dtype = np.random.default_rng(seed), ALL[seed % 3]
    x = np.abs(sample(rng, (int(rng.integers(1, 3)), int(rng.choice((3, 130, 256)))), dtype) // 2)
    expected, plan = [x], []
    for _ in range(8):
        source = int(rng.integers(len(expected)))
        view, tiles = random_view(rng, expected[source].shape), some_tiles(rng)
        plan.append((source, view, tiles if rng.integers(2) else None))
        expected.append(narrowed(widened(view(expected[source])) - 1, dtype))

    @jit
    def graph(x):
        results = [x]
        for source, view, tiles in plan:
            operand = view(results[source])
            results.append(
                ops.ElementwiseSub.step(operand, np.ones(operand.shape, dtype), tiles=tiles)
            )
        return results[-3:]

    for _ in range(2):
        for result, wanted in zip(graph(x), expected[-3:], strict=True):
            assert_close(result, wanted)
