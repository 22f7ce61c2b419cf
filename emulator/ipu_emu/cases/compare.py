"""Comparing XMEM with what a case expects."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ipu_emu.cases import nans, regions, tensor_layout
from ipu_emu.cases.data_files import Array, is_raw_bytes, refusal
from ipu_emu.core.comparison import Tolerance, mismatches
from ipu_emu.core.machine import Machine
from ipu_emu.core.quantization import Noise
from ipu_lang.isa.values import LANES
from ipu_lang.project import Case, Region
from ipu_lang.records import record

_SHOWN = 5


@record
class Difference:
    index: tuple[int, ...]
    """In the expected array."""
    address: int
    row: int
    lane: int
    """Which of the XMEM row's elements it is."""
    got: int | float
    want: int | float


@record
class RegionVerdict:
    region: Region
    count: int
    wrong: int
    first: tuple[Difference, ...]
    """Those at the lowest addresses; or, if the `snr` is missed, those with the largest errors."""
    largest_error: float
    snr: float | None = None
    """In dB, if the region asks for one."""

    @property
    def misses_snr(self) -> bool:
        return self.snr is not None and self.region.snr is not None and self.snr < self.region.snr

    @property
    def passed(self) -> bool:
        return not self.wrong

    @property
    def headline(self) -> str:
        unit = "bytes" if self.region.dtype == "uint8" and not self.region.format else "elements"
        if self.misses_snr:
            return (
                f"the SNR is {self.snr:.1f} dB, below the {self.region.snr:g} dB required; "
                f"{self.wrong} of {self.count} {unit} exceed the RMS error allowed"
            )
        if self.wrong:
            return f"{self.wrong} of {self.count} {unit} differ"
        ratio = f"SNR {self.snr:.1f} dB, " if self.snr is not None else ""
        within = f" ({ratio}largest error {self.largest_error:.3g})" if self.largest_error else ""
        return f"all {self.count} {unit} match{within}"

    def lines(self) -> Iterator[str]:
        """One for each of `first`."""
        for d in self.first:
            place = f"{self.region.name}{list(d.index)}, row {d.row} lane {d.lane} ({d.address:#x})"
            yield f"{place}: got {_number(d.got)}, expected {_number(d.want)}"

    def describe(self) -> str:
        return "\n  ".join([f"{self.region.name}: {self.headline}", *self.lines()])


def judge(machine: Machine, case: Case) -> tuple[RegionVerdict, ...]:
    return tuple(expectation(machine, region).verdict(machine) for region in case.expect)


