"""A profile by layer: cycles against the floor, useful lanes, bytes moved and error."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ipu_emu.core.text_table import aligned
from ipu_graph.ir.recording import Step
from ipu_graph.runtime.checking import StepError
from ipu_graph.runtime.timeline import Entry, Timeline
from ipu_graph.shapes import ceil_div
from ipu_lang.isa.values import LANES


@dataclass(frozen=True)
class Layer:
    name: str
    steps: tuple[str, ...]
    kernels: tuple[str, ...]
    """From the most cycles to the fewest."""
    cycles: int
    """Those that cores executed, on all tiles."""
    floor: int
    """The multiplies of its products and convolutions, at 128 a cycle."""
    useful_lanes: float | None
    """The share of the multiplier's lanes that did useful work when it ran, if that is known."""
    bytes_moved: int
    critical_cycles: int
    """How much of the critical path it takes."""
    format: str | None
    """That of its last result."""
    generic: tuple[str, ...]
    """The functions that the activation `generic` computed."""
    snr: float | None = None
    """Of its last result against the whole graph in float, in dB."""
    own_snr: float | None = None
    """The lowest of its steps, each against float on the inputs that it had."""
    saturations: int | None = None


def layers_of(
    path: Sequence[Entry], timeline: Timeline, errors: Mapping[Step, StepError]
) -> list[Layer]:
    steps: dict[str, list[Step]] = defaultdict(list)
    for step in timeline.multiplies:
        if step.op is not None or timeline.by_step.get(step):
            steps[step.scope or step.name].append(step)
    critical = set(map(id, path))
    return [_layer(name, own, timeline, critical, errors) for name, own in steps.items()]


def layer_table(layers: Sequence[Layer]) -> str:
    has_errors = any(layer.snr is not None for layer in layers)
    headings = ["layer", "kernel", "cycles", "floor", "useful", "bytes moved", "critical", "format"]
    headings += ["SNR", "own SNR", "saturated"] if has_errors else []
    rows = [headings, *(_row(layer)[: len(headings)] for layer in layers)]
    return "\n".join(aligned(rows, "<<" + ">" * (len(headings) - 2)))


def decibels(snr: float | None) -> str:
    return "" if snr is None else "exact" if snr == math.inf else f"{snr:.1f} dB"


def _layer(
    name: str,
    steps: Sequence[Step],
    timeline: Timeline,
    critical: set[int],
    errors: Mapping[Step, StepError],
) -> Layer:
    entries = [entry for step in steps for entry in timeline.by_step.get(step, ())]
    by_kernel = Counter[str]()
    for entry in entries:
        if entry.kernel:
            by_kernel[entry.kernel.partition("<")[0]] += entry.cycles
    formats = [step.format for step in steps if step.results]
    measured = [errors[step] for step in steps if step in errors]
    return Layer(
        name,
        tuple(dict.fromkeys(step.name for step in steps)),
        tuple(kernel for kernel, _ in by_kernel.most_common()),
        cycles=by_kernel.total(),
        floor=ceil_div(sum(timeline.multiplies[step] for step in steps), LANES),
        useful_lanes=_useful_share(steps, timeline),
        bytes_moved=sum(entry.bytes_in + entry.bytes_out for entry in entries),
        critical_cycles=sum(entry.end - entry.start for entry in entries if id(entry) in critical),
        format=formats[-1] if formats else None,
        generic=tuple(sorted({entry.generic for entry in entries if entry.generic})),
        snr=measured[-1].accumulated.snr if measured else None,
        own_snr=min((error.own.snr for error in measured), default=None),
        saturations=sum(error.saturations for error in measured) if measured else None,
    )


def _useful_share(steps: Sequence[Step], timeline: Timeline) -> float | None:
    useful = total = 0
    for step in steps:
        launches = [entry for entry in timeline.by_step.get(step, ()) if entry.mult_cycles]
        total += LANES * sum(entry.mult_cycles for entry in launches)
        if timeline.multiplies[step]:
            useful += timeline.multiplies[step]
        elif any(entry.useful_lanes is None for entry in launches):
            return None
        else:
            useful += sum(entry.useful_lanes or 0 for entry in launches)
    return min(useful / total, 1.0) if total else None


def _row(layer: Layer) -> list[str]:
    return [
        layer.name,
        layer.kernels[0] if layer.kernels else "",
        f"{layer.cycles:,}",
        f"{layer.floor:,}" if layer.floor else "",
        "" if layer.useful_lanes is None else f"{layer.useful_lanes:.0%}",
        f"{layer.bytes_moved:,}",
        f"{layer.critical_cycles:,}",
        layer.format or "",
        decibels(layer.snr),
        decibels(layer.own_snr),
        "" if layer.saturations is None else f"{layer.saturations:,}",
    ]
