"""Running two machines, and describing the first difference between their results."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ipu_emu.core.faults import Fault
from ipu_emu.core.machine import Machine
from ipu_emu.core.source_locations import origin_of_store
from ipu_emu.core.stops import Stops
from ipu_emu.engines.lowering import PAGE_SIZE
from ipu_lang.isa.ops import LANES
from ipu_lang.records import record

if TYPE_CHECKING:
    from ipu_lang.templates import Origin


@record
class Side:
    """What one program leaves at the place of a difference."""

    value: str
    bundle: int | None = None
    """That of the last store there, or of the fault."""
    origin: Origin | None = None


@record
class Witness:
    place: str
    sides: tuple[Side, Side]
    row: int | None = None
    lane: int | None = None


class ConcreteRun:
    """A run on a copy of a machine."""

    def __init__(self, start: Machine, max_cycles: int) -> None:
        self.start = start
        self.end = copy.copy(start)
        self.end.records_pages = True
        self.fault = self.end.fault_of(self.end.run(max_cycles), max_cycles)
        self.cycles = self.end.cycles - start.cycles
        self.written = self.end.take_written_pages()

    def side(self, value: object, memory: str, address: int) -> Side:
        """Run again, to find the last store to a byte."""
        machine = copy.copy(self.start)
        stops = Stops(watches=(machine.watch(memory, address, 1),))
        writer = None
        while (stop := machine.run(self.end.cycles - machine.cycles, stops)).writer is not None:
            writer = stop.writer
        return Side(
            str(value), writer, None if writer is None else origin_of_store(machine, writer)
        )


def first_difference(
    a: ConcreteRun, b: ConcreteRun, registers: Sequence[str], within: Sequence[range] | None
) -> Witness | None:
    """Compare the stored bytes, or those `within` some ranges, the flags and `registers`."""
    if a.fault or b.fault:
        return Witness("the end of the run", (_ending(a.fault), _ending(b.fault)))
    if witness := _in_xmem(a, b, within) or _in_metadata(a, b):
        return witness
    if a.end.revision.flags == b.end.revision.flags and a.end.flags != b.end.flags:
        x, y = (Side(", ".join(sorted(run.end.flags)) or "none") for run in (a, b))
        return Witness("the flags", (x, y))
    return next(_in_registers(a.end, b.end, registers), None)


def _ending(fault: Fault | None) -> Side:
    return Side(f"a fault: {fault.problem}", fault.pc, fault.origin) if fault else Side("a halt")


def _in_xmem(a: ConcreteRun, b: ConcreteRun, within: Sequence[range] | None) -> Witness | None:
    pages = sorted({*a.written["xmem"], *b.written["xmem"]})
    stored = [range(page * PAGE_SIZE, (page + 1) * PAGE_SIZE) for page in pages]
    address = _first_differing(a.end.xmem, b.end.xmem, stored if within is None else within)
    if address is None:
        return None
    kind = a.end.mode.element
    index = address // kind.size
    row, lane = divmod(index, LANES)
    x, y = (
        run.side(np.frombuffer(run.end.xmem, kind.value)[index], "xmem", address) for run in (a, b)
    )
    return Witness(f"row {row}, lane {lane}", (x, y), row, lane)


def _in_metadata(a: ConcreteRun, b: ConcreteRun) -> Witness | None:
    if not (a.end.mode.scaled and b.end.mode.scaled):
        return None
    first, second = a.end.view("xmem_meta"), b.end.view("xmem_meta")
    address = _first_differing(first, second, [range(len(first))])
    if address is None:
        return None
    row = address // 2
    x, y = (
        run.side(f"{view.cast('H')[row]:#06x}", "xmem_meta", address)
        for run, view in ((a, first), (b, second))
    )
    return Witness(f"the metadata of row {row}", (x, y), row)


def _in_registers(a: Machine, b: Machine, registers: Sequence[str]) -> Iterator[Witness]:
    for name in registers:
        views, kind = (a.view(name), b.view(name)), a.storage(name).kind
        address = _first_differing(*views, [range(len(views[0]))])
        if address is not None:
            index = address // kind.size
            x, y = (Side(str(np.frombuffer(view, kind.value)[index])) for view in views)
            yield Witness(name if a.place(name).is_scalar else f"{name}[{index}]", (x, y))


def _first_differing(a: memoryview, b: memoryview, ranges: Sequence[range]) -> int | None:
    left, right = np.frombuffer(a, np.uint8), np.frombuffer(b, np.uint8)
    for span in ranges:
        part = slice(span.start, min(span.stop, len(left), len(right)))
        if len(found := np.flatnonzero(left[part] != right[part])):
            return span.start + int(found[0])
    return None
