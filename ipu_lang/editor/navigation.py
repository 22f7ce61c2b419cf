"""Definitions and references, of template names and of labels."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ipu_lang.editor.document import Document
from ipu_lang.editor.label_references import LabelReference, passed_as_strings
from ipu_lang.editor.workspace import Workspace
from ipu_lang.scopes.names import same_variable
from ipu_lang.source import Span
from ipu_lang.source_tree.tree import touches


class Reference(NamedTuple):
    span: Span
    declares: bool


def definitions(document: Document, offset: int) -> list[Span]:
    """Where a name or a label is defined, an included file starts, or a case sets a register."""
    names = document.names.at(document.source, offset)
    if spans := [name.definition.span for name in names if name.definition.span]:
        return list(dict.fromkeys(spans))
    if spans := [found.span for found in _label_references([document], offset) if found.declares]:
        return spans
    for string, file in document.names.files.items():
        if touches(string, offset) and string.source == document.source:
            return [file.span(0)]
    case = document.analysis.settings.case
    places = (document.place_named(site.word.text) for site in document.sites_at(offset)[1])
    keys = dict.fromkeys((place.register.name, place.start) for place in places if place)
    settings = (case.places[key] for key in keys if case and key in case.places)
    return [setting.key for setting in settings if setting.in_file]


def references(document: Document, offset: int, workspace: Workspace) -> list[Reference]:
    """In every program that shares a file with this one."""
    names = document.names.at(document.source, offset)
    found = (
        [r.span for r in _references([document], offset)] if names else [document.source.span(0)]
    )
    return _references(programs_sharing(document, found, workspace), offset)


def highlights(document: Document, offset: int) -> list[Reference]:
    return [r for r in _references([document], offset) if r.span.source == document.source]


def programs_sharing(
    document: Document, spans: Iterable[Span], workspace: Workspace
) -> list[Document]:
    """The document, then the other files that include any of these places."""
    shared = dict.fromkeys(span.source for span in spans)
    others = dict.fromkeys(other for source in shared for other in workspace.includers(source))
    others.pop(document.analysis.source, None)
    return [document, *map(workspace.program, others)]


def label_mentions(document: Document) -> list[LabelReference]:
    return document.mentions + passed_as_strings(document.mentions, document.names.strings)


def labels_at(document: Document, offset: int) -> list[LabelReference]:
    """One for each expansion of the label or target at a cursor."""
    near = (m for m in label_mentions(document) if touches(m.span, offset))
    return [mention for mention in near if mention.span.source == document.source]


def _references(programs: list[Document], offset: int) -> list[Reference]:
    document = programs[0]
    if names := document.names.at(document.source, offset):
        found = same_variable(names[0].span, (program.names for program in programs))
        return _in_order(Reference(o.span, o.declares) for o in found)
    return _label_references(programs, offset) or _register_references(document, offset)


def _label_references(programs: list[Document], offset: int) -> list[Reference]:
    here = {mention.span for mention in labels_at(programs[0], offset)}
    found: list[Reference] = []
    for mentions in map(label_mentions, programs):
        keys = {mention.key for mention in mentions if mention.span in here}
        found += [Reference(m.span, m.declares) for m in mentions if m.key in keys]
    return _in_order(found)


def _register_references(document: Document, offset: int) -> list[Reference]:
    """Each operand that names the register at a cursor, through whichever alias."""

    def parts(span: Span) -> set[str]:
        places = (document.place_named(s.word.text) for s in document.sites[span] if s.operand)
        return {part.name for place in places if place for part in place.parts}

    here, _ = document.sites_at(offset)
    wanted = parts(here) if here else set()
    return _in_order(Reference(s, False) for s in document.sites if wanted and parts(s) & wanted)


def _in_order(found: Iterable[Reference]) -> list[Reference]:
    last_declares = sorted(found, key=lambda r: (r.span.source.name, r.span.start, r.declares))
    return list({reference.span: reference for reference in last_declares}.values())
