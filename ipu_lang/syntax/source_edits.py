"""Mapping of errors and fixes from rendered text back to the source."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ipu_lang.diagnostics import Cause, Diagnostic, Edit, Fix, quoted
from ipu_lang.source_tree.lexical import COMMENT, COMMENT_START
from ipu_lang.syntax.tree import Statement, Word
from ipu_lang.templates import Expansion

_SEPARATOR = re.compile(rf"\s*(?P<separator>;)(?P<line_end>[ \t]*(?:\n|{COMMENT_START}))?")
_EARLY_END = re.compile(rf"(?<!;);\s*(?:{COMMENT.pattern}\n\s*)*;;\s*\Z")
_TAG = re.compile(r"\s*\{%|[ \t]*\{\{")
_STATEMENT_END = re.compile(rf"[;\n]|{COMMENT_START}|\Z")


def error_at(
    expansion: Expansion,
    where: Word | Statement,
    code: str,
    problem: str,
    remedy: str = "",
    fix: Fix | None = None,
) -> Diagnostic:
    """An error at the source of some expanded text, with the macro calls that lead there."""
    origin = expansion.origin(where.start, where.end)
    cause = None
    if name := expansion.undefined_between(*_surroundings(expansion.text, where)):
        remedy = f"{quoted(name)} is undefined, so it printed nothing here"
        fix, cause = None, Cause.UNDEFINED_NAME
    return Diagnostic(
        code, problem, origin.span, remedy, related=origin.related, fix=fix, cause=cause
    )


def edit_at(expansion: Expansion, start: int, end: int, text: str) -> Edit | None:
    """The edit of the source that replaces some expanded text, if the author wrote that text."""
    origin = expansion.origin(start, end)
    return Edit(origin.span, text) if origin.literal else None


def insertion_after(expansion: Expansion, word: Word | Statement, text: str) -> Edit:
    """The edit that adds text after a word, or after the tag that printed it."""
    span = expansion.origin(word.end - 1, word.end).span
    return Edit(span.source.span(span.end), text)


def bundle_break(expansion: Expansion, statements: Sequence[Statement]) -> Fix | None:
    """Offer `;;` for the `;` after each of these, starting with the last that ends a line."""
    marks = [m for s in statements if (m := _SEPARATOR.match(expansion.text, s.end))]
    fixes = []
    for mark in sorted(marks, key=lambda m: (m["line_end"] is None, -m.start())):
        if edit := edit_at(expansion, *mark.span("separator"), ";;"):
            title = "End the bundle with `;;`"
            if len(marks) > 1:
                title += f" at line {edit.span.line}, column {edit.span.column}"
            fixes.append(Fix(title, (edit,), guess=_may_vary(expansion, mark.end("separator"))))
    if len(statements) > 1:
        return either(*fixes)
    return fixes[0] if fixes else None


def can_only_end_bundle(expansion: Expansion, last: Word | Statement) -> bool:
    """Check that a `;;` which is needed after `last` is missing, and not just misplaced."""
    is_misplaced = _EARLY_END.search(expansion.text, max(last.start - 500, 0), last.start)
    return not is_misplaced and not _may_vary(expansion, last.end)


def _may_vary(expansion: Expansion, end: int) -> bool:
    """Check whether other code may follow the text before `end` in another expansion of it.

    A separator that is right here may then be wrong there.
    """
    origin = expansion.origin(end - 1, end)
    return origin.frame is not None or bool(_TAG.match(origin.span.source.text, origin.span.end))


def fix_of(title: str, *edits: Edit | None) -> Fix | None:
    possible = tuple(edit for edit in edits if edit)
    return Fix(title, possible) if len(possible) == len(edits) else None


def either(*readings: Fix | None) -> Fix | None:
    """Offer each reading that has a fix, and prefer none."""
    possible = [fix for fix in readings if fix]
    return possible[0].or_else(*possible[1:]) if possible else None


def _surroundings(text: str, where: Word | Statement) -> tuple[int, int]:
    """The instruction around a place, as far as it lies on the same lines."""
    near = max(where.start - 1000, 0)
    start = max(text.rfind("\n", near, where.start), text.rfind(";", near, where.start), near - 1)
    end = _STATEMENT_END.search(text, where.end, where.end + 1000)
    return start + 1, end.start() if end else where.end
