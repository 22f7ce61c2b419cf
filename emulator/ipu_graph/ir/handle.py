"""`Handle`: the symbolic tensor that a graph's body computes with."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn

import numpy as np

from ipu_graph.ir.device import Tiles
from ipu_graph.ir.per_call_values import (
    Count,
    Limit,
    Scratchpad,
    Values,
    count_of,
    distance,
    evaluate,
    term_of,
    written,
)
from ipu_graph.ir.views import Buffer, Move, Repeat, Reshape, Slice, Tensor, Transpose, View, Window
from ipu_graph.shapes import Array, DType, Shape, ShapedArray, frozen_copy, integer
from ipu_lang.project.headers.launch_values import Term, TermOp


@dataclass(frozen=True, eq=False, repr=False)
class Handle:
    view: View
    shape: Shape
    dtype: DType
    tiles: Tiles = ()
    """Those that an operator follows it onto. There are none for what the host holds."""
    bound: Term | None = None
    """How many entries of axis 0 are valid, if a call decides that."""
    limits: tuple[Limit, ...] = ()
    """What its per-call slices require. A call checks them if the handle is used."""

    arithmetic: ClassVar[Callable[[str, Any, Any], Handle]]
    """Records `left SYMBOL right`. `ipu_graph.operators` sets it, as it is built on handles."""

    __array_ufunc__ = None

    @classmethod
    def of(cls, source: Tensor | Buffer) -> Handle:
        tiles = source.tiles if isinstance(source, Buffer) else ()
        return cls(View(source), source.shape, source.dtype, tiles)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def valid(self) -> Count:
        """The bound, or else the length."""
        return len(self) if self.bound is None else count_of(self.bound)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        bound = "" if self.bound is None else f"[:{written(self.bound)}]"
        return f"Handle({ShapedArray.of(self)}){bound}"

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a handle has no data while the body runs; compute with operators")

    def __bool__(self) -> NoReturn:
        raise TypeError("a handle has no data while the body runs, so it cannot be tested")

    def trimmed(self, whole: Array, values: Values) -> Array:
        """The valid part of an array of this shape."""
        return whole if self.bound is None else whole[: evaluate(self.bound, values)]

    # ---- Views

    def moved(self, shape: Shape, *moves: Move) -> Handle:
        return replace(self, view=self.view.then(*moves), shape=shape)

    def reshape(self, *shape: Any) -> Handle:
        new = np.broadcast_to(np.int8(0), self.shape).reshape(*shape).shape
        if self.bound is not None and new[:1] != self.shape[:1]:
            raise ValueError(f"{self} is bounded, so a reshape to {new} must keep axis 0")
        return self if new == self.shape else self.moved(new, Reshape(new))

    def transpose(self, *axes: Any) -> Handle:
        # The axes of this array have the sizes 0, 1, 2..., so its new shape is their new order.
        order = np.empty(range(self.ndim)).transpose(*axes).shape
        if order == tuple(range(self.ndim)):
            return self
        if self.bound is not None and order[0] != 0:
            raise ValueError(f"{self} is bounded, so a transpose must keep axis 0 first")
        return self.moved(tuple(self.shape[axis] for axis in order), Transpose(order))

    @property
    def T(self) -> Handle:
        return self.transpose()

    def broadcast_to(self, shape: Shape) -> Handle:
        """Copies under new leading axes, as of a bias for each row of a batch."""
        shape = ShapedArray(shape, self.dtype).shape
        added = len(shape) - self.ndim
        if added < 0 or shape[added:] != self.shape or (added and self.bound is not None):
            raise ValueError(f"new leading axes cannot give {self} the shape {shape}")
        return self.moved(shape, *map(Repeat, reversed(shape[:added])))

    def __getitem__(self, key: Any) -> Handle:
        keys, handle = one_key_per_axis(key, self.ndim), self
        for axis in reversed(range(self.ndim)):
            handle = handle._indexed(axis, keys[axis])
        return handle

    def __iter__(self) -> Any:
        return (self[index] for index in range(len(self)))

    def _indexed(self, axis: int, key: Any) -> Handle:
        parts = (key.start, key.stop, key.step) if isinstance(key, slice) else (key,)
        if any(isinstance(part, Scratchpad) for part in parts):
            if axis:
                raise IndexError(f"a per-call value can index only axis 0, not axis {axis}")
            if isinstance(key, slice):
                return self._per_call_slice(key)
            row = self._within(written(key.term), key, self.valid - 1)._window(key, 1)
            return row.reshape(self.shape[1:])
        if axis == 0 and self.bound is not None:
            return self._static_rows_of_bounded(key)
        cut = static_range(key, self.shape[axis])
        before, after = self.shape[:axis], self.shape[axis + 1 :]
        if len(cut) < self.shape[axis]:
            self = self.moved((*before, len(cut), *after), Slice(axis, cut.start, cut.stop))
        return self if isinstance(key, slice) else self.reshape(before + after)

    def _static_rows_of_bounded(self, key: Any) -> Handle:
        cut = static_range(key, len(self))
        if len(cut) == len(self) and isinstance(key, slice):
            return self
        ends = (key.start or 0, key.stop or -1) if isinstance(key, slice) else (key,)
        if min(ends) < 0:
            raise IndexError(f"{self} is bounded, so count its rows from the start or its bound")
        checked = self._within("the end of a slice", cut.stop, self.valid)
        return checked.whole()._indexed(0, key)

    def _per_call_slice(self, key: slice) -> Handle:
        start, stop = 0 if key.start is None else key.start, key.stop
        if (key.step is None or term_of(key.step) == 1) and stop is not None:
            first, last = term_of(start), term_of(stop)
            if first == 0:
                return self.bounded(stop)
            rows = distance(first, last)
            if isinstance(start, Scratchpad) and rows is not None and 0 < rows <= len(self):
                return self._checked_window(start, rows)
            if isinstance(start, Scratchpad) and isinstance(last, TermOp) and rows is None:
                left, *right = last.operands
                if (last.operator, left) == ("+", first):
                    return self._checked_window(start, len(self)).bounded(count_of(right[0]))
        raise IndexError(
            f"a per-call slice is x[:n], or x[start : start + rows] with 1 to {len(self)} rows"
        )

    def whole(self) -> Handle:
        """Without its bound, and so with rows that hold anything."""
        return replace(self, bound=None)

    def shares_bound(self, other: Handle) -> bool:
        if self.bound is None or other.bound is None:
            return self.bound is other.bound
        return distance(self.bound, other.bound) == 0

    def bounded(self, rows: Count) -> Handle:
        """`self[:rows]`, for a per-call `rows`."""
        bound, limits = term_of(rows), self.limits
        last = self.view.moves[-1] if self.view.moves else None
        if isinstance(last, Window) and limits and self.bound is None:
            # Only the rows that are valid have to lie inside what the window was cut from.
            end = TermOp("+", (last.start, bound))
            whole = TermOp("+", (last.start, last.rows))
            limits = tuple(
                Limit(written(end), end, limit.most) if limit.value == whole else limit
                for limit in limits
            )
        own = Limit(written(bound), bound, term_of(self.valid))
        return replace(self, bound=bound, limits=(*limits, own))

    def _checked_window(self, start: Scratchpad[Any], rows: int) -> Handle:
        checked = self._within(f"{start} + rows", start + rows, self.valid)
        return checked._within(str(start), start, self.valid)._window(start, rows)

    def _window(self, start: Scratchpad[Any], rows: int) -> Handle:
        return self.moved((rows, *self.shape[1:]), Window(start.term, rows)).whole()

    def _within(self, label: str, value: Count, most: Count) -> Handle:
        return replace(self, limits=(*self.limits, Limit(label, term_of(value), term_of(most))))

    # ---- Arithmetic

    def __neg__(self) -> Handle:
        return Handle.arithmetic("*", self, -1)

    def __add__(self, other: Any) -> Handle:
        return Handle.arithmetic("+", self, other)

    def __radd__(self, other: Any) -> Handle:
        return Handle.arithmetic("+", other, self)

    def __sub__(self, other: Any) -> Handle:
        return Handle.arithmetic("-", self, other)

    def __rsub__(self, other: Any) -> Handle:
        return Handle.arithmetic("-", other, self)

    def __mul__(self, other: Any) -> Handle:
        return Handle.arithmetic("*", self, other)

    def __rmul__(self, other: Any) -> Handle:
        return Handle.arithmetic("*", other, self)

    def __matmul__(self, other: Any) -> Handle:
        return Handle.arithmetic("@", self, other)

    def __rmatmul__(self, other: Any) -> Handle:
        return Handle.arithmetic("@", other, self)


def weight(array: Any) -> Handle:
    """A read-only tensor that is stored in the image, on the tiles that use it."""
    data = frozen_copy(array)
    return Handle.of(Tensor("weight", "weight", data.shape, data.dtype, data))


def one_key_per_axis(key: Any, ndim: int) -> list[Any]:
    keys = list(key) if isinstance(key, tuple) else [key]
    gap = next((at for at, part in enumerate(keys) if part is Ellipsis), len(keys))
    del keys[gap : gap + 1]
    if len(keys) > ndim:
        raise IndexError(f"{len(keys)} indices are too many for {ndim} axes")
    return keys[:gap] + [slice(None)] * (ndim - len(keys)) + keys[gap:]


def static_range(key: Any, size: int) -> range:
    """The entries that an integer or a unit-step slice picks. Raises `IndexError`."""
    if isinstance(key, slice):
        cut = range(size)[key]
        if cut.step != 1 or not cut:
            raise IndexError(f"a slice needs a step of 1 and at least one entry; this is {cut}")
        return cut
    index = static_index(key, size)
    return range(index, index + 1)


def static_index(key: Any, size: int) -> int:
    """Counted from the start. Raises `IndexError`."""
    try:
        index = integer(key, "an index")
    except TypeError as error:
        raise IndexError(*error.args) from None
    if not -size <= index < size:
        raise IndexError(f"index {index} is outside an axis of {size}")
    return index % size
