"""Number formatting for profiles."""

from __future__ import annotations


def percent(share: float) -> str:
    """A share that is not nothing, or not all, never rounds to that."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def size(count: int) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB")
    power = min(max(count.bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{count / 1024**power:.1f}".removesuffix(".0") + f" {units[power]}"


def mean(total: int, count: int) -> str:
    return f"{total / count:,.1f}".removesuffix(".0") if count else "-"
