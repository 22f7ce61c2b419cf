"""The optimizer's report on each loop, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ipu_cli.output import report

if TYPE_CHECKING:
    from ipu_lang.optimizer.output.report import LoopReport


def loop_lines(loops: Sequence[LoopReport]) -> Iterator[str]:
    """One line for each loop. Those that a template repeats share theirs."""
    rows = {(loop.span, _passes(loop), loop.verdict): loop for loop in reversed(loops)}
    cells = [
        (loop.label, report.place(loop.span) if loop.span else "", _passes(loop), loop.verdict)
        for loop in sorted(rows.values(), key=lambda loop: loop.header)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)
        yield report.printable("  ".join(padded).rstrip())


def loop_as_json(loop: LoopReport) -> dict[str, object]:
    return {
        "label": loop.label,
        "file": loop.span.source.name if loop.span else None,
        "line": loop.span.line if loop.span else None,
        "before": loop.before,
        "after": loop.after,
        "bound": loop.bound,
        "slot": loop.slot or None,
        "held_by": loop.obstacle or None,
    }


def _passes(loop: LoopReport) -> str:
    return f"{loop.before} -> {loop.after or 0} bundles a pass"
