"""Elementwise sums and maxima of products, with NumPy's broadcasting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ipu_graph.ir.handle import Bounds, Handle, same_bound
from ipu_graph.ir.staged_actions import Rows
from ipu_graph.shapes import Shape, lines_per_row
from ipu_graph.staging.launching import Number, Placement, factor_word, launch_by_row, ones
from ipu_graph.staging.operands import (
    broadcast_rows,
    common_format,
    mask_rows,
    rows_of,
    stored_addresses,
    without_repeats,
)

_ROW_NAMES, _CONSTANT_NAMES = "xyzuvw", "abc"
WHERE_SET, WHERE_CLEAR, EVERYWHERE = range(3)
"""The lanes of a mask in which a term counts."""


@dataclass(frozen=True)
class Term:
    """A product of two tensors, of a tensor and a number, or of 1 and a number."""

    left: Handle | None
    right: Handle | Number = 1.0
    is_negated: bool = False
    where: int = WHERE_SET

    def __neg__(self) -> Term:
        return replace(self, is_negated=not self.is_negated)

    @property
    def tensors(self) -> list[Handle]:
        return [factor for factor in (self.left, self.right) if isinstance(factor, Handle)]


def combine(
    at: Placement,
    *terms: Term,
    maximum: bool = False,
    function: str = "identity",
    mask: Handle | None = None,
    pad: str = "zero",
) -> Handle:
    """Apply a function to the sum, or the maximum, of some terms.

    Where the mask leaves a term out, that term is `pad`.
    """
    tensors = list(dict.fromkeys(tensor for term in terms for tensor in term.tensors))
    shape, bounds = broadcast_shape(at.name, [*tensors, *([] if mask is None else [mask])])
    full = shape or (1,)
    order = _axis_order(tensors, full)

    def arranged(x: Handle) -> Handle:
        return without_repeats(x.reshape((1,) * (len(full) - x.ndim) + x.shape)).transpose(order)

    result = at.sum_buffer(tuple(full[axis] for axis in order), function)
    operands = _Operands(at, result.shape, terms, {x: arranged(x) for x in tensors})
    words = [operands.spell(term, maximum, is_masked=mask is not None) for term in terms]
    if mask is not None:
        operands.rows["mask"] = mask_rows(at, arranged(mask), result.shape)
    computed = launch_by_row(
        at,
        "elementwise",
        result,
        tuple(bounds[axis] for axis in order) if shape else (),
        operands.rows,
        {name: factor_word(number) for name, number in operands.constants.items()},
        len(terms),
        function,
        terms=", ".join(words),
        pad="none" if mask is None else pad,
    )
    return computed.transpose(np.argsort(order).tolist()).reshape(shape)


def broadcast_shape(name: str, tensors: Sequence[Handle]) -> tuple[Shape, Bounds]:
    """Raises `ValueError` unless the tensors' shapes and bounds fit together."""
    try:
        shape = np.broadcast_shapes(*(x.shape for x in tensors))
    except ValueError:
        shapes = " and ".join(str(x.shape) for x in tensors)
        raise ValueError(f"{name} cannot broadcast the shapes {shapes}") from None
    bounds = []
    for axis in range(-len(shape), 0):
        spanning = [
            x
            for x in tensors
            if x.ndim >= -axis and (x.shape[axis] > 1 or x.bounds[axis] is not None)
        ]
        for x in spanning[1:]:
            if not same_bound(x.bounds[axis], spanning[0].bounds[axis]):
                raise ValueError(
                    f"{name} needs operands with the same bound, not {spanning[0]} and {x}"
                )
        bounds.append(spanning[0].bounds[axis] if spanning else None)
    return shape, tuple(bounds)


def lane_axis(x: Handle) -> int | None:
    """Find the axis that lies along the lanes, in a tensor that is already stored."""
    if (addresses := stored_addresses(x)) is None:
        return None
    origin = addresses.flat[0]
    for axis in reversed(range(x.ndim)):
        neighbour = tuple(int(other == axis) for other in range(x.ndim))
        if x.shape[axis] > 1 and addresses[neighbour] == origin + 1:
            return axis
    return None


def _axis_order(tensors: Sequence[Handle], shape: Shape) -> list[int]:
    """Put last the axis that a stored operand has along its lanes, so that nothing must move."""
    largest_first = sorted(tensors, key=lambda x: -x.size)
    found = ((x, lane_axis(x)) for x in largest_first)
    last = next(
        (len(shape) - x.ndim + axis for x, axis in found if axis is not None), len(shape) - 1
    )
    return [*(axis for axis in range(len(shape)) if axis != last), last]


class _Operands:
    """Names the factors of the kernel's terms, and collects their rows and constants."""

    def __init__(
        self, at: Placement, shape: Shape, terms: Sequence[Term], arranged: dict[Handle, Handle]
    ) -> None:
        self.rows: dict[str, Rows] = {}
        self.constants: dict[str, Number] = {}
        self._at, self._shape, self._arranged = at, shape, arranged
        self._names: dict[tuple[Handle, bool], str] = {}
        self._partners = {x: [x] for x in arranged}
        """The tensors that must share a format with each, as they are factors of one product."""
        for term in terms:
            group = list(dict.fromkeys(y for x in term.tensors for y in self._partners[x]))
            self._partners |= dict.fromkeys(group, group)

    def spell(self, term: Term, maximum: bool, *, is_masked: bool) -> str:
        left, right, is_negated = term.left, term.right, term.is_negated
        if isinstance(right, Handle):
            assert left is not None and not (maximum and is_negated)
            if self._is_scalar(left):
                left, right = right, left
            factors = [self._tensor(left, False), self._tensor(right, self._is_scalar(right))]
        else:
            if not callable(right) and (is_negated if maximum else right < 0):
                right, is_negated = -right, not is_negated  # an unsigned constant has a bit more
            factors = [self._one() if left is None else self._tensor(left, self._is_scalar(left))]
            factors.append(self._constant(right))
        accumulation = "MAX" if maximum else "SUB" if is_negated else "ADD"
        return " ".join([accumulation, *factors, *([str(term.where)] if is_masked else [])])

    def _is_scalar(self, x: Handle) -> bool:
        return self._arranged[x].shape[-1] < self._shape[-1]

    def _tensor(self, x: Handle, as_scalar: bool) -> str:
        if (x, as_scalar) not in self._names:
            name = self._names[x, as_scalar] = _ROW_NAMES[len(self._names)]
            arranged, format = self._arranged[x], common_format(self._partners[x])
            if as_scalar:
                rows = rows_of(self._at, arranged, format)
                grid = (*self._shape[:-1], lines_per_row(self._shape))
                self.rows[name] = rows.pick(np.broadcast_to(rows.index, grid))
            else:
                self.rows[name] = broadcast_rows(self._at, arranged, self._shape, format)
        return self._names[x, as_scalar] + ("[0]" if as_scalar else "")

    def _one(self) -> str:
        self.rows["one"] = ones()
        return "one"

    def _constant(self, number: Number) -> str:
        if number == 1:
            return "1"
        name = _CONSTANT_NAMES[len(self.constants)]
        self.constants[name] = number
        return name
