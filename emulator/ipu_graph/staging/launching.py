"""Cutting a kernel's work into launches that fit a tile, and dealing them out to tiles."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ipu_graph.errors import CompileError
from ipu_graph.ir.device import Tiles, current_device
from ipu_graph.ir.handle import Bounds, Handle, weight
from ipu_graph.ir.per_call_values import Count, Values, clamp, count_of, term_of
from ipu_graph.ir.recording import current_recording
from ipu_graph.ir.staged_actions import Extent, LaunchValue, Part, Rows, StagedLaunch
from ipu_graph.ir.target import FP32, Target
from ipu_graph.ir.views import RowBuffer
from ipu_graph.lowering.kernel_library import KERNELS
from ipu_graph.lowering.vertices import VertexFile
from ipu_graph.shapes import Shape, ceil_div, lines_per_row
from ipu_lang.isa.formats.cr_words import nearest_constant
from ipu_lang.isa.values import LANES

Number = float | Callable[[Values], float]
"""A constant factor, which a call may decide."""

_BUILT_IN_FUNCTIONS = ("identity", "relu", "relu6", "reciprocal", "rsqrt", "exp2")
GENERIC = "generic "
"""Before a function's name, asks for the exact one in place of the quantizer's own."""

_ONES = weight(np.ones(LANES, np.float32), "one")


@dataclass(frozen=True)
class Placement:
    """Where a result is computed, and how it is stored."""

    name: str
    tiles: Tiles
    format: str
    keep_remainder: bool = False

    @classmethod
    def of(cls, name: str, tiles: Tiles, format: str | None = None) -> Placement:
        return cls(name, tiles, target().nx8_format(format))

    def part(self, name: str, format: str | None = None) -> Placement:
        """That of an intermediate result, by default in the device's format."""
        return Placement.of(f"{self.name}: {name}", self.tiles, format)

    def buffer(self, shape: Shape) -> RowBuffer:
        return RowBuffer(self.name, shape, self.format)

    def sum_buffer(self, shape: Shape, function: str) -> RowBuffer:
        """That of a kernel which can also store the remainder of its accumulator."""
        buffer = self.buffer(shape)
        if not (self.keep_remainder and function == "identity"):
            return buffer
        return replace(buffer, remainder=self.part("remainder", self.format).buffer(shape))

    def handle(self, buffer: RowBuffer, bounds: Bounds = ()) -> Handle:
        return replace(Handle.of(buffer), tiles=self.tiles).with_bounds(bounds)


@dataclass(frozen=True)
class Job:
    """A kernel's work on any number of items. Axis 0 of all that is not shared counts them."""

    inputs: Mapping[str, Rows]
    out: Rows
    values: Mapping[str, Count | Callable[[Values], int]]
    cycles: int
    """The least that an item takes."""
    extent: Extent = ()
    width: int | None = None
    """How many lanes of a multiply are useful, if not the `lanes` that are stored."""

    @property
    def outputs(self) -> dict[str, Rows]:
        if remainder := self.out.buffer.remainder:
            return {"out": self.out, "remainder": replace(self.out, buffer=remainder)}
        return {"out": self.out}


def target() -> Target:
    return current_device().target


def launch(
    at: Placement,
    kernel: str,
    jobs: Sequence[Job],
    function: str = "identity",
    **attributes: int | str,
) -> None:
    """Record launches of a shipped kernel. Raises `CompileError` if one item is too large."""
    file = _kernel(kernel)
    is_built_in = function in _BUILT_IN_FUNCTIONS
    attributes["function"] = function if is_built_in else GENERIC.strip()
    attributes["has_remainder"] = any("remainder" in job.outputs for job in jobs)
    generic = None if is_built_in else function.removeprefix(GENERIC)
    chosen = (replace(a, value=attributes.get(a.name, a.value)) for a in file.header.attributes)
    vertex = replace(file.header, attributes=tuple(chosen))
    shares = len(at.tiles) // math.gcd(len(at.tiles), len(jobs))
    pieces = [piece for job in jobs for piece in _pieces(at, job, shares)]
    for first in range(0, len(pieces), len(at.tiles)):
        parts = tuple(map(_part, at.tiles, pieces[first:][: len(at.tiles)]))
        name = f"{kernel}<{at.name}>"
        current_recording().add(StagedLaunch(name, file.source, vertex, parts, True, generic))


def ones() -> Rows:
    """The operand `one`."""
    return constant_rows(_ONES, target().nx8_format()).shared()


