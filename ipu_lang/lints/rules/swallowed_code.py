"""Code that rendering moves into a comment."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from ipu_lang.diagnostics import Diagnostic, Edit, Fix, Related
from ipu_lang.isa import Revision
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule
from ipu_lang.source import Span
from ipu_lang.syntax.tree import COMMENT
from ipu_lang.templates import Origin

RULE = Rule(
    "swallowed-code",
    "warning",
    what="After Jinja has run, an instruction is part of a comment.",
    why="""
        A `-` in a tag strips the white space beside it, line ends included. If the line before
        ends in a `#` comment, the next instruction joins that line and is never assembled. The same
        happens to text that follows a call of a macro that ends in a comment.
    """,
    example="""
        INC lr0 1;; # the row
        {#- and now the column -#}
        INC lr1 1;;
        BKPT;;
    """,
    remedy="Drop the `-`, or make the comment a Jinja comment.",
    corrected="""
        INC lr0 1;; # the row
        {# and now the column -#}
        INC lr1 1;;
        BKPT;;
    """,
    needs_flow=False,
)

_CODE = re.compile(r";;?|(?:[\w.]+\s*:\s*)?(?P<words>[\w.,+\- \t]*[\w.])?")
_STRIPPING_TAG = re.compile(r"\s*\{[#%{](-)")


def check(context: Context) -> Iterator[Diagnostic]:
    expansion = context.listing.expansion
    for comment in COMMENT.finditer(expansion.text):
        start, end = comment.span()
        if joints := expansion.joints(start, end):
            yield from _lost(context, start, joints, end)


def _lost(context: Context, start: int, joints: list[int], end: int) -> Iterator[Diagnostic]:
    """The first code in a comment that was written somewhere else."""
    expansion = context.listing.expansion
    line = opening = expansion.origin(start, start + 1)
    for joint, following in pairwise([*joints, end]):
        at = following - len(expansion.text[joint:following].lstrip())
        if at == following or _is_on_line_of(here := expansion.origin(at, at + 1), line):
            continue
        if code := _code_at(context.revision, expansion.text, at, end):
            related = Related(opening.span, "the comment starts here")
            problem = "this is never assembled: Jinja joins it to a comment"
            remedy = "keep the line end after the comment"
            yield RULE.at(expansion.origin(*code), problem, remedy, related, fix=_fix(line.span))
            return
        line = here  # more prose, or another comment: the rest of its line belongs to it


def _is_on_line_of(text: Origin, comment: Origin) -> bool:
    """Whether the text, or a tag that leads to it, stands after the comment's start on its line."""
    mark = comment.span
    places = [(text.span, text.frame), *((frame.site, frame.parent) for frame in text.frames)]
    return any(
        frame is comment.frame
        and span.source is mark.source
        and mark.start <= span.start <= mark.source.line_span(mark.end_line).end
        for span, frame in places
    )


def _code_at(revision: Revision, text: str, start: int, end: int) -> tuple[int, int] | None:
    """The extent of a separator, label or instruction there. Prose is none of these."""
    found = _CODE.match(text, start, end)
    assert found
    mnemonic, *operands = (found["words"] or "").split() or [""]
    fits = any(len(operands) == len(i.operands) for i in revision.lookup(mnemonic))
    is_code = fits or (found[0] and not mnemonic)
    return found.span() if is_code else None


def _fix(comment: Span) -> Fix | None:
    source = comment.source
    tag = _STRIPPING_TAG.match(source.text, source.line_span(comment.line).end)
    # The program may work as it is, with the lost instruction no longer wanted.
    return tag and Fix("Keep the line end", (Edit(source.span(*tag.span(1)), ""),), guess=True)
