import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ipu_graph import (
    IpuDevice,
    TileShardedArray,
    jit,
    lax,
    profile,
    state,
    tile_constant_replicated,
    tile_data_barrier,
    tile_gather,
    tile_map,
    tile_put_replicated,
    tile_put_sharded,
)
from ipu_graph.operators import GEMM, Copy, ReLU
from tests.graph.samples import I32, BoundedRelu, launches, ramp

TILES = (0, 2, 5)
X = ramp(3, 4, 130) / 50
with_jax = pytest.mark.tools


@pytest.fixture
def jax():
    import jax

    import ipu_graph.jax  # noqa: F401

    return jax


def test_the_core_does_not_import_jax():
    code = "import sys, ipu_graph; sys.exit(bool({'jax', 'dask', 'llvmlite'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


@with_jax
@pytest.mark.parametrize("backend", ["ipu", "cpu"])
def test_jaxs_primitives_agree_with_jax_at_once_and_under_jit(jax, backend):
    x = jax.numpy.abs(X) + 0.25
    for ours in vars(lax).values():
        theirs = getattr(jax.lax, repr(ours), None)
        if isinstance(ours, lax.ElementwisePrimitive) and theirs:
            arrays = (x, x[::-1])[: ours.arity]

            def mapped(*arrays, primitive=theirs):
                return tile_map(primitive, *(tile_put_sharded(a, TILES) for a in arrays))

            with IpuDevice(backend=backend), profile() as recorded:
                at_once, staged = mapped(*arrays), jax.block_until_ready(jax.jit(mapped)(*arrays))
            assert at_once.tiles == staged.tiles == TILES
            assert isinstance(staged.array, jax.Array)
            assert_array_equal(at_once, staged)
            assert_allclose(staged, getattr(jax.lax, ours.name)(*arrays), rtol=1e-5, atol=1e-6)
            assert len(launches(recorded)) == (6 if backend == "ipu" else 0)


@with_jax
def test_the_tile_api_mixes_with_jax_under_jit(jax):
    @jax.jit
    def function(x):
        rows = tile_data_barrier(tile_gather(tile_put_sharded(x + 1, TILES), (2, 0), (1, 3)))
        ones = tile_constant_replicated(np.ones((130, 2), np.float32), (1, 3))
        numbers = (([1], [0]), ([], []))
        sums = tile_map(
            jax.lax.dot_general_p, rows[:, 1:], ones, dimension_numbers=numbers, precision=None
        )
        most = tile_map(jax.lax.reduce_max_p, tile_put_replicated(x, (4,)), axes=(0, 1, 2))
        return jax.numpy.sum(sums, axis=2) * most.array

    assert_allclose(function(X), 2 * (X + 1)[[2, 0], 1:].sum(2) * X.max(), rtol=1e-5, atol=1e-3)


@with_jax
def test_a_sharded_array_is_a_pytree(jax):
    x = tile_put_sharded(X, TILES)
    assert jax.tree.map(np.shape, x).array == X.shape
    result = jax.jit(lambda x: tile_map(jax.lax.neg_p, x[1:]))(x)
    assert (type(result), result.tiles) == (TileShardedArray, (2, 5))
    assert_array_equal(result, -X[1:])


@with_jax
def test_graphs_and_operators_run_under_jit_and_vmap(jax):
    graph = jit(lambda x: x @ x.T)
    for function in (graph, lambda x: GEMM()(x, x.T)):
        assert_array_equal(jax.jit(jax.vmap(function))(X), [graph(x) for x in X])


@with_jax
@pytest.mark.parametrize("format", ["fp32", "nx8"])
def test_a_graph_runs_on_2026_10_eagerly_and_under_jit(jax, format):
    weights = ramp(130, 8) / 50
    graph = jit(lambda x: ReLU()(x @ weights))
    x = jax.numpy.asarray(X[0])
    with IpuDevice(isa="2026.10", format=format), profile() as recorded:
        eager = graph(x)
        count = len(launches(recorded))
        staged = jax.block_until_ready(jax.jit(graph)(x))
    assert count and len(launches(recorded)) == 2 * count
    assert isinstance(staged, jax.Array)
    assert_array_equal(staged, eager)
    expected = np.maximum(X[0] @ weights, 0)
    assert_allclose(eager, expected, atol=expected.max() * (1e-5 if format == "fp32" else 0.1))


@with_jax
@pytest.mark.parametrize(
    "function",
    [
        lambda xp, x: xp.reshape(x, (3, 2, 260)),
        lambda xp, x: xp.reshape(x, -1),
        lambda xp, x: xp.reshape(x, (12, 130), order="F"),
        lambda xp, x: xp.ravel(x),
        lambda xp, x: xp.repeat(x, 2),
        lambda xp, x: xp.broadcast_to(x, (2, *X.shape)),
        lambda xp, x: xp.max(x, axis=0),
    ],
)
def test_numpy_and_jax_numpy_take_a_sharded_array(jax, function):
    x, expected = tile_put_sharded(X, TILES), function(np, X)
    assert_array_equal(function(np, x), expected, strict=True)
    assert_array_equal(function(jax.numpy, x), expected, strict=True)
    assert_array_equal(jax.jit(lambda x: function(jax.numpy, x))(x), expected, strict=True)


@with_jax
def test_a_bound_may_be_traced(jax):
    graph, x = BoundedRelu(), ramp(256) + 200
    function = jax.jit(lambda x, n: graph(x, n=n))
    assert_array_equal(function(x, 3), [*x[:3], *[0] * 253])
    assert_array_equal(function(2 * x, 1), [2 * x[0], *x[1:3], *[0] * 253])
    with pytest.raises(TypeError, match="n must be an integer"):
        function(x, 1.0)


@with_jax
def test_a_state_changes_with_each_call_in_order(jax):
    count = state((), I32)
    graph = jit(lambda: Copy.step(count + 1, count))
    function = jax.jit(lambda: (graph(), graph()))
    assert [tuple(map(int, function())) for _ in range(2)] == [(1, 2), (3, 4)]


@with_jax
@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda jax, x: tile_put_sharded(x, (0, 1)), ValueError),
        (lambda jax, x: tile_map(jax.lax.sin_p, tile_put_sharded(x, TILES)), KeyError),
        (lambda jax, x: GEMM()(x[0], x[0]), ValueError),
        (lambda jax, x: BoundedRelu()(x, n=4), IndexError),
        (lambda jax, x: BoundedRelu()(x.astype("bfloat16"), n=1), TypeError),
    ],
)
def test_a_mistake_is_raised_while_tracing(jax, function, error):
    with pytest.raises(error):
        jax.eval_shape(lambda x: function(jax, x), X)


@with_jax
def test_jaxs_functions_take_a_sharded_array_with_no_further_import():
    code = (
        "import jax.numpy as jnp, ipu_graph\n"
        "assert jnp.sum(ipu_graph.tile_put_sharded(jnp.ones((3, 4)), (0, 2, 5))) == 12"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
