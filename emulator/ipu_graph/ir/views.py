"""Tensors, the buffers that hold them on tiles, and views that rearrange either.

A view is a list of NumPy rearrangements. Applied to data it gives the data. Applied to the
addresses of a buffer's elements it tells where each one is, and so whether anything must move.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ipu_graph.ir.device import Tiles
from ipu_graph.ir.per_call_values import Values, evaluate
from ipu_graph.shapes import FLOAT32, Array, DType, Shape, lane_offsets, lines_in
from ipu_lang.project.headers.launch_values import Term

PADDING = -1
"""What a view gives for an element that its source does not have."""
MASK = "mask"
"""A format for `LD.MASK`. Mask 0 has the lanes that are not zero, 1 the others, and 2 all."""
PIECES = "pieces"
"""Another, in which each of the eight masks has the lanes that hold its number."""
TILE_STRIDE = 1 << 40
"""An element's address is its tile times this, plus its lane offset in the buffer."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value of a graph, wherever it is kept."""

    role: Literal["input", "weight", "state", "result"]
    name: str
    shape: Shape
    dtype: DType
    data: Array | None = field(default=None, repr=False)
    """Of a weight."""
    home: View | None = field(default=None, repr=False)
    """Where a state or a result is. Inputs and weights come from the host."""
    format: str | None = None
    """The NX8 format that was asked for."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """Room for one shard on each of some tiles, at the same address on all."""

    name: str
    tiles: Tiles
    shard: Shape
    dtype: DType
    role: Literal["working", "constant", "state"] = "working"
    data: Array | None = field(default=None, repr=False)
    """Of a constant."""
    within: tuple[Buffer, int] | None = field(default=None, repr=False)
    """The buffer of which this is a part, and the line of it at which this starts."""
    is_replicated: bool = False

    @property
    def shape(self) -> Shape:
        return (len(self.tiles), *self.shard)

    @property
    def lines(self) -> int:
        return lines_in(self.shard)

    def root(self) -> tuple[Buffer, int]:
        """The buffer that has room of its own, and the line of it at which this one starts."""
        if self.within is None:
            return self, 0
        root, line = self.within[0].root()
        return root, line + self.within[1]

    def addresses(self) -> Array:
        return np.add.outer(np.array(self.tiles, np.int64) * TILE_STRIDE, lane_offsets(self.shard))


@dataclass(frozen=True, eq=False)
class RowBuffer:
    """A tensor of a staged target: encoded rows of 128 lanes, with its last axis along them."""

    name: str
    shape: Shape
    format: str
    """`MASK`, `PIECES` or an NX8 format, in place of which an fp32 device stores floats."""
    role: Literal["working", "constant", "state"] = "working"
    constant: View | None = field(default=None, repr=False)
    """The view of a weight that it holds."""
    dtype: DType = FLOAT32
    remainder: RowBuffer | None = field(default=None, repr=False)
    """What rounding lost of each element, if that is stored too."""

    @property
    def rows(self) -> int:
        return lines_in(self.shape)

    def addresses(self) -> Array:
        return lane_offsets(self.shape)

    def row_numbers(self) -> Array:
        """Its rows, in its shape but with one entry for each 128 elements of the last axis."""
        return np.arange(self.rows).reshape(*self.shape[:-1], -1)


@dataclass(frozen=True)
class View:
    source: Tensor | Buffer | RowBuffer
    moves: tuple[Move, ...] = ()

    def then(self, *moves: Move) -> View:
        return View(self.source, self.moves + moves)

    def lowered(self) -> View:
        """The same elements, as a view of a buffer, an input or a weight."""
        home = self.source.home if isinstance(self.source, Tensor) else None
        return home.then(*self.moves) if home else self

    @property
    def remainder(self) -> RowBuffer | None:
        """The buffer that keeps what rounding lost of the viewed one, if any does."""
        source = self.lowered().source
        return source.remainder if isinstance(source, RowBuffer) else None

    @property
    def is_static(self) -> bool:
        return not any(isinstance(move, Window) for move in self.moves)

    @property
    def keeps_order(self) -> bool:
        """Whether it is certain that each element it has keeps its index, counted flat."""
        return all(
            isinstance(move, Reshape | Pad) or (isinstance(move, Slice) and move.is_prefix)
            for move in self.moves
        )

    def shape(self) -> Shape:
        array = np.broadcast_to(np.int8(0), self.source.shape)
        for move in self.moves:
            if isinstance(move, Window):
                array = np.broadcast_to(np.int8(0), (move.rows, *array.shape[1:]))
            else:
                array = move.apply(array, {})
        return tuple(array.shape)

    def of(self, array: Array, values: Values) -> Array:
        """The view of an array that has the source's shape."""
        for move in self.moves:
            array = move.apply(array, values)
        return array

    def assign(self, array: Array, data: Array, values: Values) -> None:
        """Put `data` in the first rows of the view of an array."""
        rows = slice(len(data)) if data.ndim else ...
        part = self.of(array, values)
        if np.may_share_memory(part, array):
            part[rows] = data
        else:
            array.flat[self.of(np.arange(array.size).reshape(array.shape), values)[rows]] = data


@dataclass(frozen=True)
class Reshape:
    shape: Shape

    def apply(self, array: Array, values: Values) -> Array:
        return array.reshape(self.shape)


@dataclass(frozen=True)
class Transpose:
    axes: tuple[int, ...]

    def apply(self, array: Array, values: Values) -> Array:
        return array.transpose(self.axes)


@dataclass(frozen=True)
class Slice:
    axis: int
    start: int
    stop: int | None
    step: int = 1

    @property
    def is_prefix(self) -> bool:
        return self.axis == self.start == 0 and self.step == 1

    def apply(self, array: Array, values: Values) -> Array:
        return array[(slice(None),) * self.axis + (slice(self.start, self.stop, self.step),)]


@dataclass(frozen=True)
class Window:
    """Rows from a per-call start. One that is bounded may hang over the end."""

    start: Term
    rows: int

    def apply(self, array: Array, values: Values) -> Array:
        start = evaluate(self.start, values)
        return Pad(self.rows).apply(array[start : start + self.rows], values)


@dataclass(frozen=True)
class Pad:
    rows: int

    def apply(self, array: Array, values: Values) -> Array:
        if len(array) == self.rows:
            return array
        padded = np.full((self.rows, *array.shape[1:]), PADDING, array.dtype)
        padded[: len(array)] = array
        return padded


@dataclass(frozen=True)
class Take:
    rows: tuple[int, ...]
    axis: int = 0

    def apply(self, array: Array, values: Values) -> Array:
        return array.take(self.rows, axis=self.axis)


@dataclass(frozen=True)
class Repeat:
    """Copies under a new axis 0."""

    times: int

    def apply(self, array: Array, values: Values) -> Array:
        if self.times == 1:
            return array[None]
        return np.broadcast_to(array, (self.times, *array.shape))


@dataclass(frozen=True)
class Broadcast:
    shape: Shape

    def apply(self, array: Array, values: Values) -> Array:
        return np.broadcast_to(array, self.shape)


@dataclass(frozen=True, eq=False)
class Select:
    """Any elements, by their flat indices. `PADDING` gives a zero, whose address is `PADDING`."""

    indices: Array

    def apply(self, array: Array, values: Values) -> Array:
        zero = PADDING if array.dtype == np.int64 else 0
        return np.append(array, np.array(zero, array.dtype))[self.indices]


Move = Reshape | Transpose | Slice | Window | Pad | Take | Repeat | Broadcast | Select
