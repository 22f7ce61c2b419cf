"""The profile as JSON."""

from __future__ import annotations

from collections.abc import Sequence

from ipu_emu.engines.lowering import PAGE_SIZE
from ipu_emu.profiling.advice import Suggestion, why_none
from ipu_emu.profiling.memory_map import Area
from ipu_emu.profiling.model import Bundle, Line, Loop, Profile
from ipu_lang.isa.revision import COUNTERS


def as_json(profile: Profile, advice: Sequence[Suggestion] = ()) -> dict[str, object]:
    counters = (*COUNTERS, "bytes_read", "bytes_written")
    return {
        "isa": profile.program.isa,
        "mode": profile.setup.mode.name,
        "cycles": profile.cycles,
        "work": profile.work,
        "stats": {counter: profile.total(counter) for counter in counters},
        "slots": profile.slot_use,
        "lines": [{**_place(line), "cycles": cycles} for line, cycles in profile.lines.items()],
        "calls": [{**_place(line), "cycles": cycles} for line, cycles in profile.calls.items()],
        "loops": [_loop(loop) for loop in profile.loops],
        "bundles": [_bundle(profile, bundle) for bundle in profile.bundles],
        "never_run": [_place(line) for lines in profile.never_run for line in lines],
        "merges": [bundle.address for bundle in profile.merges],
        "advice": [{**_place(s.line), "message": s.message, "saving": s.saving} for s in advice],
        "no_advice": None if advice or profile.merges else why_none(profile),
        "optimized": profile.unoptimized is not None,
        "warnings": list(profile.warnings),
        "memory": {"page_size": PAGE_SIZE, "areas": [_area(area) for area in profile.memory]},
    }


def _place(line: Line | None) -> dict[str, object]:
    return {"file": line and line.source.name, "line": line and line.number}


def _loop(loop: Loop) -> dict[str, object]:
    return {
        "name": loop.name,
        **_place(loop.line),
        "depth": loop.depth,
        "bundles": [bundle.address for bundle in loop.body],
        "passes": loop.passes,
        "cycles": loop.cycles,
        "multiplier_use": loop.multiplier_use,
    }


def _bundle(profile: Profile, bundle: Bundle) -> dict[str, object]:
    slots = [name for name, slot in profile.slots.items() if slot in bundle.operations]
    return {**_place(bundle.line), "cycles": bundle.cycles, "slots": slots}


def _area(area: Area) -> dict[str, object]:
    written = [_extent(extent) for extent in area.written]
    return {"name": area.name, "role": area.role, **_extent(area.bytes), "written": written}


def _extent(extent: range) -> dict[str, int]:
    return {"address": extent.start, "bytes": len(extent)}
