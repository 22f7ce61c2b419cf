"""Every shipped kernel gives the same bits with and without the optimizer."""

import numpy as np
import pytest

from ipu_graph import Scratchpad, jit, lax, tile_map, tile_put_sharded
from ipu_graph import operators as ops
from ipu_graph.compiler import assembly
from ipu_graph.lowering.kernel_library import KERNELS
from tests.graph.staged.test_operators_2026_10 import CASES, run

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]


def with_and_without(monkeypatch, compute):
    """Give both results, and the names of the kernels that ran."""
    assembled, results, names = assembly._assembled, [], set()
    for forced in (False, True):

        def assemble(source, vertex, revision, _, forced=forced):
            names.add(source.path.name)
            return assembled(source, vertex, revision, forced)

        monkeypatch.setattr(assembly, "_assembled", assemble)
        results.append([np.asarray(result).tobytes() for result in compute()])
    return *results, names


def every_2026_08_kernel():
    rng = np.random.default_rng(0)
    x, w = rng.random((5, 300), np.float32), rng.standard_normal((300, 140), np.float32)
    small = (9 * x).astype(np.int8)
    shard = tile_put_sharded(x[None], (0,))

    @jit
    def graph(x, w, small, *, n: Scratchpad[np.int32]):
        return (
            *(op.step(x) for op in (ops.Softmax, ops.RMSNorm, ops.ReLU, ops.Tanh, ops.ReduceSum)),
            *(x @ w, ops.GEMM.step(x, x, b_col_maj=True), ops.GEMV.step(x, x[0]), x[0][:n] @ w[:n]),
            *(ops.RMSNorm.step(x, x[0]), ops.AXPY.step(x, x)),
            *(x * x, x + 1.0, small + small, small @ small.T),
        )

    unary = (lax.log_p, lax.sqrt_p, lax.abs_p, lax.exp_p, lax.neg_p, lax.square_p)
    return [
        *graph(x, w, small, n=200),
        *(tile_map(primitive, shard) for primitive in unary),
        *(tile_map(p, shard, shard) for p in (lax.div_p, lax.min_p, lax.max_p)),
    ]


def test_the_kernels_of_2026_08(monkeypatch):
    plain, optimized, names = with_and_without(monkeypatch, every_2026_08_kernel)
    assert plain == optimized
    assert names == {path.name for path in KERNELS.glob("*.asm")}


@pytest.mark.parametrize("name", CASES)
def test_the_kernels_of_2026_10(monkeypatch, name):
    plain, optimized, _ = with_and_without(monkeypatch, lambda: run(name)[:1])
    assert plain == optimized
