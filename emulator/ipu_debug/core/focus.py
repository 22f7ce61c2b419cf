"""Finding the instruction of a bundle that an event is about."""

from __future__ import annotations

from collections.abc import Sequence

from ipu_debug.core.events import Event
from ipu_debug.sources.sites import Site
from ipu_debug.sources.source_map import SourceMap
from ipu_emu.core.machine import Machine
from ipu_emu.core.source_locations import stores_at
from ipu_emu.core.stops import Watch
from ipu_lang.isa.revision import Slot
from ipu_lang.isa.semantics import Write


def site_of(event: Event, machine: Machine, source_map: SourceMap) -> Site:
    """Find the one that the event names or blames, or else the first of the next bundle."""
    if event.site:
        return event.site
    problem = event.fault or event.finding
    for site in source_map.sites(machine.pc) if problem else ():
        if problem and site.origin == problem.origin and not site.is_added:
            return site
    return source_map.site(machine.pc, _blamed_slot(event, machine))


def _blamed_slot(event: Event, machine: Machine) -> Slot | None:
    bundle = machine.bundle()
    if bundle and event.fault:
        return next((c.slot for c in bundle.checks if not machine.evaluate(c.passes)[0]), None)
    if bundle and event.reason == "break":
        return next((o.slot for o in bundle.operations if o.slot.kind == "break"), None)
    stores = stores_at(machine, machine.pc) if event.finding else []
    return stores[-1].slot if stores else None


def possible_writes(machine: Machine, address: int, watches: Sequence[Watch]) -> list[Write]:
    """List the writes of a bundle that touch the watched bytes in some state."""
    bundle = machine.bundle(address)
    writes = bundle.writes if bundle else []
    return [w for w in writes if any(watch.is_hit(w, w.start.constant) for watch in watches)]


def actual_writes(machine: Machine, watches: Sequence[Watch]) -> list[Write]:
    """List the writes of the next bundle that touch the watched bytes."""
    found = []
    for write in possible_writes(machine, machine.pc, watches):
        happens, start = machine.evaluate(write.when, write.start)
        if happens and any(watch.is_hit(write, start) for watch in watches):
            found.append(write)
    return found
