"""Slices of the machine's state, which can be read, written and watched."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ipu_debug.errors import DebugError
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Watch
from ipu_emu.engines.numpy.interpreter import evaluate
from ipu_emu.engines.state import State
from ipu_lang.isa import Revision
from ipu_lang.isa.registers import Mode
from ipu_lang.isa.values import LANES, U8, const

Array = NDArray[Any]

MAX_ELEMENTS = 1 << 20
"""In one value of an expression."""
_MAX_WATCHES = 16


@dataclass(frozen=True)
class ElementFormat:
    name: str
    dtype: str
    """NumPy's name for the bytes of an element."""
    table: Callable[[int], Array] | None = None
    """For bytes that are codes: what each code stands for in the row of that number."""

    @property
    def size(self) -> int:
        return np.dtype(self.dtype).itemsize


def plain(dtype: str) -> ElementFormat:
    return ElementFormat(dtype, dtype)


@dataclass(frozen=True, eq=False)
class StateSlice:
    machine: Machine
    register: str
    """A whole register, or a memory."""
    offsets: range | Array
    """Of each element's first byte. With no dimensions, this is a single element."""
    format: ElementFormat

    @classmethod
    def run(cls, machine: Machine, register: str, span: range, format: ElementFormat) -> StateSlice:
        """The elements that lie back to back in some bytes."""
        size = len(machine.view(register))
        if span.start < 0 or span.stop > size:
            raise DebugError(
                f"bytes {span.start:#x} to {span.stop:#x} are out of bounds: "
                f"{register} ends at {size:#x}"
            )
        last = span.stop - format.size
        return cls(machine, register, range(span.start, last + 1, format.size), format)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.offsets),) if isinstance(self.offsets, range) else self.offsets.shape

    @property
    def type(self) -> str:
        return self.format.name + (str(list(self.shape)) if self.shape else "")

    @property
    def span(self) -> range:
        """The bytes from the lowest of its own to the highest."""
        offsets = self.offsets
        if 0 in self.shape:
            return range(0)
        ends = np.array([offsets[0], offsets[-1]]) if isinstance(offsets, range) else offsets
        return range(int(ends.min()), int(ends.max()) + self.format.size)

    @property
    def is_contiguous(self) -> bool:
        """Whether its elements lie back to back, in ascending order."""
        offsets = self.offsets
        if isinstance(offsets, range):
            return len(offsets) < 2 or offsets.step == self.format.size
        return bool(np.all(np.diff(offsets.reshape(-1)) == self.format.size))

    def __getitem__(self, index: Any) -> StateSlice:
        steps: tuple[Any, ...] = index if isinstance(index, tuple) else (index,)
        if len(steps) > len(self.shape) or any(isinstance(step, str) for step in steps):
            raise DebugError(f"{self.type} takes {len(self.shape) or 'no'} numeric indices")
        for step, length in zip(steps, self.shape, strict=False):
            if isinstance(step, int) and not -length <= step < length:
                raise DebugError(f"index {step} is out of bounds: the last is {length - 1}")
        offsets = self.offsets
        picked = offsets[steps[0]] if isinstance(offsets, range) else offsets[steps]
        return replace(self, offsets=picked if isinstance(picked, range) else np.asarray(picked))

    def read(self) -> Any:
        """An array, or a NumPy scalar. Integers are widened, so that arithmetic is exact."""
        offsets = self._listed()
        values = self._bytes[self._indices(offsets)].view(self.format.dtype)[..., 0]
        if table := self.format.table:
            codes, rows = values, offsets // LANES
            values = np.empty(codes.shape, np.float32)
            distinct, which = np.unique(rows, return_inverse=True)
            if distinct.size:
                tables = np.stack([table(row) for row in distinct.tolist()])
                values[...] = tables[which.reshape(codes.shape), codes]
        return (values if values.dtype.kind == "f" else values.astype(np.int64))[()]

    def encoded(self, value: object) -> Array:
        """The bytes that would hold a value, or the nearest that the format has."""
        if not isinstance(value, int | float | np.number | np.ndarray):
            raise DebugError("the value must be a number or a vector")
        if 0 in self.shape:
            raise DebugError("the slice is empty, so there is nothing to set")
        if np.shape(value) not in ((), self.shape):
            raise DebugError(f"{list(np.shape(value))} values do not fit in {self.type}")
        offsets, dtype = self._listed(), np.dtype(self.format.dtype)
        numbers = np.broadcast_to(np.asarray(value, np.float64), offsets.shape)
        with np.errstate(all="ignore"):
            if table := self.format.table:
                pairs = zip(offsets.flat, numbers.flat, strict=True)
                numbers = np.array([_nearest(table(int(at) // LANES), n) for at, n in pairs])
            elif dtype.kind != "f":
                numbers = _integers(numbers, 8 * dtype.itemsize)
            return np.ascontiguousarray(numbers.astype(dtype)).reshape(-1).view(np.uint8)

    def write(self, data: Array) -> None:
        self._bytes[self._indices(self._listed()).reshape(-1)] = data

    def watches(self) -> tuple[Watch, ...]:
        """One for each run of bytes; or, for many runs, one from the first to the last."""
        spans, size = [self.span], self.format.size
        if not (isinstance(self.offsets, range) and abs(self.offsets.step) == size):
            starts = np.unique(self._listed())
            runs = np.split(starts, np.flatnonzero(np.diff(starts) > size)[:_MAX_WATCHES] + 1)
            if starts.size and len(runs) <= _MAX_WATCHES:
                spans = [range(int(run[0]), int(run[-1]) + size) for run in runs]
        return tuple(self.machine.watch(self.register, s.start, len(s)) for s in spans if s)

    @property
    def _bytes(self) -> Array:
        return np.frombuffer(self.machine.view(self.register), np.uint8)

    def _indices(self, offsets: Array) -> Array:
        return offsets[..., None] + np.arange(self.format.size)

    def _listed(self) -> Array:
        offsets = self.offsets
        if (count := len(offsets) if isinstance(offsets, range) else offsets.size) > MAX_ELEMENTS:
            raise DebugError(
                f"{count} elements are too many: select at most {MAX_ELEMENTS} at once"
            )
        if isinstance(offsets, range):
            return np.arange(offsets.start, offsets.stop, offsets.step).astype(np.int64, copy=False)
        return offsets


def element_format(
    machine: Machine, register: str, format_word: Callable[[], int]
) -> ElementFormat:
    """How the present mode reads the elements of a multiplier input or of XMEM."""
    revision, mode = machine.revision, machine.mode
    if mode.scaling and f"{register}_meta" in revision.places:
        meta, word = machine.view(f"{register}_meta").cast("H"), format_word()

        def table(row: int) -> Array:
            return scaled_values(machine, word, meta[row] if row < len(meta) else 0)

        return ElementFormat(mode.name, mode.element.value, table)
    if mode.decoder:
        return ElementFormat(
            mode.name, mode.element.value, lambda _: _values_of_codes(revision, mode)
        )
    return plain(mode.element.value)


def scaled_values(machine: Machine, format_word: int, meta: int) -> Array:
    """What each code stands for in a row with this metadata."""
    return _values_of_codes(machine.revision, machine.mode, format_word, meta)


@lru_cache(maxsize=4096)
def _values_of_codes(revision: Revision, mode: Mode, format_word: int = 0, meta: int = 0) -> Array:
    codes, state = const(range(256), U8), State(revision)
    if mode.scaling:
        if not evaluate(state, [mode.scaling.is_legal(const(format_word))])[0]:
            format_word = mode.scaling.usual_format
        values = mode.scaling.decode(codes, const(format_word), const(meta))
    else:
        values = mode.decode(codes)
    return np.asarray(evaluate(state, [values])[0])


def _nearest(table: Array, number: float) -> int:
    exact = np.flatnonzero((table == number) | (np.isnan(table) & np.isnan(number)))
    if exact.size:
        return int(exact[0])
    if not np.isfinite(number):
        raise DebugError(f"this format cannot hold {number}")
    finite = table[np.isfinite(table)]
    return int(np.nanargmin(np.abs(table - np.clip(number, finite.min(), finite.max()))))


def _integers(numbers: Array, bits: int) -> Array:
    """Signed or not, as in the configuration of a register."""
    low, high = -(1 << bits - 1), (1 << bits) - 1
    if not np.all((numbers >= low) & (numbers <= high) & (numbers == np.rint(numbers))):
        raise DebugError(f"the value must be an integer from {low} to {high}")
    return numbers.astype(np.int64)
