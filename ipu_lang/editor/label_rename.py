"""Renaming a label, which a template may build from parts.

In `row_{{ i }}:` the part that can be renamed is `row_`. That renames each label made from it,
and so the same part of every target that names one of them, `B row_0` too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ipu_lang.assembler.labels import is_local
from ipu_lang.diagnostics import Edit, quoted
from ipu_lang.editor.document import Document
from ipu_lang.editor.label_references import Key, LabelReference
from ipu_lang.editor.navigation import label_mentions, labels_at
from ipu_lang.source import Span
from ipu_lang.source_tree.lexer import split_at_tags

_PART = re.compile(r"[A-Za-z0-9_.]+")


class RenameError(ValueError):
    """Why a rename is refused."""


class _Run(NamedTuple):
    """Characters of a label's name that have one origin."""

    start: int
    text: str
    span: Span | None
    """None if a tag prints them."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def label_part(document: Document, offset: int) -> Span:
    """The part of a label at a cursor. Raises `RenameError`."""
    return _part_at(document, offset)[1]


def label_edits(programs: list[Document], offset: int, name: str) -> list[Edit]:
    """For the label at a cursor in the first program. Raises `RenameError`."""
    mention, part = _part_at(programs[0], offset)
    if not _PART.fullmatch(name):
        raise RenameError(f"{quoted(name)} cannot be a label: use letters, digits, `_` and `.`")
    becomes_local = is_local(programs[0].revision, name)
    if isinstance(mention.key, Span) or (becomes_local and part.text == mention.key):
        edits = (edit for program in programs for edit in _local_edits(program, mention.key, name))
        return list(dict.fromkeys(edits))
    parts = {part: None}
    for program in programs:
        parts |= _linked_parts(program, parts)
    return [Edit(span, name) for span in parts]


def _part_at(document: Document, offset: int) -> tuple[LabelReference, Span]:
    here = labels_at(document, offset)
    if not here:
        raise RenameError("only labels, aliases, macros and parameters can be renamed")
    mention = here[0]
    alike = [other for other in label_mentions(document) if other.key == mention.key]
    if not any(other.declares for other in alike):
        raise RenameError(f"undefined label {quoted(mention.span.text)}")
    cuts = {run.start for other in alike for run in _runs(document, other)}
    for run in _runs(document, mention):
        if run.span and run.span.start <= offset <= run.span.end:
            index = run.start + min(offset - run.span.start, len(run.text) - 1)
            start = max(cut for cut in cuts if cut <= index)
            end = min([run.end, *(cut for cut in cuts if cut > index)])
            part = _within(run, start, end)
            if isinstance(mention.key, Span):
                return mention, part.source.span(
                    part.start, part.start + len(part.text.rstrip("bf"))
                )
            return mention, part
    raise RenameError("a tag prints this part of the label; rename it where it is written")


def _runs(document: Document, mention: LabelReference) -> Iterator[_Run]:
    if mention.word is None:
        for part in split_at_tags(mention.span):
            span = part if isinstance(part, Span) else part.span
            yield _Run(span.start - mention.span.start, span.text, span if span is part else None)
        return
    expansion, (_, start, end) = document.analysis.expansion, mention.word
    for low, high in pairwise([start, *expansion.joints(start, end), end]):
        if low < high:
            origin = expansion.origin(low, high)
            yield _Run(
                low - start, expansion.text[low:high], origin.span if origin.literal else None
            )


def _within(run: _Run, start: int, end: int) -> Span:
    assert run.span
    shift = run.span.start - run.start
    return run.span.source.span(start + shift, end + shift)


def _linked_parts(program: Document, parts: dict[Span, None]) -> dict[Span, None]:
    """All the text of one program that has to change together with `parts`."""
    mentions = [(mention, list(_runs(program, mention))) for mention in label_mentions(program)]
    strings = set(program.names.strings)
    found, waiting = dict(parts), list(parts)
    for part in waiting:
        changing: dict[Key, set[int]] = {}
        for mention, runs in mentions:
            for run in runs:
                start = _start_of(part, run, part in strings)
                if start is not None:
                    changing.setdefault(mention.key, set()).add(start)
        for mention, runs in mentions:
            for start in changing.get(mention.key, ()):
                for span in _sources_of(program, mention, runs, start, part.text):
                    if span not in found:
                        found[span] = None
                        waiting.append(span)
    return found


def _start_of(part: Span, run: _Run, is_string: bool) -> int | None:
    """Where in a label's name some text of the source ends up."""
    if run.span is None:
        return run.start if is_string and run.text == part.text else None
    inside = run.span.start <= part.start and part.end <= run.span.end
    return (
        run.start + part.start - run.span.start
        if inside and run.span.source == part.source
        else None
    )


def _sources_of(
    program: Document, mention: LabelReference, runs: list[_Run], start: int, text: str
) -> list[Span]:
    """Where `text`, which stands at `start` in a label's name, was written for one mention."""
    for run in runs:
        # Where a tag is not rendered, what follows it has no known place in the name.
        index = run.text.find(text) if mention.word is None and len(runs) > 1 else start - run.start
        if index < 0 or not run.text.startswith(text, index):
            continue
        if run.span:
            return [_within(run, run.start + index, run.start + index + len(text))]
        if strings := [string for string in program.names.strings if string.text == text]:
            return strings
    if mention.word is None:
        return []
    raise RenameError(f"the template computes {quoted(text)} on line {mention.span.line}")


def _local_edits(program: Document, key: Key, name: str) -> Iterator[Edit]:
    """To or from a local label, whose targets also say in which direction it lies."""
    mentions = [mention for mention in label_mentions(program) if mention.key == key]
    labels = [mention.span.start for mention in mentions if mention.declares]
    for mention in mentions:
        written = mention.span.text
        if mention.word and mention.word.text != written:
            continue
        direction = ""
        if name.isdigit() and not mention.declares:
            ahead = mention.span.start < min(labels, default=0)
            direction = written[-1] if isinstance(key, Span) else "f" if ahead else "b"
        yield Edit(mention.span, name + direction)
