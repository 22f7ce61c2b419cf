"""`Handle`: the symbolic tensor that a graph's body computes with."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn

import numpy as np

from ipu_graph.ir.device import Tiles, current_device
from ipu_graph.ir.indexing import one_key_per_axis, static_index, static_range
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
from ipu_graph.ir.target import check_format, needs_nx8
from ipu_graph.ir.views import (
    Broadcast,
    Buffer,
    Move,
    Repeat,
    Reshape,
    RowBuffer,
    Slice,
    Take,
    Tensor,
    Transpose,
    View,
    Window,
)
from ipu_graph.shapes import Array, DType, Shape, ShapedArray, frozen_copy
from ipu_lang.project.headers.launch_values import Term, TermOp

Bounds = tuple[Term | None, ...]
"""For each axis, how many entries are valid, if a call decides that."""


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
    inner_bounds: tuple[tuple[int, Term], ...] = ()
    """Other axes that a call bounds, each with its bound."""

    arithmetic: ClassVar[Callable[[str, Any, Any], Handle]]
    """Records `left SYMBOL right`. `ipu_graph.operators` sets it, as it is built on handles."""

    __array_ufunc__ = None

    @classmethod
    def of(cls, source: Tensor | Buffer | RowBuffer) -> Handle:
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

    @property
    def bounds(self) -> Bounds:
        known = {0: self.bound, **dict(self.inner_bounds)}
        return tuple(known.get(axis) for axis in range(self.ndim))

    @property
    def is_bounded(self) -> bool:
        return self.bound is not None or bool(self.inner_bounds)

    def with_bounds(self, bounds: Sequence[Term | None]) -> Handle:
        inner = tuple((axis, term) for axis, term in enumerate(bounds) if axis and term is not None)
        return replace(self, bound=bounds[0] if bounds else None, inner_bounds=inner)

    def valid_shape(self, values: Values) -> Shape:
        sizes = zip(self.shape, self.bounds, strict=True)
        return tuple(size if term is None else evaluate(term, values) for size, term in sizes)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        slices = [":" if term is None else f":{written(term)}" for term in self.bounds]
        bounds = ", ".join(slices if self.inner_bounds else slices[:1])
        return f"Handle({ShapedArray.of(self)})" + (f"[{bounds}]" if self.is_bounded else "")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a handle has no data while the body runs; compute with operators")

    def __bool__(self) -> NoReturn:
        raise TypeError("a handle has no data while the body runs, so it cannot be tested")

    def trimmed(self, whole: Array, values: Values) -> Array:
        """The valid part of an array of this shape."""
        return whole[tuple(map(slice, self.valid_shape(values)))] if self.is_bounded else whole

    # ---- Views

    def moved(self, shape: Shape, *moves: Move) -> Handle:
        return replace(self, view=self.view.then(*moves), shape=shape)

    def reshape(self, *shape: Any) -> Handle:
        new = np.broadcast_to(np.int8(0), self.shape).reshape(*shape).shape
        if new == self.shape:
            return self
        bounds: list[Term | None] = [None] * len(new)
        for axis, term in enumerate(self.bounds):
            if term is not None:
                bounds[self._axis_in(new, axis)] = term
        return self.moved(new, Reshape(new)).with_bounds(bounds)

    def _axis_in(self, shape: Shape, axis: int) -> int:
        """Find a bounded axis in a shape of the same size."""
        wanted = (math.prod(self.shape[:axis]), self.shape[axis])
        for new in range(len(shape)):
            if (math.prod(shape[:new]), shape[new]) == wanted and (not new or _has_inner_bounds()):
                return new
        raise ValueError(f"{self} is bounded, so a reshape to {shape} must keep axis {axis}")

    def transpose(self, *axes: Any) -> Handle:
        # The axes of this array have the sizes 0, 1, 2..., so its new shape is their new order.
        order = np.empty(range(self.ndim)).transpose(*axes).shape
        if order == tuple(range(self.ndim)):
            return self
        if self.bound is not None and order[0] != 0 and not _has_inner_bounds():
            problem = f"{self} is bounded, so a transpose must keep axis 0 first"
            raise ValueError(f"{problem}; {needs_nx8('a bound on another axis')}")
        moved = self.moved(tuple(self.shape[axis] for axis in order), Transpose(order))
        return moved.with_bounds([self.bounds[axis] for axis in order])

    def swapaxes(self, first: int, second: int) -> Handle:
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return self.transpose(order)

    def take(self, indices: Iterable[int], axis: int = 0) -> Handle:
        """The entries of an axis at indices that are fixed in the image."""
        axis = static_index(axis, self.ndim)
        rows = tuple(static_index(index, self.shape[axis]) for index in indices)
        if not rows or self.bounds[axis] is not None:
            raise IndexError(f"take needs at least one index, on an axis of {self} with no bound")
        return self.moved(
            (*self.shape[:axis], len(rows), *self.shape[axis + 1 :]), Take(rows, axis)
        )

    @property
    def T(self) -> Handle:
        return self.transpose()

    def broadcast_to(self, shape: Shape) -> Handle:
        """Copies under new leading axes, and along axes of size 1, as in NumPy."""
        shape = ShapedArray(shape, self.dtype).shape
        added = len(shape) - self.ndim
        pairs = zip(self.shape, shape[max(added, 0) :], self.bounds, strict=False)
        fits = all(old == new or (old == 1 and term is None) for old, new, term in pairs)
        if added < 0 or not fits or (added and self.is_bounded and not _has_inner_bounds()):
            raise ValueError(f"broadcasting cannot give {self} the shape {shape}")
        moves = [] if shape[added:] == self.shape else [Broadcast(shape[added:])]
        moved = self.moved(shape, *moves, *map(Repeat, reversed(shape[:added])))
        return moved.with_bounds((*[None] * added, *self.bounds))

    def __getitem__(self, key: Any) -> Handle:
        keys, handle = one_key_per_axis(key, self.ndim), self
        for axis in reversed(range(self.ndim)):
            handle = handle._indexed(axis, keys[axis])
        return handle

    def __iter__(self) -> Any:
        return (self[index] for index in range(len(self)))

    def _indexed(self, axis: int, key: Any) -> Handle:
        parts = (key.start, key.stop, key.step) if isinstance(key, slice) else (key,)
        is_per_call = any(isinstance(part, Scratchpad) for part in parts)
        if isinstance(key, slice) and all(part is None for part in parts):
            return self
        if axis and (is_per_call or self.bounds[axis] is not None):
            return self._indexed_as_first(axis, key)
        if is_per_call:
            if isinstance(key, slice):
                return self._per_call_slice(key)
            row = self._within(written(key.term), key, self.valid - 1)._window(key, 1)
            return row.reshape(self.shape[1:])
        if axis == 0 and self.bound is not None:
            return self._static_rows_of_bounded(key)
        cut = static_range(key, self.shape[axis])
        before, after = self.shape[:axis], self.shape[axis + 1 :]
        if cut != range(self.shape[axis]):
            move = Slice(axis, cut.start, None if cut.stop < 0 else cut.stop, cut.step)
            self = self.moved((*before, len(cut), *after), move)
        return self if isinstance(key, slice) else self.reshape(before + after)

    def _indexed_as_first(self, axis: int, key: Any) -> Handle:
        if not _has_inner_bounds():
            problem = f"a per-call value can index only axis 0, not axis {axis}"
            raise IndexError(f"{problem}; {needs_nx8('any other')}")
        part = self.transpose(axis, *range(axis), *range(axis + 1, self.ndim))._indexed(0, key)
        if not isinstance(key, slice):
            return part
        return part.transpose(*range(1, axis + 1), 0, *range(axis + 1, self.ndim))

    def _static_rows_of_bounded(self, key: Any) -> Handle:
        cut = static_range(key, len(self))
        if cut == range(len(self)) and isinstance(key, slice):
            return self
        ends = (key.start or 0, key.stop or -1) if isinstance(key, slice) else (key,)
        if min(ends) < 0 or cut.step < 0:
            raise IndexError(f"{self} is bounded, so count its rows from the start or its bound")
        checked = self._within("the end of a slice", cut[-1] + 1, self.valid)
        return replace(checked, bound=None)._indexed(0, key)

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
        """Without its bounds, and so with entries that hold anything."""
        return replace(self, bound=None, inner_bounds=())

    def shares_bound(self, other: Handle) -> bool:
        return same_bound(self.bound, other.bound)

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
        return replace(self.moved((rows, *self.shape[1:]), Window(start.term, rows)), bound=None)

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

    def __truediv__(self, other: Any) -> Handle:
        return Handle.arithmetic("/", self, other)

    def __rtruediv__(self, other: Any) -> Handle:
        return Handle.arithmetic("/", other, self)

    def __matmul__(self, other: Any) -> Handle:
        return Handle.arithmetic("@", self, other)

    def __rmatmul__(self, other: Any) -> Handle:
        return Handle.arithmetic("@", other, self)


def weight(array: Any, name: str | None = None, format: str | None = None) -> Handle:
    """A read-only tensor that is stored in the image. `format` is for an NX8 device."""
    data, chosen = frozen_copy(array), format and check_format(format)
    return Handle.of(Tensor("weight", name or "weight", data.shape, data.dtype, data, None, chosen))


def same_bound(first: Term | None, second: Term | None) -> bool:
    if first is None or second is None:
        return first is second
    return distance(first, second) == 0


def _has_inner_bounds() -> bool:
    return current_device().target.is_staged
