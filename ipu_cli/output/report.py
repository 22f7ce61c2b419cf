"""Rendering of diagnostics and faults as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from ipu_lang.colour import colour_allowed
from ipu_lang.diagnostics import Diagnostic
from ipu_lang.diagnostics import printable as printable
from ipu_lang.diagnostics import printable_lines as printable_lines
from ipu_lang.source import Span, StrPath

if TYPE_CHECKING:
    from ipu_emu.core.faults import Fault

_COLOURS = {"error": "red", "warning": "yellow", "hint": "cyan", "note": "cyan"}
_MAX_LINE = 160
_CONTEXT = 40
"""Characters kept before the first mark of a line that is too long to show."""


class AnnotatedDiagnostic(NamedTuple):
    """The arguments of `render`."""

    diagnostic: Diagnostic
    notes: Sequence[str] = ()


class _Mark(NamedTuple):
    span: Span
    label: str
    symbol: str
    colour: str


def show(diagnostics: Iterable[Diagnostic], *, err: bool = True) -> None:
    for diagnostic in diagnostics:
        echo(render(diagnostic) + "\n", err=err)


def echo(text: str, *, err: bool = False) -> None:
    """Print a line. Its colours stay only on a terminal, and only without `NO_COLOR`."""
    click.echo(text, err=err, color=None if colour_allowed() else False)


def render(diagnostic: Diagnostic, notes: Sequence[str] = ()) -> str:
    """The problem, its place and its remedy, in colour. `click.unstyle` gives plain text."""
    span, severity = diagnostic.span, diagnostic.severity
    lines = [heading(severity, diagnostic.problem, diagnostic.code)]
    marks = [_Mark(r.span, r.message, "-", "blue") for r in diagnostic.related if not r.expansion]
    footnotes = [f"{r.message} at {place(r.span)}" for r in diagnostic.related if r.expansion]
    if span.source.path or span.source.text:
        marks.insert(0, _Mark(span, diagnostic.remedy, "^", _COLOURS[severity]))
    elif diagnostic.remedy:
        footnotes.insert(0, diagnostic.remedy)
    if len(diagnostic.fixes) > 1:
        footnotes.append(f"possible fixes: {'; '.join(fix.title for fix in diagnostic.fixes)}")
    gutter = max((len(str(mark.span.line)) for mark in marks), default=0)
    for source in dict.fromkeys(mark.span.source for mark in marks):
        lines += _excerpt([mark for mark in marks if mark.span.source == source], max(gutter, 2))
    equals = _frame(" " * max(gutter, 2) + " =")
    return "\n".join(lines + [f"{equals} {printable(note)}" for note in (*footnotes, *notes)])


def heading(severity: str, problem: str, code: str = "") -> str:
    title = f"{severity}[{code}]" if code else severity
    text = printable_lines(problem)
    return click.style(title, _COLOURS[severity], bold=True) + click.style(f": {text}", bold=True)


def as_json(diagnostic: Diagnostic) -> dict[str, object]:
    related = [
        {"file": r.span.source.name, **_range(r.span), "message": r.message}
        for r in diagnostic.related
    ]
    return {
        "file": diagnostic.file,
        "code": diagnostic.code,
        "severity": diagnostic.severity,
        "message": diagnostic.message,
        **_range(diagnostic.span),
        "related": related,
        "fix": diagnostic.fix and diagnostic.fix.title,
        "fixes": [{"title": fix.title, "safe": not fix.guess} for fix in diagnostic.fixes],
    }


def fault_as_json(fault: Fault) -> dict[str, object]:
    keys = ("kind", "pc", "message", "file", "line", "cycle", "number", "instruction", "operands")
    return {key: getattr(fault, key) for key in keys}


def place(span: Span) -> str:
    return f"{short_path(span.source.name)}:{span.line}"


def short_path(path: StrPath) -> str:
    """A path as the user would type it: from the working folder, if it lies below that."""
    try:
        return printable(str(Path(path).relative_to(Path.cwd())))
    except (ValueError, OSError):
        return printable(str(path))


def _range(span: Span) -> dict[str, int]:
    return {key: getattr(span, key) for key in ("line", "column", "end_line", "end_column")}


def _excerpt(marks: list[_Mark], gutter: int) -> Iterator[str]:
    """The marked lines of one file, headed by the place of the first mark."""
    first, margin = marks[0].span, " " * gutter
    yield f"{_frame(margin + '-->')} {place(first)}:{first.column}"
    if not first.source.text:
        yield from (f"{_frame(margin + ' =')} {printable(m.label)}" for m in marks if m.label)
        return
    yield _frame(margin + " |")
    previous = None
    in_order = sorted(marks, key=lambda mark: mark.span.start)
    for number, on_line in groupby(in_order, key=lambda mark: mark.span.line):
        if previous and number > previous + 1:
            yield _frame("...")
        text, *underlines = _marked_line(first.source.line_span(number), list(on_line))
        yield f"{_frame(f'{number:>{gutter}} |')} {text}".rstrip()
        yield from (f"{_frame(margin + ' |')} {underline}" for underline in underlines)
        previous = number


def _marked_line(line: Span, marks: list[_Mark]) -> Iterator[str]:
    """A line, then rows of marks. A mark that has no room in a row starts the next."""
    text, start, end = line.source.text, line.start, line.end
    if end - start > _MAX_LINE:
        anchor = next((mark for mark in marks if mark.symbol == "^"), marks[0])
        start = max(start, anchor.span.start - _CONTEXT)
        end = min(end, start + _MAX_LINE)
    lead = "..." if start > line.start else ""
    yield lead + printable(text[start:end]) + ("..." if end < line.end else "")

    def column(offset: int) -> int:
        return len(lead) + _width(printable(text[start : max(start, min(offset, end))]))

    row, used, previous = "", 0, marks[0]
    for mark in marks:
        left = column(mark.span.start)
        if row and left < used + bool(previous.label):
            yield row
            row, used = "", 0
        size = max(column(mark.span.end) - left, 1)
        drawn = f"{mark.symbol * size} {printable(mark.label)}".rstrip()
        row += " " * (left - used) + click.style(drawn, mark.colour, bold=True)
        used, previous = left + _width(drawn), mark
    yield row


def _width(text: str) -> int:
    from rich.cells import cell_len  # a run with no diagnostics need not load it

    return cell_len(text)


def _frame(text: str) -> str:
    return click.style(text, "blue", bold=True)
