"""The actions of a staged target, whose tensors are `RowBuffer`s that lie off the tiles.

The host only encodes inputs and copies whole rows. For a launch it copies the operands' rows into a
tile, in the order in which the kernel reads them, and the results' rows back.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Values
from ipu_graph.ir.views import RowBuffer
from ipu_graph.shapes import Array, Shape
from ipu_lang.project.headers.launch_values import Term
from ipu_lang.project.headers.vertex import Vertex
from ipu_lang.source import Source

LaunchValue = Term | Callable[[Values], int]

Extent = tuple[tuple[Array, Term], ...]
"""For each bound, the coordinate of each item along its axis. A call skips the items past any."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a buffer, in any order and any number of times."""

    buffer: RowBuffer
    index: Array
    """Row numbers; `PADDING` is a row of zeros. In a launch, axis 0 counts its items."""
    is_shared: bool = False
    """Whether all items of a launch use all of the rows."""
    start: Term = 0
    count: Term | None = None
    """These two cut axis 0, as a call decides."""
    shape: Shape | None = None
    """What the debugger shows it as, if not as rows."""

    def pick(self, index: Array) -> Rows:
        return replace(self, index=index)

    def shared(self) -> Rows:
        return replace(self, is_shared=True)


@dataclass(frozen=True, eq=False)
class Part:
    """One tile's work in a launch."""

    tile: int
    inputs: Mapping[str, Rows]
    outputs: Mapping[str, Rows]
    """One that is named like an input takes its place in XMEM."""
    values: Mapping[str, LaunchValue]
    """The vertex's `scratchpad` attributes."""
    perf_estimate: Term
    extent: Extent = ()
    temps: Mapping[str, Rows] = field(default_factory=dict)
    width: Term | None = None
    """How many lanes of a multiply do useful work, on average, if that is known."""


@dataclass(frozen=True, eq=False)
class StagedLaunch:
    name: str
    source: Source
    vertex: Vertex
    parts: tuple[Part, ...]
    optimize: bool = False
    generic: str | None = None
    """The function that the activation `generic` computes."""


@dataclass(frozen=True, eq=False)
class Upload:
    """Lays out and encodes an input, with zeros past its bounds."""

    source: Handle
    target: RowBuffer


@dataclass(frozen=True, eq=False)
class RowCopy:
    source: Rows
    target: Rows
    picks: Handle | None = None
    """An integer input, whose elements pick entries of the source's axis 0."""


StagedAction = StagedLaunch | Upload | RowCopy
