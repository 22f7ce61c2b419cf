"""The profile as JSON."""

from __future__ import annotations

import math

from ipu_emu.engines.lowering import PAGE_SIZE
from ipu_emu.profiling.memory_map import Area
from ipu_emu.profiling.model import Bundle, Line, Loop, Profile
from ipu_emu.profiling.precision.sites import Precision, Site
from ipu_emu.profiling.report import Report
from ipu_emu.profiling.tables.audit import Audit
from ipu_lang.isa.revision import COUNTERS

_NO_SIGNAL = -999.0


def as_json(report: Report) -> dict[str, object]:
    profile, advice = report.profile, report.advice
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
        "no_advice": report.no_advice,
        "optimized": profile.unoptimized is not None,
        "warnings": list(profile.warnings),
        "precision": report.precision and _precision(report.precision),
        "tables": [_audit(audit) for audit in report.audits],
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


def _precision(precision: Precision) -> dict[str, object]:
    return {
        "inputs": [{"name": site.name, **_loss(site)} for site in precision.inputs],
        "stores": [
            {
                **_place(next(iter(site.lines), None)),
                "calls": [_place(line) for line in site.lines[1:]],
                **_loss(site),
            }
            for site in precision.stores
        ],
    }


def _loss(site: Site) -> dict[str, object]:
    loss = site.loss
    best_format, best_snr = loss.best
    return {
        "rows": loss.rows,
        "format": loss.format.name,
        "snr": _decibels(loss.total.snr),
        "own_snr": _decibels(loss.own.snr),
        "lost_here": loss.lost_here,
        "saturations": loss.saturations,
        "underflows": loss.underflows,
        "worst": {k: v if math.isfinite(v) else None for k, v in loss.worst._asdict().items()},
        "best_format": best_format.name,
        "best_snr": _decibels(best_snr),
        "summary": site.summary,
        "details": site.details,
    }


def _decibels(snr: float) -> float | None:
    """JSON has no infinities."""
    return None if snr == math.inf else max(snr, _NO_SIGNAL)


def _audit(audit: Audit) -> dict[str, object]:
    return {
        "section": audit.section,
        "passed": audit.passed,
        "proposal": audit.proposal,
        "tensors": [
            {
                "name": use.table.name,
                "cr": use.table.cr,
                "rows": use.table.rows,
                "accesses": use.accesses,
                "walks": use.walks,
                "reach": use.reach,
                "overhead_rows": use.overhead_rows,
            }
            for use in audit.uses
        ],
        "problems": [
            {"file": p.file, "line": p.line, "severity": p.severity, "message": p.message}
            for p in audit.problems
        ],
    }


def _area(area: Area) -> dict[str, object]:
    written = [_extent(extent) for extent in area.written]
    return {"name": area.name, "role": area.role, **_extent(area.bytes), "written": written}


def _extent(extent: range) -> dict[str, int]:
    return {"address": extent.start, "bytes": len(extent)}
