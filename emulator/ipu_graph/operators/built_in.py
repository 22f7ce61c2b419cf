"""The base of the shipped operators, which have a lowering of their own on a staged target."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from ipu_graph.ir.device import current_device
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Count, count_of
from ipu_graph.ir.target import check_format, needs_nx8
from ipu_graph.operators.base import Operator, tunable
from ipu_graph.staging.launching import Placement
from ipu_graph.verify import SUMS, Tolerance


class BuiltIn(Operator):
    """`lower` takes the operands with their bounds, and gives the result with its own."""

    format: str | None = tunable()
    """On an NX8 device, how the result is stored."""
    keep_remainder: bool = tunable(False)
    """On 2026.10, also store what rounding lost, for sums and normalisations to read."""

    lower: ClassVar[Callable[..., Handle] | None] = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if (
            "build" in vars(cls)
            and "lower" not in vars(cls)
            and cls.__module__.split(".")[0] != "ipu_graph"
        ):
            cls.lower = None  # a user's subclass that builds otherwise

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format is not None:
            check_format(self.format)

    def _lowering(self) -> Callable[..., Any] | None:
        if is_staged():
            return self.lower
        if not hasattr(self, "build"):
            raise NotImplementedError(needs_nx8(self.name))
        return None

    @property
    def _at(self) -> Placement:
        at = Placement.of(self.name, self._tiles, self.format)
        return replace(at, keep_remainder=self.keep_remainder)


class Approximate(BuiltIn):
    """One whose float32 result is rounded more than once."""

    def tolerance(self) -> Tolerance:
        return SUMS


def is_staged() -> bool:
    return current_device().target.is_staged


def valid_size(x: Handle, axes: Sequence[int] | None = None) -> Count:
    """Count the elements within a tensor's bounds, over some axes or all."""
    sizes = [
        size if term is None else count_of(term)
        for size, term in zip(x.shape, x.bounds, strict=True)
    ]
    return math.prod(sizes if axes is None else [sizes[axis] for axis in axes])
