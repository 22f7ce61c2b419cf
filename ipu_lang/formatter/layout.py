"""Indentation and column alignment. Columns that the author aligned stay aligned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from ipu_lang.formatter.lines import TAB_STOP, Cell, SourceLine

_INDENT = 4
_COMMENT_GAP = 2
_MAX_BLANK_LINES = 2


@dataclass
class _Row:
    """A line as it is being written."""

    line: SourceLine
    indent: int
    text: str = ""
    words: list[str] = field(default_factory=list)
    gaps: list[int] = field(default_factory=list)
    """The least space before each word."""

    @property
    def width(self) -> int:
        return len(self.text.expandtabs(TAB_STOP))


class _Place(NamedTuple):
    row: _Row
    position: int

    @property
    def cell(self) -> Cell:
        return self.row.line.cells[self.position]


def laid_out(lines: Iterable[SourceLine], spellings: Mapping[str, str]) -> str:
    rows = list(_rows(_without_spare_blanks(lines), spellings))
    _place_cells([row for row in rows if row.words])
    for run in _comment_runs(rows):
        _place_comments(run)
    return "".join(f"{row.text}\n" for row in rows)


def _without_spare_blanks(lines: Iterable[SourceLine]) -> Iterator[SourceLine]:
    runs = [list(run) for _, run in groupby(lines, lambda line: line.kind == "blank")]
    for index, run in enumerate(runs):
        if run[0].kind != "blank":
            yield from run
        elif 0 < index < len(runs) - 1:
            yield from run[:_MAX_BLANK_LINES]


def _rows(lines: Iterable[SourceLine], spellings: Mapping[str, str]) -> Iterator[_Row]:
    in_instruction = False
    """Whether a mnemonic is certain to have come since the last separator."""
    for line in lines:
        row = _Row(line, _indent(line))
        if line.kind == "code" and in_instruction and line.cells[0].kind == "word":
            row.indent += _INDENT
        for index, cell in enumerate(line.cells):
            following = line.cells[index + 1].text if index + 1 < len(line.cells) else ""
            word, before = cell.text, line.cells[index - 1] if index else None
            row.gaps.append(_least_gap(before, cell, in_instruction) if before else row.indent)
            is_first = before is None or before.kind == "separator"
            if cell.kind == "word" and is_first and not in_instruction and following != ":":
                word, in_instruction = spellings.get(word.upper(), word), True
            elif cell.kind == "separator" or (cell.kind == "template" and before is None):
                in_instruction = False
            row.words.append(word)
        yield row


def _indent(line: SourceLine) -> int:
    body = _INDENT * max(line.depth, 1)
    match line.kind:
        case "code":
            return body
        case "label":
            return body - _INDENT
        case "block":
            return _INDENT * line.depth
        case "comment" if line.comment_column:
            return body
    return 0


def _least_gap(before: Cell, cell: Cell, in_instruction: bool) -> int:
    """Text that a tag prints could join a neighbour, so some gaps may neither open nor close."""
    if cell.kind == "separator":
        is_operand = before.kind == "word" or (before.kind == "template" and in_instruction)
        return 0 if is_operand or cell.text == ":" else min(cell.gap, 1)
    return min(cell.gap, 1) if cell.kind == "template" else 1


def _place_cells(rows: list[_Row]) -> None:
    """Go from left to right through the source's columns, so that each row grows in order."""
    for run in sorted(_columns(rows), key=lambda run: run[0].cell.column):
        widths = [row.width for row, _ in run]
        written_gap = min(place.cell.gap for place in run)
        # Padding stays only where it evens out lines of different lengths.
        is_column = len(set(widths)) > 1 and any(place.cell.gap > written_gap for place in run)
        column = max(widths) + written_gap
        for (row, index), width in zip(run, widths, strict=True):
            gap = column - width if is_column else row.gaps[index]
            row.text += " " * gap + row.words[index]


def _columns(rows: list[_Row]) -> list[list[_Place]]:
    """Group the cells that stand under each other and have the same role.

    A row with no cell in that role, such as one with a single instruction, breaks no column.
    """
    above: dict[tuple[bool, int], dict[int, list[_Place]]] = defaultdict(dict)
    runs: list[list[_Place]] = []
    for row in rows:
        here: dict[tuple[bool, int], dict[int, list[_Place]]] = defaultdict(dict)
        after_separator, position = False, 0
        for index, cell in enumerate(row.line.cells):
            role = (after_separator, position)
            run: list[_Place] = []
            # A gap beside a tag may neither open nor close.
            if index and cell.kind != "separator" and cell.gap:
                run = here[role][cell.column] = above[role].get(cell.column, run)
            if not run:
                runs.append(run)
            run.append(_Place(row, index))
            after_separator |= cell.kind == "separator"
            position = 0 if cell.kind == "separator" else position + 1
        above.update(here)
    return runs


def _comment_runs(rows: list[_Row]) -> Iterator[list[_Row]]:
    """Comments that stand under each other, beside code or continuing one that does."""
    run: list[_Row] = []
    for row in rows:
        if run and row.line.comment and row.line.comment_column == run[0].line.comment_column:
            run.append(row)
            continue
        if run:
            yield run
        run = [row] if row.line.comment and row.words else []
        if row.line.kind == "comment":
            row.text = " " * row.indent + row.line.comment
    if run:
        yield run


def _place_comments(run: list[_Row]) -> None:
    column = max(row.width for row in run) + _COMMENT_GAP
    if all(row.line.comment_gap > _COMMENT_GAP for row in run if row.words):
        column = max(column, run[0].line.comment_column)
    for row in run:
        row.text += " " * (column - row.width) + row.line.comment
