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
    halted = pipelined = 0
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        kernel, rng = random_kernel(seed, isa), random.Random(seed)
        keep = rng.choice([(), (), ("lr3", "r_acc"), ("lr",)])
        result = optimized(kernel.source, keep, kernel.may_alias)
        assert not result.warnings
        pipelined += any(item.stage for bundle in result.bundles for item in bundle.instructions)
        mode = rng.choice(list(REVISIONS[isa].modes))
        for _ in range(3):
            before, _ = compare(result, mode, *kernel.registers(rng, mode))
            halted += before.reason == "halted"
    assert halted >= BATCH // 2 and pipelined