def constant_rows(constant: Handle, format: str) -> Rows:
    view = constant.view
    made = RowBuffer(view.source.name, constant.shape, format, "constant", view)
    buffer = current_recording().row_buffers.setdefault((view, format), made)
    return Rows(buffer, buffer.row_numbers())


def factor_word(number: Number) -> int | Callable[[Values], int]:
    """Encode a factor for a CR. NX8 rounds it to 8 significant bits."""
    encode = partial(_encoded_factor, target().format == FP32)
    return (lambda values: encode(number(values))) if callable(number) else encode(number)


def row_extent(shape: Shape, bounds: Bounds) -> Extent:
    """Give the coordinates of a tensor's rows on its bounded axes, shaped like `row_numbers`."""
    grid = (*shape[:-1], lines_per_row(shape))
    coordinates = list(np.indices(grid, sparse=True))
    coordinates[-1] = coordinates[-1] * LANES
    pairs = zip(coordinates, bounds, strict=False)
    return tuple((np.broadcast_to(along, grid), term) for along, term in pairs if term is not None)


def lane_groups(shape: Shape, bounds: Bounds) -> Iterator[tuple[slice, Count]]:
    """Group the rows along a tensor's last axis by how many of their lanes are valid."""
    size, bound = (shape or (1,))[-1], bounds[-1] if bounds else None
    whole, rest = divmod(size, LANES)
    if bound is not None:
        for chunk in range(ceil_div(size, LANES)):
            yield slice(chunk, chunk + 1), clamp(count_of(bound) - chunk * LANES, 0, LANES)
        return
    if whole:
        yield slice(whole), LANES
    if rest:
        yield slice(whole, None), rest


def launch_by_row(
    at: Placement,
    kernel: str,
    result: RowBuffer,
    bounds: Bounds,
    inputs: Mapping[str, Rows],
    values: Mapping[str, Count | Callable[[Values], int]],
    cycles: int,
    function: str = "identity",
    width: int | None = None,
    **attributes: int | str,
) -> Handle:
    """Launch with an item for each row of `result`. The inputs' first axes have that shape."""
    out = Rows(result, result.row_numbers())
    extent = row_extent(result.shape, bounds)
    for chunks, lanes in lane_groups(result.shape, bounds):
        chosen = np.zeros(out.index.shape, bool)
        chosen[..., chunks] = True
        job = picked(Job(inputs, out, {**values, "lanes": lanes}, cycles, extent, width), chosen)
        launch(at, kernel, [job], function, **attributes)
    return at.handle(result, bounds)


def picked(job: Job, key: Any) -> Job:
    """Index all that a job has for each item."""

    def pick(rows: Rows) -> Rows:
        return rows if rows.is_shared else rows.pick(rows.index[key])

    return replace(
        job,
        inputs={name: pick(rows) for name, rows in job.inputs.items()},
        out=pick(job.out),
        extent=tuple((along[key], term) for along, term in job.extent),
    )


def _pieces(at: Placement, job: Job, shares: int) -> list[Job]:
    items = len(job.out.index)
    operands = [*job.inputs.values(), *job.outputs.values()]
    shared = sum(rows.index.size for rows in operands if rows.is_shared)
    each = sum(rows.index.size for rows in operands if not rows.is_shared) // items
    most = (target().rows - shared) // each
    if most < 1:
        raise CompileError(
            f"{at.name} needs {shared + each:,} rows of a tile at once, which has "
            f"{target().rows:,}; cut the axis that it works along into parts"
        )
    count = min(ceil_div(ceil_div(items, most), shares) * shares, items)
    if count == 1:
        return [job]
    ends = [items * index // count for index in range(count + 1)]
    return [picked(job, slice(start, stop)) for start, stop in pairwise(ends)]


def _part(tile: int, job: Job) -> Part:
    values: dict[str, LaunchValue] = {
        name: value if callable(value) else term_of(value) for name, value in job.values.items()
    }
    estimate = len(job.out.index) * job.cycles
    width = job.width or values["lanes"]
    assert not callable(width)
    return Part(tile, job.inputs, job.outputs, values, estimate, job.extent, width=width)


def _encoded_factor(is_fp32: bool, number: float) -> int:
    with np.errstate(over="ignore"):
        single = np.float32(number)
    if is_fp32:
        return int(single.view(np.uint32))
    if np.isnan(single):
        raise ValueError("a constant is NaN, which NX8 cannot hold")
    return nearest_constant(float(np.nan_to_num(single)))


@cache
def _kernel(name: str) -> VertexFile:
    return VertexFile.read(KERNELS / "staged" / f"{name}.asm")
