"""Runs one prepared Python function per cycle. It starts at once, and is the engine that steps."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from ipu_emu.engines.code import Code
from ipu_emu.engines.numpy_source import REFUSED, compile_step, compile_values
from ipu_emu.storage import State
from ipu_lang.isa.values import Value

_MAX_PREPARED = 16  # in one call, as each takes milliseconds and a run must stay interruptible


class Interpreter:
    def __init__(self, code: Code, state: State) -> None:
        self._code, self._state = code, state
        self._crs = b""
        self._steps: dict[int, Callable[[], int]] = {}

    def run(self, pc: int, budget: int, until: Container[int] = ()) -> tuple[int, int]:
        """Run at most `budget` cycles, and give the next address and the cycles done.

        It stops before a bundle whose guard fails, outside the program, and on coming to one of
        `until`. It may also stop sooner, but not before the first cycle.
        """
        if self._crs != self._state.cr_bytes:
            self._crs, self._steps = bytes(self._state.cr_bytes), {}
        steps, runs, size = self._steps, self._state.runs, len(self._code.words)
        prepared = 0
        with np.errstate(all="ignore"):
            for done in range(budget):
                try:
                    step = steps[pc]
                except KeyError:
                    prepared += 1
                    if not 0 <= pc < size or prepared > _MAX_PREPARED:
                        return pc, done
                    step = steps[pc] = compile_step(self._code.step(pc))(self._state, pc + 1)
                following = step()
                if following == REFUSED:
                    return pc, done
                runs[pc] += 1
                pc = following
                if pc in until:
                    return pc, done + 1
        return pc, budget


def evaluate(state: State, values: Sequence[Value]) -> list[Any]:
    """What values are in a state: Python integers, NumPy floats, or arrays of their own."""
    with np.errstate(all="ignore"):
        results = compile_values(tuple(values))(state, 0)()
    return [result.copy() if isinstance(result, np.ndarray) else result for result in results]
