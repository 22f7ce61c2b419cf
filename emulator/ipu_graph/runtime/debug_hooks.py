"""The hook through which a debugger takes over the tiles of a launch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_emu.user_code.stacks import Caller
from ipu_graph.ir.per_call_values import Values
from ipu_graph.shapes import LINE_BYTES, Array, DType, Shape, lane_offsets
from ipu_lang.isa.values import LANES


@dataclass(frozen=True)
class Shard:
    """An operand in one tile's XMEM."""

    address: int
    shape: Shape
    dtype: DType
    qf: int | None = None
    """Its format, if it is in NX8."""
    format: str = "fp32"
    is_input: bool = True
    is_output: bool = False
    is_alias: bool = False
    """Whether it repeats an operand, under the name that a model gives its tensor."""

    @property
    def offsets(self) -> Array:
        """The address of each element."""
        if self.qf is not None:
            return np.asarray(self.address + lane_offsets(self.shape))
        line, lane = divmod(lane_offsets(self.shape), LANES)
        return np.asarray(self.address + line * LINE_BYTES + lane * self.dtype.itemsize)


@dataclass(frozen=True)
class TileRun:
    tile: int
    machine: Machine
    """Set up, at cycle 0."""
    max_cycles: int
    step: str
    operands: Mapping[str, Shard]
    values: Values
    """The call's per-call values, and the vertex's on this tile."""
    callers: tuple[Caller, ...]
    """The lines of the body that recorded the step, innermost first. A lone call has none."""
    layer: str = ""
    """The step's scope, if it has one."""
    kernel: str = ""


Interceptor = Callable[[Sequence[TileRun]], Sequence[Stop]]
"""Runs all tiles of a launch, on the calling thread, and stops each as a driver would."""

_installed: list[Interceptor] = []


@contextmanager
def intercepted(interceptor: Interceptor) -> Iterator[None]:
    """Give it the launches of all threads, in place of any driver or executor."""
    _installed.append(interceptor)
    try:
        yield
    finally:
        _installed.remove(interceptor)


def current_interceptor() -> Interceptor | None:
    return _installed[-1] if _installed else None
