"""The port of a file, its includes and its cases, as one edit. No case is run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ipu_lang.diagnostics import Diagnostic, Edit, Fix, errors
from ipu_lang.editor.document import Document
from ipu_lang.isa import REVISIONS, revision_named
from ipu_lang.isa.port_rules import rules_between
from ipu_lang.records import record
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.directives import revision_comment


@record
class PortEdit:
    edits: Sequence[Edit]
    notes: Sequence[Diagnostic]
    """At their lines before the edit."""


def port_edit(
    document: Document, isa: str, includers: Callable[[Source], Sequence[Source]] = lambda _: ()
) -> PortEdit | None:
    """Port a document's program, and those that share a file with it.

    Return None if there are no rules. Raises `ValueError` for an unknown revision.
    """
    if rules_between(document.revision.name, revision_named(isa).name) is None:
        return None
    from ipu_lang.porting.api import new_texts, plan_ports  # few sessions need the porter
    from ipu_lang.porting.draft import note
    from ipu_lang.porting.layout import line_edits, relocated

    program = document.analysis.source
    shared = (program, *document.analysis.expansion.included)
    programs = dict.fromkeys([program, *(other for file in shared for other in includers(file))])
    plan = plan_ports(programs, isa, document.read, includers=includers)
    port = next((port for port in plan.ports if program in (p.source for p in port.programs)), None)
    if port is None:
        return PortEdit((), plan.refused.get(program, ()))
    notes = list(port.notes)
    for ported in (p for p in port.programs if p.lacks_values):
        notes += (
            note(ported.source.line_span(1), f"the host must put in {content}", "", "warning")
            for content in ported.contents
        )

    def now(span: Span) -> Span:
        return relocated(span, document.read(span.source.path) if span.source.path else program)

    texts = new_texts([port], document.read)
    edits = [edit for source, text in texts.items() for edit in line_edits(source, text)]
    return PortEdit(edits, [replace(found, span=now(found.span)) for found in notes])


def port_fixes(document: Document, selection: Span) -> Iterator[Fix]:
    """Offer each port that needs no decision, on the line of the revision comment."""
    comment = revision_comment(document.source)
    if comment and comment.line == selection.line and not document.analysis.expansion.included:
        for isa in REVISIONS:
            port = port_edit(document, isa)
            if port and port.edits and not errors(port.notes):
                yield Fix(f"Port to {isa}", tuple(port.edits))
