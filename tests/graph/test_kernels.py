"""The shipped kernels as source files, and the cycles that they take."""

import numpy as np
import pytest
from click.testing import CliRunner

from ipu_cli import main
from ipu_graph import lax, profile, tile_map, tile_put_sharded
from ipu_graph import operators as ops
from ipu_graph.lowering.kernel_library import KERNELS
from tests.conftest import ROOT
from tests.graph.samples import F32, I8, I32, assert_close, launches

EXAMPLES = ROOT / "examples" / "graphs"


@pytest.mark.parametrize("command", [["check", "--strict"], ["fmt", "--check"]], ids=" ".join)
def test_every_kernel_is_clean(command):
    result = CliRunner().invoke(main, [*command, str(KERNELS), str(EXAMPLES)])
    assert result.exit_code == 0, result.output
    assert f"{len([*KERNELS.rglob('*.asm'), *EXAMPLES.glob('*.asm')])} files" in result.output


def mapped(primitive, **attrs):
    def run(*arrays):
        tile_map(primitive, *(tile_put_sharded(x[None], (0,)) for x in arrays), **attrs)

    run.__name__ = primitive.name
    return run


def launched(run, *arrays):
    with profile() as recorded:
        run(*arrays)
    return launches(recorded)


@pytest.mark.parametrize(
    ("run", "arity", "dtype", "per_line", "passes"),
    [
        *((mapped(p), 1, I8, 1, 1) for p in (lax.neg_p, lax.square_p)),
        *((mapped(p), 1, F32, 1, 1) for p in (lax.tanh_p, lax.logistic_p, lax.exp2_p, lax.exp_p)),
        *((mapped(p), 2, F32, 2, 1) for p in (lax.add_p, lax.sub_p, lax.mul_p, lax.max_p)),
        *((mapped(p, axes=(1,)), 1, F32, 1, 1) for p in (lax.reduce_sum_p, lax.reduce_max_p)),
        *((op(), 1, F32, 1, 1) for op in (ops.ReLU, ops.SiLU, ops.GELU, ops.ReduceSum)),
        (mapped(lax.abs_p), 1, I32, 2, 1),
        (mapped(lax.min_p), 2, F32, 3, 2),
        (mapped(lax.min_p), 2, I32, 5, 2),
        (mapped(lax.rsqrt_p), 1, F32, 1, 1),
        (mapped(lax.sqrt_p), 1, F32, 2, 2),
        (mapped(lax.div_p), 2, F32, 3, 2),
        (mapped(lax.log_p), 1, F32, 43, 25),
        (ops.AXPY(), 2, F32, 2, 1),
        (ops.Softmax(), 1, F32, 8, 5),
        (ops.RMSNorm(), 1, F32, 5, 3),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_cycles_for_each_line(run, arity, dtype, per_line, passes):
    (few,), (many,) = (launched(run, *[np.ones((n, 128), dtype)] * arity) for n in (4, 24))
    assert many.cycles - few.cycles == 20 * per_line
    assert few.cycles - 4 * per_line <= 3 * passes + 2
    assert many.perf_estimate - few.perf_estimate == 20 * per_line


def test_a_copy_runs_no_kernel():
    assert launched(ops.Copy(), np.ones((4, 128), F32)) == []


@pytest.mark.parametrize("dtype", [F32, I8])
@pytest.mark.parametrize("b_col_maj", [False, True])
@pytest.mark.parametrize("size", [128, 384])
def test_gemm_keeps_the_multiplier_busy(size, b_col_maj, dtype):
    a, b = np.ones((2, size), dtype), np.ones((size, size), dtype)
    (launch,) = launched(ops.GEMM(b_col_maj=b_col_maj), a, b)
    assert launch.mult_cycles == 2 * size * size // 128
    assert launch.mult_utilization > 0.95


INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("primitive", "operands", "expected"),
    [
        (lax.relu_p, [[NAN, -INF, INF]], [0, 0, INF]),
        (lax.max_p, [[1, NAN], [NAN, 1]], [1, NAN]),
        (lax.min_p, [[1, NAN], [NAN, 1]], [1, NAN]),
        (lax.mul_p, [[3e38, -3e38], [10, 10]], [INF, -INF]),
        (lax.div_p, [[1, -1], [0, 0]], [0, 0]),
        (lax.sqrt_p, [[-1, 0, INF, NAN]], [0, 0, 0, 0]),
        (lax.rsqrt_p, [[-1, 0, INF, NAN]], [0, 0, 0, 0]),
    ],
)
def test_what_the_hardware_gives_at_the_edges(primitive, operands, expected):
    result = tile_map(primitive, *(tile_put_sharded(np.array([x], F32), (0,)) for x in operands))
    assert_close(result.array[0], np.array(expected, F32))


def test_softmax_takes_huge_scores_and_masks():
    x = np.array([[1e30, 1e30, -INF, 0], [-1e4, -1e4, -1e4, -1e4]], F32)
    assert_close(ops.Softmax()(x), np.array([[0.5, 0.5, 0, 0], [0.25] * 4], F32))


@pytest.mark.parametrize(
    "primitive", [lax.rsqrt_p, lax.sqrt_p, lax.div_p, lax.exp_p, lax.log_p], ids=repr
)
def test_help_says_where_the_backends_differ(primitive):
    assert "`ipu`" in primitive.__doc__
