"""`Primitive`: an operation that `tile_map` can run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from ipu_graph.ir.device import Tiles
from ipu_graph.ir.handle import Handle
from ipu_graph.shapes import Array, DType
from ipu_graph.verify import Tolerance

Attributes = Mapping[str, Any]


class Primitive(ABC):
    name: str
    is_sum = False
    """Whether its terms may cancel, so that its error is relative to their magnitudes."""

    @abstractmethod
    def launch(self, args: Sequence[Handle], tiles: Tiles, attrs: Attributes) -> Sequence[Handle]:
        """Record it on each shard of `args`, whose axis 0 belongs on `tiles`."""

    @abstractmethod
    def lower(self, args: Sequence[Handle], tiles: Tiles, attrs: Attributes) -> Sequence[Handle]:
        """The same, on a staged target."""

    @abstractmethod
    def reference(self, shards: Sequence[Array], attrs: Attributes) -> Sequence[Array]:
        """What it gives for one shard of each argument."""

    @abstractmethod
    def tolerance(self) -> Tolerance:
        """For results in float32. Integers are exact."""

    def document(self, text: str | None) -> None:
        """Give it a docstring of its own, for `help`."""
        vars(self)["__doc__"] = text

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(f"a primitive cannot be called directly; write tile_map({self}, ...)")

    def __repr__(self) -> str:
        return f"{self.name}_p"


def check_alike(name: str, operands: Sequence[Handle], dtypes: Sequence[DType]) -> None:
    """Raises `TypeError` unless all operands have the same one of `dtypes`."""
    found = list(dict.fromkeys(operand.dtype for operand in operands))
    if len(found) > 1:
        raise TypeError(f"{name} needs operands of one dtype, not {' and '.join(map(str, found))}")
    if found[0] not in dtypes:
        raise TypeError(f"{name} takes {' or '.join(map(str, dtypes))}, not {found[0]}")
