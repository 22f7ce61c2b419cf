"""The axis of the memory map: to scale, but for the wide gaps between regions."""

from __future__ import annotations

from collections.abc import Iterable

from ipu_lang.records import record

_WIDEST_GAP = 0.05
"""As a share of the bytes in use."""


@record
class Axis:
    end: int
    cuts: tuple[range, ...]
    """The gaps that are drawn shorter than they are."""
    cut_size: float
    """The bytes that each of those is drawn as."""

    @classmethod
    def over(cls, extents: Iterable[range]) -> Axis:
        end, gaps = 0, []
        for extent in sorted(extents, key=lambda extent: extent.start):
            gaps.append(range(end, extent.start))
            end = max(end, extent.stop)
        cut_size = _WIDEST_GAP * (end - sum(map(len, gaps)))
        return cls(end, tuple(gap for gap in gaps if len(gap) > cut_size), cut_size)

    def place(self, extent: range) -> tuple[float, float]:
        """Where it starts and how long it is, as shares of the axis."""
        start, stop, end = map(self._drawn_at, (extent.start, extent.stop, self.end))
        return start / end, (stop - start) / end

    def _drawn_at(self, address: int) -> float:
        return address - sum(len(cut) - self.cut_size for cut in self.cuts if cut.stop <= address)
