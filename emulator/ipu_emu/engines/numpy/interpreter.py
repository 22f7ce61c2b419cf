"""The interpreter, which calls one generated Python function per cycle."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from ipu_emu.engines.compilation_unit import CompilationUnit
from ipu_emu.engines.numpy.codegen import REFUSED, compile_step, compile_values
from ipu_emu.engines.state import State
from ipu_lang.isa.values import Value

_MAX_PREPARED = 16  # in one call, as each takes milliseconds and a run must stay interruptible
_SHORTEST_LOOP = 8  # passes that repay setting a loop up


class Interpreter:
    def __init__(self, code: CompilationUnit, state: State) -> None:
        self._code, self._state = code, state
        self._crs = b""
        self._steps: dict[int, Callable[[], int]] = {}

    def run(self, pc: int, budget: int, until: Container[int] = ()) -> tuple[int, int]:
        """Run at most `budget` cycles, and give the next address and the cycles done.

        It stops before a bundle whose guard fails, outside the program, and on coming to one of
        `until`. It may also stop sooner, but not before the first cycle.
        """
        if self._crs != (crs := self._state.cr.tobytes()):
            self._crs, self._steps = crs, {}
        steps, runs, size = self._steps, self._state.runs, len(self._code.words)
        done = prepared = 0
        with np.errstate(all="ignore"):
            while done < budget:
                try:
                    step = steps[pc]
                except KeyError:
                    prepared += 1
                    if not 0 <= pc < size or prepared > _MAX_PREPARED:
                        break
                    step = steps[pc] = compile_step(self._code.step(pc))(self._state, pc + 1)
                following = step()
                if following == REFUSED:
                    break
                runs[pc] += 1
                done += 1
                if following == pc and budget - done > _SHORTEST_LOOP and pc not in until:
                    following, passes = self._loop(pc, budget - done)
                    runs[pc] += passes
                    done += passes
                pc = following
                if pc in until:
                    break
        return pc, done

    def _loop(self, pc: int, budget: int) -> tuple[int, int]:
        """Run a bundle for as long as it branches to itself, as most inner loops do."""
        step = compile_step(self._code.step(pc), looping=True)(self._state, pc + 1)
        for passes in range(budget):
            following = step()
            if following != pc:
                return (pc, passes) if following == REFUSED else (following, passes + 1)
        return pc, budget


def evaluate(state: State, values: Sequence[Value]) -> list[Any]:
    """What values are in a state: Python integers, NumPy floats, or arrays of their own."""
    with np.errstate(all="ignore"):
        results = compile_values(tuple(values))(state, 0)()
    return [result.copy() if isinstance(result, np.ndarray) else result for result in results]
