"""On the default device: independent steps overlap, and weights that do not fit are streamed."""

import numpy as np
import pytest

from ipu_graph import CompileError, jit, state, weight
from ipu_graph.operators import GEMM, Copy, ReLU

RNG = np.random.default_rng(0)
X = RNG.standard_normal((16, 128)).astype(np.float32)
W = RNG.standard_normal((4, 128, 32)).astype(np.float32)


def heads(tiles):
    joined = state((16, 128), tiles=tiles)

    def body(x):
        spread = ReLU.step(x, tiles=tiles)
        for head, w in enumerate(W):
            product = GEMM.step(spread, w, tiles=[tiles[head % len(tiles)]])
            Copy.step(product, joined[:, 32 * head : 32 * head + 32])
        return joined + 1

    return jit(body)


def test_steps_that_write_other_parts_of_a_state_run_side_by_side():
    serial, parallel = heads((0,)), heads((0, 1, 2, 3))
    parallel.compile(check=True, x=X)
    assert serial(X).tobytes() == parallel(X).tobytes()
    assert parallel.last_profile.total_cycles < 0.3 * serial.last_profile.total_cycles
    path = parallel.last_profile.critical_path
    assert sum(entry.end - entry.start for entry in path) == parallel.last_profile.total_cycles


def test_accesses_to_the_same_part_of_a_state_keep_their_order():
    kept = state((16, 128), tiles=(1,))

    @jit
    def graph(x):
        deep = ReLU.step(ReLU.step(ReLU.step(x, tiles=[2]))) + kept
        Copy.step(deep, kept)
        Copy.step(x[:8], kept[:8])
        return kept * 1

    for _ in range(2):
        assert np.array_equal(graph(X), graph.reference(X))


def test_weights_that_do_not_fit_together_are_streamed():
    weights = [weight(np.full((128, 128 * 50), n, np.float32)) for n in (1, 2, 3)]
    graph = jit(lambda x: [x @ w for w in weights])
    results = graph(np.ones((1, 128), np.float32))
    assert [set(result.ravel()) for result in results] == [{128}, {256}, {384}]
    assert sum(entry.bytes_in for entry in graph.last_profile.entries) > 3 * 128 * 128 * 50 * 4


def test_a_weight_that_fits_no_tile_is_named_with_advice_that_works():
    huge = weight(np.zeros((128, 128 * 130), np.float32), "lm_head")
    with pytest.raises(
        CompileError, match=r"all of `lm_head`, so more tiles do not help.*2026\.10"
    ):
        jit(lambda x: GEMM.step(x, huge, num_tiles=4))(X)
