"""Look-ahead: predicts execution counts by running only the LR instructions."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ipu_emu.engines.compilation_unit import CompilationUnit
from ipu_emu.engines.lowering import LoweredBundle
from ipu_emu.engines.numpy.interpreter import Interpreter
from ipu_emu.engines.numpy.ops import Array
from ipu_emu.engines.state import State

_CYCLES_AT_ONCE = 20_000  # as a run must stay interruptible


class Lookahead:
    """Counts how often each bundle will run in the next `cycles`, unless one faults."""

    def __init__(self, code: CompilationUnit, state: State, pc: int, cycles: int) -> None:
        scratch = State(code.setup.revision)
        scratch.lr[:], scratch.cr[:] = state.lr, state.cr
        self.runs: Array = np.asarray(scratch.runs)[: len(code.words)]
        self._interpreter = Interpreter(_Steering(code.setup, code.words, code.hooks), scratch)
        self._pc, self._left = pc, cycles

    def advance(self) -> bool:
        """Go a little further. False once there is no more to see."""
        self._pc, done = self._interpreter.run(self._pc, min(self._left, _CYCLES_AT_ONCE))
        self._left -= done
        return done > 0


class _Steering(CompilationUnit):
    def step(self, address: int) -> LoweredBundle:
        return _without_lanes(super().step(address))


@lru_cache(maxsize=4096)
def _without_lanes(step: LoweredBundle) -> LoweredBundle:
    stores = tuple(store for store in step.stores if store.storage.name == "lr")
    return LoweredBundle((), stores, step.jumps, step.target)
