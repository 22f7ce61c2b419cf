"""The verdicts of the equivalence checker, as text and as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ipu_cli.output import report

if TYPE_CHECKING:
    from ipu_emu.equivalence import Comparison
    from ipu_emu.equivalence.witness import Side

_COLOURS = {"proved": "green", "tested": "green", "different": "red", "unchecked": "yellow"}
ALIASING_REMEDY = "the optimizer allows for that only with `# ipu: may-alias` or `--may-alias`"


def describe(case: str | None, comparison: Comparison, names: tuple[str, str]) -> str:
    """A line with the verdict, and for a difference some more with its witness."""
    parts = [click.style(f"{comparison.verdict:<9}", _COLOURS[comparison.verdict])]
    if case is not None:
        parts.append(report.printable(case))
    if comparison.cycles and comparison.agrees:
        parts.append("({:,} -> {:,} cycles)".format(*comparison.cycles))
    if comparison.verdict == "proved":
        parts.append(f"for all data {comparison.detail}".rstrip())
    elif comparison.fault:
        parts.append(f"{names[0]} does not finish: {report.printable(comparison.fault.message)}")
    elif witness := comparison.witness:
        parts.append(f"in {witness.place}, {comparison.detail}")
    else:
        parts.append(comparison.detail)
    lines = [" ".join(parts)]
    if witness := comparison.witness:
        is_stored = witness.row is not None
        for name, side in zip(names, witness.sides, strict=True):
            lines.append(f"  {name}: {side.value}{_source_of(side, is_stored)}")
    if comparison.aliasing:
        lines += [f"  = in {names[0]}, {comparison.aliasing}", f"  = {ALIASING_REMEDY}"]
    return "\n".join(lines)


def as_json(case: str | None, comparison: Comparison) -> dict[str, object]:
    witness = comparison.witness
    return {
        "case": case,
        "verdict": comparison.verdict,
        "detail": comparison.detail,
        "cycles": comparison.cycles,
        "witness": witness
        and {
            "place": witness.place,
            "row": witness.row,
            "lane": witness.lane,
            "a": _side_as_json(witness.sides[0]),
            "b": _side_as_json(witness.sides[1]),
        },
        "aliasing": comparison.aliasing or None,
        "fault": comparison.fault and report.fault_as_json(comparison.fault),
    }


def _source_of(side: Side, is_stored: bool) -> str:
    if side.bundle is None:
        return ", never stored" if is_stored else ""
    place = report.place(side.origin.span) if side.origin else f"bundle {side.bundle}"
    return f", stored at {place}" if is_stored else f", at {place}"


def _side_as_json(side: Side) -> dict[str, object]:
    span = side.origin.span if side.origin else None
    return {
        "value": side.value,
        "bundle": side.bundle,
        "file": span.source.name if span else None,
        "line": span.line if span else None,
    }
