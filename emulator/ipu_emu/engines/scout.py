"""Looking ahead in a run. Only LRs and CRs steer it, and they cost a tenth of what the lanes do."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ipu_emu.engines.code import Code
from ipu_emu.engines.interpreter import Interpreter
from ipu_emu.engines.numpy_ops import Array
from ipu_emu.engines.step import Step
from ipu_emu.storage import State

# These bound the time, as a run must stay interruptible.
_MAX_CYCLES = 100_000
_MAX_CALLS = 6


def runs_ahead(code: Code, state: State, pc: int, cycles: int) -> Array:
    """How often each bundle will run in some of the next `cycles`, unless one faults."""
    scratch = State(code.setup.revision)
    scratch.lr[:], scratch.cr[:] = state.lr, state.cr
    interpreter = Interpreter(_Steering(code.setup, code.words, code.hooks), scratch)
    left = min(cycles, _MAX_CYCLES)
    for _ in range(_MAX_CALLS):
        pc, done = interpreter.run(pc, left)
        left -= done
    return np.asarray(scratch.runs)[: len(code.words)]


class _Steering(Code):
    def step(self, address: int) -> Step:
        return _without_lanes(super().step(address))


@lru_cache(maxsize=4096)
def _without_lanes(step: Step) -> Step:
    stores = tuple(store for store in step.stores if store.storage.name == "lr")
    return Step((), stores, step.jumps, step.target)
