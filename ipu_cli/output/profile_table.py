"""A profile as tables for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import click

from ipu_cli.output.report import printable, short_path
from ipu_emu.core.text_table import aligned
from ipu_emu.profiling import Area, Line, Profile
from ipu_emu.profiling.model import WORK
from ipu_emu.profiling.number_format import mean, percent, size
from ipu_emu.profiling.precision.sites import Precision, decibels
from ipu_emu.profiling.report import Report
from ipu_emu.profiling.tables.audit import Audit
from ipu_lang.diagnostics import counted

Row = Sequence[str]

_BAR = 20
_CODE = 64


def tables(report: Report, top: int) -> str:
    """`top` is the most rows in each list, or 0 for all."""
    profile, limit = report.profile, top or None
    parts = (
        _summary(profile),
        _table("<work >cycles >share <", _shares(profile, _work(profile))),
        _table("<slot >cycles >share <", _shares(profile, profile.slot_use.items())),
        _table("<loop <at >passes >each >multiplier >cycles >share", _loops(profile, limit), limit),
        _table("<line >cycles >share <", _lines(profile, profile.lines), limit),
        _table("<macro_call >cycles >share <", _lines(profile, profile.calls), limit),
        _table("<advice <", _advice(report), limit),
        _table("<mergeable <", _merges(profile), limit),
        _table("<never_run <", _never_run(profile), limit),
        _table("<XMEM < >address >size <stored_to", _areas(profile.memory), limit),
        *map(_audit, report.audits),
        _precision(report.precision) if report.precision else "",
    )
    return "\n\n".join(part for part in parts if part)


def _summary(profile: Profile) -> str:
    def use(counter: str) -> str:
        cycles = profile.total(counter)
        return f"{counted(cycles, 'cycle')} ({percent(profile.share(cycles))})"

    def traffic(counter: str, noun: str, byte_counter: str) -> str:
        return f"{counted(profile.total(counter), noun)} ({size(profile.total(byte_counter))})"

    reads = traffic("xmem_reads", "read", "bytes_read")
    rows = {
        "program": printable(profile.title) + (", optimized" if profile.unoptimized else ""),
        "revision": f"{profile.program.isa}, mode {profile.setup.mode.name}",
        "cycles": f"{profile.cycles:,}, of which {profile.idle_cycles:,} idle",
        "multiplier": use("mult_active_cycles"),
        "accumulator": use("acc_active_cycles"),
        "XMEM": f"{reads}, {traffic('xmem_writes', 'write', 'bytes_written')}",
    }
    return "\n".join(f"{label:<13}{text}" for label, text in rows.items())


def _work(profile: Profile) -> list[tuple[str, int]]:
    return [(WORK[kind], cycles) for kind, cycles in profile.work.items() if cycles]


def _shares(profile: Profile, counts: Iterable[tuple[str, int]]) -> Iterator[Row]:
    for name, cycles in counts:
        share = profile.share(cycles)
        yield name, f"{cycles:,}", percent(share), "#" * round(share * _BAR)


def _loops(profile: Profile, limit: int | None) -> Iterator[Row]:
    """The hottest come first so as to be shown, but in the order that tells how they nest."""
    hottest = sorted(profile.loops, key=lambda loop: -loop.cycles)[:limit]
    for loop in sorted(profile.loops, key=lambda loop: loop not in hottest):
        if loop.cycles:
            yield (
                "  " * loop.depth + printable(loop.name),
                _place(loop.line),
                f"{loop.passes:,}",
                mean(loop.cycles, loop.passes),
                percent(loop.multiplier_use),
                f"{loop.cycles:,}",
                percent(profile.share(loop.cycles)),
            )


def _lines(profile: Profile, counts: Mapping[Line, int]) -> Iterator[Row]:
    for line, cycles in sorted(counts.items(), key=lambda pair: -pair[1]):
        if cycles:
            yield _place(line), f"{cycles:,}", percent(profile.share(cycles)), _code(line)


def _advice(report: Report) -> Iterator[Row]:
    for suggestion in report.advice:
        yield _place(suggestion.line) or "program", printable(suggestion.message)
    if report.no_advice:
        yield "none", report.no_advice


def _merges(profile: Profile) -> Iterator[Row]:
    for line, cycles in profile.merge_savings:
        saving = f"{counted(cycles, 'cycle')} ({percent(profile.share(cycles))})"
        yield _place(line), f"merging this bundle with the next saves {saving}"


def _never_run(profile: Profile) -> Iterator[Row]:
    for first, *rest in profile.never_run:
        yield _place(first) + (f"-{rest[-1].number}" if rest else ""), _code(first)


def _areas(areas: Sequence[Area]) -> Iterator[Row]:
    for area in areas:
        written = area.bytes_written
        extent = "all" if written == len(area.bytes) else size(written) if written else "none"
        name, role = (printable(area.name), area.role) if area.name else ("(no region)", "")
        yield name, role, hex(area.bytes.start), size(len(area.bytes)), extent


def _audit(audit: Audit) -> str:
    rows = [
        (
            printable(use.table.name),
            f"cr{use.table.cr}",
            *(f"{n:,}" for n in (use.table.rows, use.accesses, use.walks, use.reach)),
            f"{use.overhead_rows:,}",
        )
        for use in audit.uses
    ]
    table = _table(f"<{audit.section} <base >rows >accesses >walks >reach >overhead", rows)
    if audit.proposal:
        note = "kernel.toml has no such section; this one fits this case:"
        return f"{table}\n\n{note}\n{audit.proposal}"
    return f"{table}\nthe audit {audit.result}"


def _precision(precision: Precision) -> str:
    """List every store, as a cause may be anywhere among them."""
    rows = [
        (
            f"input {printable(site.name)}" if site.name else _call_path(site.lines),
            site.loss.format.name,
            f"{site.loss.rows:,}",
            decibels(site.loss.total.snr),
            percent(site.loss.lost_here) if site.loss.total.error else "",
            f"{site.loss.saturations:,}",
            f"{site.loss.underflows:,}",
            site.best,
            site.worst,
        )
        for site in (*precision.inputs, *precision.stores)
    ]
    columns = "<precision <format >rows >SNR >lost_here >saturated >to_zero <best <worst_lane"
    return _table(columns, rows) or "precision    the program stored nothing"


def _call_path(lines: Sequence[Line]) -> str:
    """Name the outermost macro call first. A file is named only where it changes."""
    path = lines[::-1]
    inner = (str(b.number) if a.source is b.source else _place(b) for a, b in pairwise(path))
    return " > ".join([*map(_place, path[:1]), *inner])


def _place(line: Line | None) -> str:
    return f"{short_path(line.source.name)}:{line.number}" if line else ""


def _code(line: Line) -> str:
    text = printable(line.text.strip())
    return text if len(text) <= _CODE else text[: _CODE - 3] + "..."


def _table(columns: str, rows: Iterable[Row], limit: int | None = None) -> str:
    """Each word of `columns` is an alignment and a heading. Empty if there is no row."""
    aligns, heads = zip(*((c[0], c[1:].replace("_", " ")) for c in columns.split()), strict=True)
    if not (body := list(rows)):
        return ""
    head, *lines = aligned([heads, *body[:limit]], aligns)
    if left_out := len(body) - len(lines):
        lines.append(f"... and {left_out} more; --top 0 shows all")
    return "\n".join([click.style(head, bold=True), *lines])