def output_elements(machine: Machine, case: Case) -> Iterator[Array]:
    """List, part by part, the XMEM elements that hold a case's outputs, without their padding.

    A harness may read any of XMEM, so for one nothing is listed.
    """
    size = machine.mode.element.size
    for output in () if case.app else (*case.expect, *case.unjudged):
        for region, _ in regions.parts(regions.described(machine, output)):
            assert region.shape is not None
            first, end = region.address, region.address + regions.size_of(region)
            elements = np.arange(first // size, -(-end // size))
            if region.format and region.format.row_bytes >= LANES * size:
                lanes = elements.reshape(-1, region.format.row_bytes // LANES // size)
                elements = lanes[tensor_layout.positions(region.shape, region.layout)]
            yield elements.reshape(-1)


@record
class Expectation:
    """An expected region, read once and compared part by part to bound the memory used."""

    region: Region
    """With its shape and type."""
    data: Array
    """As the file has it, so before any rounding to the region's `format`."""
    is_raw: bool = False
    """Whether nothing names the type of the file's bytes."""

    def wrong(self, machine: Machine) -> Array:
        """Tell, for each element, whether it differs by more than is allowed."""
        flags = np.zeros(self.data.size, bool)
        for part in self._compare(machine, self._noise(machine)):
            flags[part.in_whole(part.wrong)] = True
        return flags.reshape(self.data.shape)

    def verdict(self, machine: Machine) -> RegionVerdict:
        noise = self._noise(machine)
        worst_first = self._rms_limit(noise) is not None
        wrong = 0
        first: list[Difference] = []
        errors = [0.0]
        for part in self._compare(machine, noise):
            wrong += part.wrong.size
            errors.append(part.largest_error)
            if part.wrong.size and (worst_first or len(first) < _SHOWN):
                first += self._differences(machine, part, worst_first)
        if worst_first:
            first.sort(key=lambda d: _descending_error(d.got, d.want))
        largest, snr = float(np.max(errors)), noise.snr if noise else None
        return RegionVerdict(
            self.region, self.data.size, wrong, tuple(first[:_SHOWN]), largest, snr
        )

    def _noise(self, machine: Machine) -> Noise | None:
        """Measure the whole region, if it has an `snr`."""
        if self.region.snr is None:
            return None
        flat, noise = self.data.reshape(-1), Noise()
        for region, span in regions.parts(self.region):
            pair = regions.read_region(machine, region), flat[span]
            noise += Noise.of(*(_numbers(machine, region, array) for array in pair))
        return noise

    def _rms_limit(self, noise: Noise | None) -> float | None:
        """If the `snr` is missed, the RMS error that would meet it. Some element exceeds that."""
        if noise is None or self.region.snr is None or noise.snr >= self.region.snr:
            return None
        rms = math.sqrt(noise.signal / self.data.size) * 10 ** (-self.region.snr / 20)
        return rms * (1 - 1e-9)  # so that rounding cannot excuse them all

    def _compare(self, machine: Machine, noise: Noise | None) -> Iterator[_Comparison]:
        """Compare each part, and yield those that are not identical."""
        flat = self.data.reshape(-1)
        rms_limit = self._rms_limit(noise)
        holds_floats = self.is_raw and nans.stores_floats(machine)
        for region, span in regions.parts(self.region):
            got = regions.read_region(machine, region)
            want = flat[span]
            by_element = region.rtol or region.atol or region.ulps
            if noise and (rms_limit is not None or not by_element):
                got, want = (_numbers(machine, region, array) for array in (got, want))
                # A NaN or an infinity must still be where the golden has one.
                limit = Tolerance.relative(0, math.inf if rms_limit is None else rms_limit)
                yield _Comparison(region, span, got, want, *mismatches(got, want, limit))
                continue
            if region.format:
                want = regions.held(region, want)
            with np.errstate(all="ignore"):
                if (got == want).all():
                    continue
                if holds_floats:
                    both_nan = nans.in_raw_bytes(got, want, region.address)
                else:
                    both_nan = nans.in_elements(got, want, machine, region)
                tolerance, slack = _allowed(region, want)
            found = mismatches(got, want, tolerance, slack=slack, equal=both_nan)
            yield _Comparison(region, span, got, want, *found)

    def _differences(
        self, machine: Machine, part: _Comparison, worst_first: bool
    ) -> Iterator[Difference]:
        """Describe the wrong elements of a part with the lowest addresses, or the worst."""
        region = part.region
        if region.format:
            row_bytes = region.format.row_bytes
            size = row_bytes // LANES
            offsets = tensor_layout.positions(part.got.shape, region.layout).flat[part.wrong]
        else:
            row_bytes = LANES * machine.mode.element.size
            size = regions.element_type(region).itemsize
            offsets = part.wrong
        order = offsets
        if worst_first:
            order = _descending_error(part.got.flat[part.wrong], part.want.flat[part.wrong])
        for nth in np.argsort(order)[:_SHOWN]:
            at = part.wrong[nth]
            address = region.address + int(offsets[nth]) * size
            row, offset = divmod(address, row_bytes)
            index = tuple(map(int, np.unravel_index(part.in_whole(at), self.data.shape)))
            values = part.got.flat[at].item(), part.want.flat[at].item()
            yield Difference(index, address, row, offset // size, *values)


class _Comparison(NamedTuple):
    """The result for one part of a region."""

    region: Region
    span: Array | slice
    """The flat indices of its elements in the whole."""
    got: Array
    want: Array
    wrong: Array
    """Flat indices within the part."""
    largest_error: float

    def in_whole(self, indices: Array) -> Array:
        """Convert flat indices within the part to flat indices within the whole."""
        if isinstance(self.span, slice):
            return np.asarray(self.span.start + indices)
        return np.asarray(self.span.flat[indices])


def expectation(machine: Machine, region: Region, want: Array | None = None) -> Expectation:
    """Read what a region expects from its file, or take `want` in its place."""
    is_raw = want is None and is_raw_bytes(region)
    want = regions.data_of(machine, region) if want is None else want
    region = regions.described(machine, region, want)
    if is_raw and region.snr is not None:
        raise refusal(region, "an `snr` is for numbers, and these are raw bytes", "give a `dtype`")
    regions.check_encodable(region, want)
    return Expectation(region, want, is_raw)


def _numbers(machine: Machine, region: Region, elements: Array) -> Array:
    if region.dtype != "fp8" or region.format:
        return elements
    from ipu_emu.cases.fp8_files import values_of

    return values_of(machine, region, elements)


def _descending_error(got: Any, want: Any) -> Any:
    """A sort key that puts NaN first."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(-np.abs(np.subtract(got, want, dtype=np.float64)), nan=-np.inf)


def _allowed(region: Region, want: Array) -> tuple[Tolerance, Array | float]:
    """Return a region's tolerance, and the further error that each element may have."""
    if region.format and region.format.is_nx8 and region.ulps >= 1:
        return Tolerance.exact(), region.ulps * _steps(region, want)
    return Tolerance.relative(region.rtol, region.atol), 0


def _steps(region: Region, want: Array) -> Array:
    """For each element, the wider gap next to it among the values that its NX8 row can hold."""
    _, meta = regions.encoded(region, want)
    assert region.format and meta is not None
    meta_of_element = meta[tensor_layout.positions(want.shape, region.layout) // LANES]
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
