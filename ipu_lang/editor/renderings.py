"""Checking a program in each distinct rendering that its declared cases give."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from ipu_lang.diagnostics import Diagnostic, Fix, errors, merged, quoted
from ipu_lang.editor.diagnostics import mistakes_in
from ipu_lang.editor.document import Document
from ipu_lang.editor.workspace import Workspace, is_configuration
from ipu_lang.lints.rules import ignored_operand, unreachable_code, unused_result
from ipu_lang.project.case_lookup import declared_cases, rendering_groups
from ipu_lang.records import record
from ipu_lang.source import Source, Span

DEAD_CODE = frozenset(lint.RULE.code for lint in (ignored_operand, unreachable_code, unused_result))
"""The lints that call text useless, which it is not if any case has a use for it."""

_MAX_NAMES = 3


@dataclass(frozen=True)
class CaseDiagnostic(Diagnostic):
    """A problem that only some of a program's cases have."""

    cases: tuple[str, ...] = ()


@record
class CaseFindings:
    """The diagnostics of one rendering."""

    cases: Sequence[str]
    """The names of the cases that give it."""
    found: dict[tuple[str, Source, int], Diagnostic]
    rendered: Collection[Span]
    """The source text that went into it."""

    def contains(self, span: Span) -> bool:
        start = span.source.span(span.start, span.start + 1)
        return any(start in piece for piece in self.rendered)


def renderings(document: Document, workspace: Workspace) -> Iterator[CaseFindings]:
    """Analyse each distinct rendering in turn, so that the caller can stop between two."""
    program, own = document.analysis.source, document.analysis.settings.case
    problems: list[Diagnostic] = []
    cases = declared_cases(program, workspace.read, problems)
    for group in rendering_groups(cases, document.revision) or [[]]:
        seen = document
        if group and not (own and own.name == group[0].name and own.span == group[0].span):
            seen = replace(workspace.program(program, case=group[0]), source=document.source)
        found = [*mistakes_in(seen), *([] if document.is_included else errors(problems))]
        yield CaseFindings(
            [case.name for case in group],
            {(d.code, d.span.source, d.span.start): d for d in merged(found)},
            {piece.span for piece in seen.analysis.expansion.pieces},
        )


def combined(every: Sequence[CaseFindings], names: Collection[str] = ()) -> list[Diagnostic]:
    """Report each problem once. `names` limits the report, but not what is known, to some cases."""
    having: dict[tuple[str, Source, int], list[CaseFindings]] = defaultdict(list)
    for rendering in every:
        for key in rendering.found:
            having[key].append(rendering)
    result = []
    for key, affected in having.items():
        chosen = [r for r in affected if not names or any(name in names for name in r.cases)]
        if not affected[0].cases and is_configuration(key[1]):
            chosen = affected  # the named case may be in the file that cannot be read
        if not chosen:
            continue
        found = chosen[0].found[key]
        spared = [rendering for rendering in every if key not in rendering.found]
        # An error silences the lints, so such a rendering proves nothing.
        if found.code in DEAD_CODE and any(
            other.contains(found.span) and not errors(other.found.values()) for other in spared
        ):
            continue
        if found.fix and not _suits_all(found.fix, key, affected, spared):
            found = replace(found, fix=None)
        if spared:
            cases = (name for r in chosen for name in r.cases if not names or name in names)
            found = _in_cases(found, tuple(cases))
        result.append(found)
    return merged(result)


def _suits_all(
    fix: Fix,
    key: tuple[str, Source, int],
    affected: Sequence[CaseFindings],
    spared: Sequence[CaseFindings],
) -> bool:
    """Tell whether every case that sees the text to be edited asks for this very edit."""
    if any(rendering.found[key].fix != fix for rendering in affected):
        return False
    for span in (edit.span for edit in fix.edits):
        # Which cases run a tag that prints nothing is unknown.
        if spared and not affected[0].contains(span):
            return False
        if any(rendering.contains(span) for rendering in spared):
            return False
    return True


def _in_cases(found: Diagnostic, cases: tuple[str, ...]) -> CaseDiagnostic:
    listed = ", ".join(map(quoted, cases[:_MAX_NAMES]))
    if len(cases) > _MAX_NAMES:
        listed += f" and {len(cases) - _MAX_NAMES} more"
    problem = f"{found.problem} (in {'case' if len(cases) == 1 else 'cases'} {listed})"
    return CaseDiagnostic(**vars(replace(found, problem=problem)), cases=cases)
