"""A profile as events in the Chrome trace format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from ipu_graph.runtime.timeline import Entry


def trace_events(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    tracks = (event for tile in sorted({entry.tile for entry in entries}) for event in _track(tile))
    return [*tracks, *(event for entry in entries for event in _slices(entry))]


def _track(tile: int) -> Iterator[dict[str, Any]]:
    track = {"ph": "M", "pid": 0, "tid": tile}
    yield {**track, "name": "thread_name", "args": {"name": f"tile {tile}"}}
    yield {**track, "name": "thread_sort_index", "args": {"sort_index": tile}}


def _slices(entry: Entry) -> Iterator[dict[str, Any]]:
    track, waited = {"ph": "X", "pid": 0, "tid": entry.tile}, entry.wait_cycles
    if waited:
        yield {**track, "name": "waiting", "cat": "wait", "ts": entry.start - waited, "dur": waited}
    if cycles := entry.cycles + entry.exchange_cycles:
        name = entry.step if entry.kernel else f"exchange for {entry.step}"
        args = {key: value for key, value in asdict(entry).items() if value or key == "tile"}
        yield {
            **track,
            "name": name,
            "cat": entry.kind,
            "ts": entry.start,
            "dur": cycles,
            "args": args,
        }
