"""Column alignment for the profilers' text tables."""

from __future__ import annotations

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]], alignments: Sequence[str]) -> list[str]:
    """Lay rows out as lines. Each column's alignment is `<` or `>`.

    `rich.table` would take longer over a long table than a whole profile does.
    """
    from rich.cells import cell_len

    def padded(text: str, alignment: str, width: int) -> str:
        padding = " " * (width - cell_len(text))
        return text + padding if alignment == "<" else padding + text

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(padded, row, alignments, widths)).rstrip() for row in rows]
