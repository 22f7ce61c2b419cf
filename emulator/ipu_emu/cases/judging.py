"""Comparing XMEM with what a case expects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ipu_emu import layouts
from ipu_emu.cases import regions
from ipu_emu.cases.data_files import Array
from ipu_emu.machine import Machine
from ipu_lang.isa.values import LANES
from ipu_lang.project import Case, Region

_SHOWN = 5


@dataclass(frozen=True)
class Difference:
    index: tuple[int, ...]
    """In the expected array."""
    address: int
    row: int
    lane: int
    """Which of the XMEM row's elements it is."""
    got: int | float
    want: int | float


@dataclass(frozen=True)
class Verdict:
    region: Region
    count: int
    wrong: int
    first: tuple[Difference, ...]
    """Those at the lowest addresses."""
    largest_error: float

    @property
    def passed(self) -> bool:
        return not self.wrong

    @property
    def headline(self) -> str:
        unit = "bytes" if self.region.dtype == "uint8" and not self.region.format else "elements"
        if self.wrong:
            return f"{self.wrong} of {self.count} {unit} differ"
        within = f" (largest error {self.largest_error:.3g})" if self.largest_error else ""
        return f"all {self.count} {unit} match{within}"

    def lines(self) -> Iterator[str]:
        """One for each of `first`."""
        for d in self.first:
            place = f"{self.region.name}{list(d.index)}, row {d.row} lane {d.lane} ({d.address:#x})"
            yield f"{place}: got {_number(d.got)}, expected {_number(d.want)}"

    def describe(self) -> str:
        return "\n  ".join([f"{self.region.name}: {self.headline}", *self.lines()])


def judge(machine: Machine, case: Case) -> tuple[Verdict, ...]:
    return tuple(expectation(machine, region).verdict(machine) for region in case.expect)


@dataclass(frozen=True)
class Expectation:
    """An expected region, read once so that it can be compared many times."""

    region: Region
    """With its shape and type."""
    want: Array
    allowed: Array
    """The error that each element may have."""

    @cached_property
    def addresses(self) -> Array:
        """Of the first byte of each element."""
        region = self.region
        if region.format:
            offsets = layouts.positions(self.want.shape, region.layout)
        else:
            offsets = np.arange(self.want.size).reshape(self.want.shape)
        return region.address + offsets * self._element_size

    @property
    def _element_size(self) -> int:
        row_format = self.region.format
        return row_format.row_bytes // LANES if row_format else self.want.itemsize

    def wrong(self, machine: Machine) -> Array:
        """For each element, whether it differs by more than is allowed."""
        return ~(self._errors(regions.read_region(machine, self.region)) <= self.allowed)

    def verdict(self, machine: Machine) -> Verdict:
        got = regions.read_region(machine, self.region)
        errors = self._errors(got)
        wrong = np.flatnonzero(~(errors <= self.allowed))
        first = wrong[np.argsort(self.addresses.flat[wrong])[:_SHOWN]] if wrong.size else ()
        differences = tuple(self._difference(machine, got, at) for at in first)
        return Verdict(self.region, got.size, wrong.size, differences, float(errors.max()))

    def _errors(self, got: Array) -> Array:
        with np.errstate(all="ignore"):
            errors = np.abs(got.astype(np.float64) - self.want)
        # Plain data may expect a NaN or an infinity; for a tensor in a `format` they are failures.
        same = (got == self.want) | (np.isnan(got) & np.isnan(self.want))
        return np.asarray(errors if self.region.format else np.where(same, 0.0, errors))

    def _difference(self, machine: Machine, got: Array, at: int) -> Difference:
        address, row_format = int(self.addresses.flat[at]), self.region.format
        row_bytes = row_format.row_bytes if row_format else LANES * machine.mode.element.size
        row, offset = divmod(address, row_bytes)
        index = tuple(map(int, np.unravel_index(at, got.shape)))
        values = got.flat[at].item(), self.want.flat[at].item()
        return Difference(index, address, row, offset // self._element_size, *values)


def expectation(machine: Machine, region: Region, want: Array | None = None) -> Expectation:
    """From the region's file, or from `want` in its place."""
    want = regions.data_of(machine, region) if want is None else want
    region = regions.described(machine, region, want)
    if region.format:
        want = regions.held(region, want)
    if region.format and region.format.is_nx8 and region.ulps >= 1:
        return Expectation(region, want, region.ulps * _steps(region, want))
    magnitudes = np.abs(np.where(np.isfinite(want), want, 0).astype(np.float64))
    return Expectation(region, want, region.atol + region.rtol * magnitudes)


def _steps(region: Region, want: Array) -> Array:
    """For each element, the wider gap next to it among the values that its NX8 row can hold."""
    _, meta = regions.encoded(region, want)
    assert region.format and meta is not None
    meta_of_element = meta[layouts.positions(want.shape, region.layout) // LANES]
    every_code = np.arange(256, dtype=np.uint8).reshape(-1, LANES)
    steps = np.empty(want.shape)
    for value in np.unique(meta):
        values = regions.decoded(region.format, every_code, np.full(len(every_code), value))
        ladder = np.unique(values[np.isfinite(values)]).astype(np.float64)
        gaps = np.diff(ladder, prepend=ladder[0], append=ladder[-1])
        chosen = meta_of_element == value
        rungs = np.searchsorted(ladder, want[chosen]).clip(max=len(ladder) - 1)
        steps[chosen] = np.maximum(gaps[rungs], gaps[rungs + 1])
    return steps


def _number(value: int | float) -> str:
    """A float with as few digits as tell it from its binary32 neighbours."""
    return str(np.float32(value) if isinstance(value, float) else value)
