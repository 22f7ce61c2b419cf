"""The precision of a program by source line, and in words."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ipu_emu.profiling.model import Line, Profile
from ipu_emu.profiling.number_format import percent
from ipu_emu.profiling.precision.loss import Loss
from ipu_emu.profiling.precision.recorder import StoreLosses, add_loss
from ipu_lang.diagnostics import counted
from ipu_lang.isa.semantics import semantics
from ipu_lang.project import RowFormat
from ipu_lang.records import record


@record
class Site:
    """A store as it was written, or an array that the case loads."""

    loss: Loss
    lines: tuple[Line, ...] = ()
    """The instruction's, and then those of the macro calls that led to it."""
    name: str = ""
    """The array's."""

    @property
    def worst(self) -> str:
        worst = self.loss.worst
        if not self.loss.total.error:
            return ""
        return f"row {worst.row} lane {worst.lane}: {worst.stored:.4g} for {worst.fp32:.4g}"

    @property
    def best(self) -> str:
        form, snr = self.loss.best
        if form == self.loss.format:
            return form.name
        gain = f"{snr - self.loss.own.snr:+.1f} dB" if snr < math.inf else "exact"
        return f"{form.name} ({gain})"

    @property
    def summary(self) -> str:
        loss = self.loss
        parts = [decibels(loss.total.snr)]
        if loss.total.error:
            parts.append(f"{percent(loss.lost_here)} lost here")
        if loss.saturations:
            parts.append(f"{loss.saturations:,} saturated")
        if loss.best[0] != loss.format:
            parts.append(f"best as {self.best}")
        return ", ".join(parts)

    @property
    def details(self) -> str:
        loss = self.loss
        lines = [
            f"{counted(loss.rows, 'row')} in {loss.format.name}",
            f"Signal-to-noise ratio against fp32: {decibels(loss.total.snr)}",
            f"Before this rounding: {decibels(loss.inherited.snr)}",
            f"This rounding alone: {decibels(loss.own.snr)}",
            f"{counted(loss.saturations, 'lane')} saturated, {loss.underflows:,} rounded to zero",
            f"Best format: {self.best}",
        ]
        if self.worst:
            lines.append(f"Worst: {self.worst} ({loss.worst.unrounded:.4g} before rounding)")
        return "\n".join(lines)


@record
class Precision:
    inputs: tuple[Site, ...]
    stores: tuple[Site, ...]
    """In the order in which they first ran, so a cause comes before its effects."""


def precision_of(profile: Profile, stores: StoreLosses, inputs: Mapping[str, Loss]) -> Precision:
    """Add up the copies that a template's loop or the optimizer made of each store."""
    merged: dict[tuple[tuple[Line, ...], RowFormat], Loss] = {}
    for (address, form), loss in stores.items():
        add_loss(merged, (_lines(profile, address), form), loss)
    return Precision(
        inputs=tuple(Site(loss, name=name) for name, loss in inputs.items()),
        stores=tuple(Site(loss, lines) for (lines, _), loss in merged.items()),
    )


def decibels(snr: float) -> str:
    return "exact" if snr == math.inf else f"{snr:.1f} dB"


def _lines(profile: Profile, address: int) -> tuple[Line, ...]:
    listing, first = profile.program.listing, profile.bundles[address].line
    writes = semantics(profile.setup, profile.program.words[address]).writes
    slot = next(write.slot for write in writes if write.storage.name == "xmem")
    origin = listing.origin_of(address, slot) if listing else None
    if origin is None:
        return (first,) if first else ()
    calls = (frame.site for frame in origin.frames if frame.kind != "loop")
    return tuple(map(Line.of, (origin.span, *calls)))
