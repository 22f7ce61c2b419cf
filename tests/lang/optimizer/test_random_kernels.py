"""Optimized random kernels end as their sources do, and never later."""

import random

import pytest

from ipu_lang.isa import REVISIONS
from tests.lang.optimizer.random_kernels import random_kernel
from tests.lang.optimizer.running import compare, optimized

BATCH = 10


@pytest.mark.parametrize("isa", REVISIONS)
@pytest.mark.parametrize(
    "batch", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 8))]
)
def test_the_result_is_the_same(isa, batch):
    results = [check(seed, isa) for seed in range(batch * BATCH, (batch + 1) * BATCH)]
    halted, pipelined = map(sum, zip(*results, strict=True))
    assert halted >= BATCH // 2 and pipelined


def check(seed, isa, runs=3):
    """Return how many runs of one kernel halted, and whether a loop of it was pipelined."""
    kernel, rng = random_kernel(seed, isa), random.Random(seed)
    keep = rng.choice([(), (), ("lr3", "r_acc"), ("lr",)])
    result = optimized(kernel.source, keep, kernel.may_alias)
    assert not result.warnings
    mode = rng.choice(list(REVISIONS[isa].modes))
    endings = [compare(result, mode, *kernel.registers(rng, mode))[0] for _ in range(runs)]
    pipelined = any(item.stage for bundle in result.bundles for item in bundle.instructions)
    return sum(ending.reason == "halted" for ending in endings), pipelined
