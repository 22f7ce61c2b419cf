"""Renaming a template's name or a label. The result is assembled before it is offered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from ipu_lang.analysis import Analysis, analyse
from ipu_lang.diagnostics import DiagnosticError, Edit, edited, quoted
from ipu_lang.editor.document import Document
from ipu_lang.editor.label_rename import RenameError, label_edits, label_part
from ipu_lang.editor.navigation import programs_sharing
from ipu_lang.editor.workspace import Workspace, is_configuration
from ipu_lang.project import Case, cases_for
from ipu_lang.scopes.names import Occurrence, same_variable
from ipu_lang.source import Source, Span

__all__ = ["RenameError", "prepare_rename", "rename"]

_MAX_CASES = 8
_RESERVED = frozenset(
    {"and", "or", "not", "in", "is", "if", "else", "true", "false", "none", "True", "False", "None"}
    | {"loop", "caller", "varargs", "kwargs", "self"}
)


def prepare_rename(document: Document, offset: int) -> Span:
    """The text that a rename at a cursor replaces. Raises `RenameError`."""
    if names := document.names.at(document.source, offset):
        _require_own(same_variable(names[0].span, [document.names]))
        return names[0].span
    return label_part(document, offset)


def rename(document: Document, offset: int, name: str, workspace: Workspace) -> list[Edit]:
    """The edits, in every file that shares the name. Raises `RenameError`."""
    span = prepare_rename(document, offset)
    if name == span.text:
        return []
    is_variable = bool(document.names.at(document.source, offset))
    if is_variable:
        near = [found.span for found in same_variable(span, [document.names])]
        programs = programs_sharing(document, near, workspace)
        edits = _variable_edits(programs, span, name)
    else:
        near = [edit.span for edit in label_edits([document], offset, name)]
        programs = programs_sharing(document, near, workspace)
        edits = label_edits(programs, offset, name)
    changed = {s: Source(edited(s, edits), s.path) for s in {edit.span.source for edit in edits}}
    after = Workspace(workspace.roots, (*workspace.buffers.values(), *changed.values()))
    for program in programs:
        source = program.analysis.source
        renamed = after.program(changed.get(source, source), program)
        _require_same_meaning(program, renamed, name)
        for before, now in _before_and_after(program, renamed):
            _require_same_binary(before, now, name)
    return edits


def _variable_edits(programs: list[Document], span: Span, name: str) -> list[Edit]:
    if not name.isidentifier() or name in _RESERVED:
        raise RenameError(f"{quoted(name)} cannot be a name in a template")
    occurrences = same_variable(span, (program.names for program in programs))
    _require_own(occurrences)
    return [Edit(place, name) for place in dict.fromkeys(found.span for found in occurrences)]


def _require_own(occurrences: list[Occurrence]) -> None:
    if all(found.definition.kind == "undefined" for found in occurrences):
        raise RenameError(f"`{occurrences[0].span.text}` is not defined in this template")
    for _, definition in occurrences:
        span = definition.span
        if span and span.source.path and is_configuration(span.source):
            raise RenameError(f"`{definition.name}` is declared in {span.source.path.name}")
        if span is None and definition.kind != "undefined":
            raise RenameError(f"`{definition.name}` is given to the template from outside")


def _require_same_meaning(before: Document, after: Document, name: str) -> None:
    """Also in the branches that are not rendered, where the binary would not tell."""
    if _shape(before) != _shape(after):
        raise RenameError(f"{quoted(name)} is already defined where this name is used")


def _shape(program: Document) -> tuple[list[int], int, int]:
    """Which occurrences share a definition, how many of those are joined, and the labels' count."""
    numbers: dict[object, int] = {}
    occurrences = program.names.occurrences
    shared = [numbers.setdefault(found.definition, len(numbers)) for found in occurrences]
    return shared, len(program.names.links), len({mention.key for mention in program.mentions})


def _before_and_after(before: Document, after: Document) -> Iterator[tuple[Analysis, Analysis]]:
    """A program without and with the rename, in each of its cases that renders differently."""
    yield before.analysis, after.analysis
    cases: dict[str, Case] = {}
    if path := before.analysis.source.path:
        with suppress(DiagnosticError):
            for case in cases_for(path, before.read):
                cases.setdefault(repr((case.define, case.isa, case.mode)), case)
    for case in list(cases.values())[1:_MAX_CASES]:
        yield _in_case(before, case), _in_case(after, case)


def _in_case(program: Document, case: Case) -> Analysis:
    source = program.analysis.source
    return analyse(source, case=case, read=program.read, previous_isa=program.settled_isa)


def _require_same_binary(before: Analysis, after: Analysis, name: str) -> None:
    where = f" of {before.source.path.name}" if before.source.path else ""
    known = Counter(found.code for found in before.diagnostics)
    fresh = Counter(found.code for found in after.diagnostics) - known
    if problem := next((found for found in after.diagnostics if found.code in fresh), None):
        raise RenameError(f"with {quoted(name)}, on line {problem.line}{where}: {problem.problem}")
    if [b.word for b in before.listing.bundles] != [b.word for b in after.listing.bundles]:
        raise RenameError(f"{quoted(name)} would change the binary{where}")
