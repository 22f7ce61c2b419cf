"""`IpuDevice`: the number of tiles, their revision and format, and the backend that runs them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Executor
from contextvars import ContextVar
from dataclasses import dataclass, field

from ipu_graph.ir.target import Target, target_for
from ipu_graph.shapes import integer
from ipu_lang.isa import VERTEX_DEFAULT

Tiles = tuple[int, ...]


@dataclass(frozen=True)
class IpuDevice:
    """A description only: each compiled graph makes its own tiles. `with` makes it current."""

    num_tiles: int = 16
    backend: str = "ipu"
    """`ipu` runs kernels on emulated cores; `cpu` runs each step's reference in NumPy."""
    executor: Executor | None = None
    """Runs the launches in place of this process's threads. The caller shuts it down."""
    isa: str = field(default=VERTEX_DEFAULT, repr=False)
    format: str | None = field(default=None, repr=False)
    """On 2026.10, how tensors are stored: `nx8` (the default), `fp32`, or a format such as `e2`."""

    def __post_init__(self) -> None:
        if integer(self.num_tiles, "num_tiles") < 1:
            raise ValueError(f"a device needs at least one tile, not {self.num_tiles}")
        check_backend(self.backend)
        target_for(self.isa, self.format)
        if not isinstance(self.executor, Executor | None):
            given = type(self.executor).__name__
            raise TypeError(
                f"executor must be a concurrent.futures.Executor, not {given}; "
                "a Dask client gives one with get_executor()"
            )

    @property
    def target(self) -> Target:
        return target_for(self.isa, self.format)

    def __enter__(self) -> IpuDevice:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _entered.set(_entered.get()[:-1])

    def checked(self, tiles: Iterable[int]) -> Tiles:
        """Raises `ValueError` unless these are distinct tiles of this device."""
        ids = tile_ids(tiles)
        if (last := max(ids)) >= self.num_tiles:
            raise ValueError(
                f"there is no tile {last}: the device has {self.num_tiles}; "
                f"ask for more with IpuDevice(num_tiles={last + 1})"
            )
        return ids


def current_device(default: IpuDevice | None = None) -> IpuDevice:
    """That of the innermost `with`; or else `default`, or else 16 emulated tiles."""
    entered = _entered.get()
    return entered[-1] if entered else default or _DEFAULT


def check_backend(backend: str) -> None:
    if backend not in ("ipu", "cpu"):
        raise ValueError(f"unknown backend {backend!r}; choose ipu or cpu")


def tile_ids(tiles: Iterable[int]) -> Tiles:
    """Raises `ValueError` unless these could be distinct tiles of some device."""
    if not isinstance(tiles, Iterable):
        raise TypeError(f"tiles must be a sequence of tile ids, not {tiles!r}")
    ids = tuple(integer(tile, "a tile id") for tile in tiles)
    if not ids:
        raise ValueError("at least one tile is needed")
    if min(ids) < 0:
        raise ValueError(f"there is no tile {min(ids)}: ids start at 0")
    if len(set(ids)) < len(ids):
        raise ValueError(f"tile {Counter(ids).most_common(1)[0][0]} is repeated")
    return ids


_DEFAULT = IpuDevice()
_entered = ContextVar[tuple[IpuDevice, ...]]("devices", default=())
