"""One run of a machine, with its case, its tile and its Python callers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from ipu_debug.state_slice import (
    MAX_ELEMENTS,
    Array,
    ElementFormat,
    StateSlice,
    element_format,
    plain,
)
from ipu_emu.cases import tensor_layout
from ipu_emu.cases.regions import described, element_type, size_of
from ipu_emu.core.driver import UNLIMITED
from ipu_emu.core.machine import Machine
from ipu_emu.core.source_locations import program_in
from ipu_emu.user_code.stacks import Caller
from ipu_lang.binary.program import Program
from ipu_lang.project import Case, Region
from ipu_lang.project.headers.vertex import FLOAT_LINE
from ipu_lang.templates.objects import TemplateObject

if TYPE_CHECKING:
    from ipu_graph.runtime.debug_hooks import Shard, TileRun


@dataclass(frozen=True, eq=False)
class Run:
    machine: Machine
    max_cycles: int = UNLIMITED
    case: Case | None = None
    tile: int | None = None
    callers: tuple[Caller, ...] = ()
    """Innermost first."""
    arrays: Mapping[str, StateSlice] = field(default_factory=dict)
    """The named data in XMEM: a case's regions, or the operands of a step of a graph."""
    values: Mapping[str, int] = field(default_factory=dict)
    """A graph's per-call values."""
    test: str | None = None
    """The id of the pytest test that started it."""

    @property
    def program(self) -> Program:
        return program_in(self.machine)


def run_of_tile(tile: TileRun, outer: tuple[Caller, ...], test: str | None) -> Run:
    """`outer` is the Python that called the graph. The lines that recorded the step come first."""
    arrays = {
        name: StateSlice(tile.machine, "xmem", shard.offsets, _format(tile.machine, shard))
        for name, shard in tile.operands.items()
    }
    if floats := arrays.pop(FLOAT_LINE, None):
        arrays |= _float_attributes(tile.machine, floats)
    callers = tuple(dict.fromkeys(tile.callers + outer))
    if callers and tile.layer:  # a model's nodes have no Python line of their own
        callers = (replace(callers[0], name=tile.step, is_step=True), *callers)
    return Run(tile.machine, tile.max_cycles, None, tile.tile, callers, arrays, tile.values, test)


def _float_attributes(machine: Machine, line: StateSlice) -> dict[str, StateSlice]:
    """A vertex's template knows each of them as a lane of one constant line."""
    listing, lanes = program_in(machine).listing, replace(line, offsets=np.ravel(line.offsets))
    return {
        name: lanes[variable.lookup("lane")]
        for name, variable in (listing.expansion.variables.items() if listing else ())
        if isinstance(variable, TemplateObject) and "lane" in variable.names()
    }


def _format(machine: Machine, shard: Shard) -> ElementFormat:
    if (qf := shard.qf) is None:
        return plain(shard.dtype.name)
    return element_format(machine, "xmem", lambda: qf)


def regions_of(machine: Machine, case: Case) -> dict[str, StateSlice]:
    """Raises `DiagnosticError` if a region's file cannot be read."""
    regions = (*case.load, *case.expect, *case.unjudged)
    return {region.name: _region(machine, described(machine, region)) for region in regions}


def _region(machine: Machine, region: Region) -> StateSlice:
    assert region.shape is not None
    row_format, format = region.format, plain(element_type(region).name)
    if row_format and row_format.is_nx8:
        format = element_format(machine, "xmem", lambda: row_format.qf)
    elif row_format:
        format = plain("float32")
    elif region.dtype in ("uint8", "fp8") and machine.mode.decoder:
        format = element_format(machine, "xmem", int)
    span = range(region.address, region.address + size_of(region))
    if len(span) > 4 * MAX_ELEMENTS * format.size:
        return StateSlice.run(machine, "xmem", span, format)
    positions: Array = (
        tensor_layout.positions(region.shape, region.layout)
        if row_format
        else np.arange(len(span) // format.size).reshape(region.shape)
    )
    return StateSlice(machine, "xmem", np.asarray(region.address + positions * format.size), format)
