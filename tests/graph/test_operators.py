import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ipu_graph import (
    CompileError,
    IpuDevice,
    Operator,
    jit,
    lax,
    param,
    tile_constant_replicated,
    tile_map,
    tile_put_sharded,
    tunable,
)
from ipu_graph.operators import AXPY, GEMM, GEMV, ReduceSum, ReLU, RMSNorm, Softmax, Tanh
from tests.graph.samples import F32, I8, I32, N, launches, ramp

X = ramp(4, 130)


def test_a_step_keeps_its_operator_with_sizes_and_tiles_filled_in():
    graph = jit(lambda a: ReLU.step(GEMM.step(a, X[:3], b_col_maj=True, num_tiles=2)))
    gemm, relu = (step.op for step in graph.record(a=X).steps)
    assert (gemm.M, gemm.K, gemm.N, gemm.b_col_maj, gemm.tiles) == (4, 130, 3, True, (0, 1))
    assert relu == ReLU(size=12, num_tiles=2, tiles=(0, 1))


def test_resolved_fills_the_tunables():
    assert ReLU().resolved() == ReLU(num_tiles=1, tiles=(0,))
    assert ReLU(tiles=[4, 2]).resolved().num_tiles == 2
    assert ReLU(num_tiles=20).resolved(IpuDevice(20)).tiles == tuple(range(20))
    with pytest.raises(ValueError, match="no tile 19"):
        ReLU(num_tiles=20).resolved()


def test_a_step_of_an_instance_keeps_its_fields():
    assert_array_equal(jit(lambda x: AXPY(scalar_factor=5).step(x, x, num_tiles=2))(X), 6 * X)


def test_a_tile_with_no_share_is_not_launched():
    @jit
    def graph(x, *, n: N):
        return ReLU.step(x[:n], tiles=(6, 4, 2))

    for n, tiles in [(0, []), (256, [6]), (257, [4, 6]), (600, [2, 4, 6])]:
        graph(ramp(600), n=n)
        assert [entry.tile for entry in launches(graph.last_profile)] == tiles


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: ReLU.step(X), TypeError, "is for a body"),
        (lambda: ReLU(3), TypeError, "positional"),
        (lambda: ReLU()(X, X), TypeError, "ReLU: too many"),
        (lambda: jit(lambda x: ReLU.step(x, tile=1))(X), TypeError, "ReLU: .*'tile'"),
        (lambda: ReLU(size=5)(X), ValueError, "size is 5, but the operands imply 520"),
        (lambda: ReLU(num_tiles=2, tiles=(1,)), ValueError, "num_tiles is 2"),
        (lambda: ReLU(num_tiles=0), ValueError, "at least one tile"),
        (lambda: ReLU(num_tiles=17)(X), ValueError, "no tile 16"),
        (lambda: Tanh()(X.astype(I32)), TypeError, "Tanh takes float32, not int32"),
        (lambda: AXPY()(*[X.astype(I8)] * 2), TypeError, "not int8"),
        (lambda: AXPY(scalar_factor=0.5)(*[X.astype(I32)] * 2), ValueError, "needs an int32"),
        (lambda: AXPY(scalar_factor="2")(X, X), TypeError, "must be a number"),
        (lambda: GEMM()(X, X), ValueError, r"cannot multiply shapes \(4, 130\) and \(4, 130\)"),
        (lambda: GEMM(K=4)(X, X.T), ValueError, "K is 4"),
        (lambda: GEMM()(X, X.T.astype(I8)), TypeError, "one dtype"),
        (lambda: GEMV()(X, X), ValueError, "cannot multiply"),
        (lambda: Softmax()(F32(1)), ValueError, "a scalar"),
        (lambda: RMSNorm()(X, X[0, :5]), ValueError, "needs 130 weights"),
        (lambda: RMSNorm(epsilon=-1)(X), ValueError, "epsilon must be"),
        (lambda: ReLU().valid, AttributeError, "only in build"),
        (lambda: ReduceSum(axes=(0,))(X), NotImplementedError, "the last axis or all axes"),
    ],
)
def test_a_mistake_is_refused(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda x, n: GEMM.step(x.T, x[:n]), ValueError, "only the first operand"),
        (lambda x, n: RMSNorm.step(x, x[0][:n]), ValueError, "bounded weight"),
        (lambda x, n: AXPY.step(x, x, scalar_factor=n), TypeError, "fixed in an image"),
    ],
)
def test_a_per_call_value_is_refused_where_it_cannot_work(body, error, message):
    def graph(x, *, n: N):
        return body(x, n)

    with pytest.raises(error, match=message):
        jit(graph).record(x=X)


class Shift(Operator):
    amount: float = param()
    size = param()
    mistake: float = tunable(0.0)

    def build(self, x):
        shards = tile_put_sharded(x.reshape(len(self.tiles), -1), self.tiles)
        amounts = np.full(shards.tile_shape, self.amount + self.mistake, F32)
        shifted = tile_map(lax.add_p, shards, tile_constant_replicated(amounts, self.tiles))
        return shifted.array.reshape(x.shape)

    def reference(self, x):
        return x + self.amount


def test_an_operator_of_ones_own_is_one_step_and_inherits_a_bound():
    @jit
    def graph(x, *, n: N):
        return ReLU.step(Shift.step(x[:n], amount=50, num_tiles=2))

    steps = graph.compile(x=X, check=True).recording.steps
    assert [step.tiles for step in steps] == [(0, 1), (0, 1)]
    assert steps[0].op.size == X.size
    assert_array_equal(graph(X, n=3), [*np.maximum(X[:3] + 50, 0), np.zeros(130)])
    with pytest.raises(TypeError, match="needs the param `amount`"):
        Shift()(X)


def test_a_result_of_another_length_inherits_no_bound():
    class FirstRow(Operator):
        def build(self, x):
            return ReLU.step(x[0])

    def body(x, *, n: N):
        return FirstRow.step(x[:n])

    assert_array_equal(jit(body)(X, n=1), np.maximum(X[0], 0))


def test_a_kernel_that_loads_rows_ahead_stays_inside_a_full_tile():
    w, x = np.ones((2045, 1024), F32), np.ones(1024, F32)
    assert_array_equal(GEMV()(w[1:], x), np.full(2044, 1024))
    with pytest.raises(CompileError, match="no room"):
        GEMV()(w, x)


def test_check_names_the_step_that_disagrees_with_its_reference():
    graph = jit(lambda x: Shift.step(ReLU.step(x), amount=1, mistake=0.5))
    graph(X)
    graph.compile(x=X, check=True)
    with pytest.raises(AssertionError, match=r"step 1, Shift \(.*test_operators.py:\d+\).* 1\.5 "):
        graph(X)


def test_check_allows_for_a_sum_that_cancels():
    graph = jit(lambda a: a @ np.ones((3, 1), F32))
    graph.compile(a=(1, 3), check=True)
    a = np.array([[1e8, 1, -1e8]], F32)
    assert (graph(a), graph.reference(a)) == (0, 1)
