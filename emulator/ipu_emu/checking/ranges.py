"""Grouping of numbers into consecutive ranges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby


def consecutive(numbers: Iterable[int]) -> Iterator[range]:
    """Of distinct numbers in any order, in ascending order."""
    for _, group in groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0]):
        run = [number for _, number in group]
        yield range(run[0], run[-1] + 1)


def ranges_text(numbers: Iterable[int], most: int | None = None) -> str:
    """Such as `0, 63-64, 127`, with `...` for the runs after the first `most`."""
    runs = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in consecutive(numbers)]
    return ", ".join(runs if most is None or len(runs) <= most else [*runs[:most], "..."])
