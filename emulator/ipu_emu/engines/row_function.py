"""Evaluation of values on many rows outside a program, compiled if that pays."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ipu_emu.engines.numpy.interpreter import evaluate
from ipu_emu.engines.numpy.ops import Array
from ipu_emu.engines.state import State
from ipu_emu.engines.tiering import warn_of_interpreting
from ipu_lang.isa import HOST_DEFAULT, REVISIONS
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.values import Value

_ROWS_WORTH_COMPILING = 2000
_ROWS_AT_ONCE = 1 << 16  # so that Ctrl-C is seen


class RowFunction:
    """`results` are functions of the contents of `inputs`."""

    def __init__(self, inputs: Sequence[Storage], results: Sequence[Value]) -> None:
        self._inputs, self._results = tuple(inputs), tuple(results)
        self._rows_so_far = 0
        self._compiled: Callable[[Sequence[Array]], None] | None = None

    def __call__(self, *arrays: Array) -> list[Array]:
        """Each array, and each result, has a row for each evaluation."""
        count = len(arrays[0])
        inputs = [
            np.ascontiguousarray(array, storage.kind.value).reshape(count, storage.count)
            for storage, array in zip(self._inputs, arrays, strict=True)
        ]
        outputs = [np.empty((count, max(v.lanes, 1)), v.kind.value) for v in self._results]
        self._rows_so_far += count
        if self._compiled is None and self._rows_so_far >= _ROWS_WORTH_COMPILING:
            self._compiled = self._compile()
        run = self._compiled or self._interpret
        for start in range(0, count, _ROWS_AT_ONCE):
            run([array[start : start + _ROWS_AT_ONCE] for array in (*inputs, *outputs)])
        return outputs

    def _compile(self) -> Callable[[Sequence[Array]], None]:
        try:
            from ipu_emu.engines.llvm.outlining import Routine
            from ipu_emu.engines.llvm.row_loop import RowLoop

            return RowLoop(Routine(tuple(map(contents, self._inputs)), self._results))
        except Exception as error:  # not installed, or a system that forbids generated code
            warn_of_interpreting(error)
            return self._interpret

    def _interpret(self, arrays: Sequence[Array]) -> None:
        state = State(REVISIONS[HOST_DEFAULT])
        outputs = arrays[len(self._inputs) :]
        for row in range(len(arrays[0])):
            for storage, array in zip(self._inputs, arrays, strict=False):
                state.array(storage)[:] = array[row]
            for output, result in zip(outputs, evaluate(state, self._results), strict=True):
                output[row] = result
