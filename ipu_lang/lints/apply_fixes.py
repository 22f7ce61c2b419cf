"""Applying the fixes of a source's diagnostics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ipu_lang.diagnostics import Diagnostic, Edit, edited
from ipu_lang.records import record
from ipu_lang.source import Source

_MAX_ROUNDS = 20  # one fix can uncover the next, but hardly this often


@record
class Fixed:
    source: Source
    mended: tuple[Diagnostic, ...]
    """Each as it stood when its fix was applied."""
    remaining: Sequence[Diagnostic]


def fixed(
    source: Source, diagnose: Callable[[Source], Sequence[Diagnostic]], *, unsafe: bool = False
) -> Fixed:
    """Fix and check again, until nothing more helps. Edits to other files are left to those."""
    result = Fixed(source, (), diagnose(source))
    for _ in range(_MAX_ROUNDS):
        wanted = [d for d in result.remaining if d.fix and (unsafe or not d.fix.guess)]
        mended, edits = _compatible(result.source, wanted)
        if not mended:
            break
        source = replace(source, text=edited(result.source, edits))
        remaining = diagnose(source)
        if [d.message for d in remaining] == [d.message for d in result.remaining]:
            break
        result = Fixed(source, (*result.mended, *mended), remaining)
    return result


def _compatible(
    source: Source, diagnostics: Sequence[Diagnostic]
) -> tuple[list[Diagnostic], list[Edit]]:
    """Of fixes that touch each other, the first. The rest get their turn in the next round."""
    mended: list[Diagnostic] = []
    edits: list[Edit] = []
    touched: set[int] = set()
    for diagnostic in diagnostics:
        offered = diagnostic.fix.edits if diagnostic.fix else ()
        offsets = {at for edit in offered for at in range(edit.span.start, edit.span.end + 1)}
        if offered and all(e.span.source == source for e in offered) and not offsets & touched:
            mended.append(diagnostic)
            edits += offered
            touched |= offsets
    return mended, edits
