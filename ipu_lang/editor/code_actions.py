"""Code actions: quick fixes, merging two bundles, and porting."""

from __future__ import annotations

from ipu_lang.diagnostics import Diagnostic, Fix
from ipu_lang.editor.diagnostics import problems
from ipu_lang.editor.document import Document
from ipu_lang.editor.missing_label import label_fixes
from ipu_lang.editor.port_edit import port_fixes
from ipu_lang.lints import RULES
from ipu_lang.lints.ignores import ignoring_fix
from ipu_lang.porting.quick_fixes import instruction_fixes
from ipu_lang.records import record
from ipu_lang.source import Span
from ipu_lang.transform.merge_bundles import merge_fix


@record
class Action:
    fix: Fix
    diagnostic: Diagnostic | None = None
    """What it puts right. Without one, it is a refactoring."""


def actions(document: Document, selection: Span) -> list[Action]:
    """For the lines that a selection touches."""
    near = [found for found in problems(document) if _meet(found.span, selection)]
    lints = (found for found in near if found.code in RULES and found.severity == "warning")
    refactorings = (_merge(document, selection), *port_fixes(document, selection))
    return [
        *(Action(fix, found) for found in near for fix in _fixes(document, found)),
        *(Action(ignoring_fix(found), found) for found in lints),
        *(Action(fix) for fix in refactorings if fix),
    ]


def _fixes(document: Document, found: Diagnostic) -> list[Fix]:
    guesses = label_fixes(document, found) if found.code == "undefined-label" else []
    return [*found.fixes, *guesses, *instruction_fixes(found, document.revision)]


def _merge(document: Document, selection: Span) -> Fix | None:
    """Of the bundle at the cursor with the next one."""
    listing, around = document.listing, []
    for bundle in () if document.is_included else listing.bundles:
        ends = (bundle.syntax.start, bundle.syntax.end - 1)
        first, last = (listing.expansion.origin(end, end + 1).span for end in ends)
        is_here = first.source == last.source == selection.source
        if is_here and first.line <= selection.line <= last.line:
            distance = last.end - selection.start
            around.append((distance < 0, abs(distance), bundle.address))
    return merge_fix(listing, min(around)[-1]) if around else None


def _meet(a: Span, b: Span) -> bool:
    return a.line <= b.end_line and b.line <= a.end_line and a.source == b.source
