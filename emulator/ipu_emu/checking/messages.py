"""The wording and the source locations of the run-time checks' findings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ipu_emu.checking.instrument import (
    OVERWRITTEN_INPUT,
    OVERWRITTEN_RESULT,
    UNDEFINED_LANE,
    UNREAD,
)
from ipu_emu.checking.ranges import ranges_text
from ipu_emu.checking.shadow import UndefinedOrigin
from ipu_emu.core.findings import Finding
from ipu_emu.engines.numpy.ops import Array
from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import Related
from ipu_lang.isa.revision import Slot
from ipu_lang.isa.semantics import Semantics, Setup, Write, semantics
from ipu_lang.isa.values import LANES
from ipu_lang.records import record

if TYPE_CHECKING:
    from ipu_lang.templates import Origin

_SHOWN_RUNS = 4


@record
class LoadedProgram:
    """A program as a machine ran it. A case with stages has several."""

    setup: Setup
    program: Program

    def bundle(self, address: int) -> Semantics:
        return semantics(self.setup, self.program.words[address])

    def origin(self, address: int, slot: Slot | None) -> Origin | None:
        listing = self.program.listing
        return listing.origin_of(address, slot) if listing else None

    def access(self, address: int, accesses: str) -> Origin | None:
        """Find the instruction that `reads` or `writes` XMEM in a bundle."""
        if address >= len(self.program.words):
            return None
        of_bundle = getattr(self.bundle(address), accesses)
        slot = next((access.slot for access in of_bundle if access.place.name == "xmem"), None)
        return self.origin(address, slot)


class StoreEvent(NamedTuple):
    """One execution of a store."""

    program: LoadedProgram
    pc: int
    cycle: int
    write: Write
    start: int
    """The first element of XMEM."""

    def address(self, offset: int = 0) -> str:
        return f"{(self.start + offset) * self.write.storage.kind.size:#x}"

    def finding(
        self, code: str, problem: str, remedy: str, cause: Related | None = None
    ) -> Finding:
        origin = self.program.origin(self.pc, self.write.slot)
        return Finding(code, self.pc, self.cycle, problem, remedy, origin, cause)


def undefined_lanes(
    store: StoreEvent, offsets: Array, tag: int, programs: Sequence[LoadedProgram]
) -> Finding:
    """`tag` is that of the first of the elements at `offsets` in the store."""
    lanes = np.unique(offsets * store.write.storage.kind.size // _lane_size(store))
    listed = ranges_text(lanes.tolist(), _SHOWN_RUNS)
    subject = f"lanes {listed} are" if len(lanes) > 1 else f"lane {lanes[0]} is"
    origin = UndefinedOrigin.of(tag)
    program = store.program if origin.store is None else programs[origin.program]
    source, cause = _source(program, origin)
    problem = (
        f"{subject} undefined in the store to {store.address()}: "
        f"lane {lanes[0]} depends on {source}"
    )
    finding = store.finding(
        UNDEFINED_LANE, problem, "load or clear it first, or mask the lanes off", cause
    )
    if origin.store is None or (program is store.program and origin.store == store.pc):
        return finding
    via = _related(program.access(origin.store, "writes"), "it went through XMEM, from this store")
    return replace(finding, via=via)


def overwritten_input(store: StoreEvent, offsets: Array) -> Finding:
    lost, first = len(offsets) * store.write.storage.kind.size, store.address(offsets[0])
    problem = f"{_overwrites(store)} {lost} bytes that the host loaded, from {first} on"
    remedy = f"if that is intended, add `# ipu: ignore[{OVERWRITTEN_INPUT}]`"
    return store.finding(OVERWRITTEN_INPUT, problem, remedy)


def overwritten_result(store: StoreEvent, offset: int, use: int) -> Finding:
    problem = f"{_overwrites(store)} the result at {store.address(offset)}, which nothing has read"
    remedy = "check that its address advances by enough between stores"
    cause = _related(store.program.access(use - UNREAD, "writes"), "that result was stored here")
    return store.finding(OVERWRITTEN_RESULT, problem, remedy, cause)


def _overwrites(store: StoreEvent) -> str:
    size = store.write.count * store.write.storage.kind.size
    return f"the store of {size} bytes to {store.address()} overwrites"


def _lane_size(store: StoreEvent) -> int:
    """The bytes in a lane of a store: those of the register that it takes them from."""
    write, mode = store.write, store.program.setup.mode
    stored = write.count * write.storage.kind.size
    reads = store.program.bundle(store.pc).reads
    read = (r.place.register.storage(mode) for r in reads if r.slot is write.slot)
    return next((s.kind.size for s in read if s.size == stored), stored // LANES)


def _source(program: LoadedProgram, source: UndefinedOrigin) -> tuple[str, Related | None]:
    if source.load is not None:
        size = program.setup.mode.element.size
        where = f"XMEM at {source.element * size:#x} (row {source.element // LANES})"
        loaded = _related(program.access(source.load, "reads"), "it was loaded here")
        return f"{where}, which nothing had written when bundle {source.load} loaded it", loaded
    places = program.setup.revision.registers[source.register or 0].places
    place = [p for p in places if p.start <= source.element][-1]
    return f"{place.name}[{source.element - place.start}], which nothing has written", None


def _related(origin: Origin | None, message: str) -> Related | None:
    return Related(origin.span, message) if origin else None
