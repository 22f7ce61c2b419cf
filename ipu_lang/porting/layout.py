"""Applying edits so that hand-aligned columns stay, and emptied lines go."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ipu_lang.diagnostics import Edit
from ipu_lang.porting.template_file import TemplateFile
from ipu_lang.source import Source, Span

_NEARBY = 4
"""In lines: how far a shared column reaches, and how far an instruction may have moved."""
_MOVED_LINE_LIKENESS = 0.6


class OverlapError(ValueError):
    """Two edits change the same text."""

    def __init__(self, span: Span) -> None:
        super().__init__(str(span))
        self.span = span


class _Change(NamedTuple):
    start: int
    end: int
    text: str | None
    """None for padding, which ends in the same column as before if it can."""


def laid_out(file: TemplateFile, edits: Iterable[Edit]) -> str:
    """Return a file's text after those of `edits` that are to it. Raises `OverlapError`."""
    source = file.source
    changes, gaps = _by_line(source, edits), _gaps(file)
    lines: list[str] = []
    follows_removal = False
    for number in range(1, len(source.line_starts) + 1):
        line = source.line_span(number)
        text = line.text
        if number in changes:
            padding = _padding(file, number, gaps, changes[number])
            text = _rebuilt(line, [*changes[number], *padding])
            if not text.strip():
                follows_removal = True
                continue
        is_second_blank = follows_removal and not text and lines[-1:] == [""]
        if not is_second_blank or line.end == len(source.text):
            lines.append(text)
        follows_removal = False
    return "\n".join(lines)


def _by_line(source: Source, edits: Iterable[Edit]) -> dict[int, list[_Change]]:
    own = dict.fromkeys(edit for edit in edits if edit.span.source == source)
    found, done, was_deletion = defaultdict(list), 0, False
    for edit in sorted(own, key=lambda edit: (edit.span.start, edit.span.end)):
        span = edit.span
        if span.start < done:
            # Neighbouring deletions may both claim the blanks between them.
            if not was_deletion or span.source.text[span.start : min(done, span.end)].strip():
                raise OverlapError(span)
            span = source.span(done, max(done, span.end))
        done, was_deletion = span.end, not edit.text
        for number in range(span.line, span.end_line + 1) if edit.text != span.text else ():
            line, text = source.line_span(number), edit.text * (number == span.line)
            found[number].append(
                _Change(max(span.start, line.start), min(span.end, line.end), text)
            )
    return dict(found)


def _gaps(file: TemplateFile) -> dict[int, list[Span]]:
    """Find the runs of blanks between the tokens of each line."""
    found, source = defaultdict(list), file.source
    for kind, start, end in file.tree.tokens:
        if kind == "space":
            gap = source.span(start, end)
            if gap.column > 1 and "\t" not in gap.text:
                found[gap.line].append(gap)
    return found


def _padding(
    file: TemplateFile, number: int, gaps: dict[int, list[Span]], changes: Sequence[_Change]
) -> list[_Change]:
    """Find the gaps of a line that align what follows them."""
    others = (n for n in range(number - _NEARBY, number + _NEARBY + 1) if n != number)
    columns = {gap.end_column for n in others for gap in gaps.get(n, ()) if len(gap.text) > 1}
    found = []
    for gap in gaps.get(number, ()):
        before_comment = file.code[gap.end : gap.end + 1] == " "
        may_align = before_comment or len(gap.text) > 1 or any(c.end == gap.start for c in changes)
        is_wide = len(gap.text) > 1 + before_comment
        is_untouched = not any(c.start < gap.end and gap.start < c.end for c in changes)
        if is_untouched and (is_wide or (may_align and gap.end_column in columns)):
            found.append(_Change(gap.start, gap.end, None))
    return found


def _rebuilt(line: Span, changes: Iterable[_Change]) -> str:
    old, text, done = line.source.text, "", line.start
    for start, end, new in sorted(changes, key=lambda change: change[:2]):
        text += old[done:start]
        if new is None:
            width = end - line.start - len(text.rpartition("\n")[2])
            usual = min(end - start, 2) if old.startswith(("#", "//", "{#"), end) else 1
            new = " " * (width if width > 0 else usual)
        text += new
        done = end
    text += old[done : line.end]
    return text if line.text != line.text.rstrip() else text.rstrip(" \t")


def line_edits(source: Source, text: str) -> Iterator[Edit]:
    """Find edits that turn a source into a text, a line at a time so that a preview is legible."""
    old, new = _lines(source.text), _lines(text)
    starts = [*source.line_starts, len(source.text)]
    for kind, first, last, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            paired = max(min(last - first, end - start) - 1, 0)
            for index in range(first, first + paired):
                yield Edit(source.span(*starts[index : index + 2]), new[start + index - first])
            rest = source.span(starts[first + paired], starts[last])
            yield Edit(rest, "".join(new[start + paired : end]))


def relocated(span: Span, source: Source) -> Span:
    """Find the code of a span's line in another version of its file."""
    if span.source == source:
        return span
    old, new = _line_keys(span.source.text), _line_keys(source.text)
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    own = next(block for block in blocks if block[1] < span.line <= block[2])
    _, first, _, start, end = own
    guess = start + span.line - 1 - first

    # A line that is the same in both versions cannot have taken the code of another.
    unchanged = (block[3:] for block in blocks if block[0] == "equal" and block != own)
    taken = {index for lines in unchanged for index in range(*lines)}

    def likeness(index: int) -> tuple[bool, bool, float, int]:
        ratio = SequenceMatcher(None, old[span.line - 1], new[index]).ratio()
        is_likely = start <= index < end or ratio > _MOVED_LINE_LIKENESS
        return index not in taken, is_likely, ratio, -abs(index - guess)

    nearby = range(max(start - _NEARBY, 0), min(end + _NEARBY, len(new)))
    line = source.line_span(1 + max(nearby, key=likeness))
    if line.text == span.source.line_span(span.line).text:
        return source.span(line.start + span.column - 1, source.offset(line.line, span.end_column))
    return source.span(line.end - len(line.text.lstrip()), line.end)


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _line_keys(text: str) -> list[str]:
    return ["".join(line.split()).rstrip(";") for line in text.split("\n")]
