"""The requests under `ipu/`, which docs/language-server.md describes."""

from __future__ import annotations

from lsprotocol import types

from ipu_lang.diagnostics import DiagnosticError
from ipu_lang.editor.expanded_view import ExpandedView, expanded_view
from ipu_lang.editor.optimized_view import OptimizedView
from ipu_lang.editor.port_edit import port_edit
from ipu_lang.editor.registers import free_registers
from ipu_lang.editor.set_revision import change_revision
from ipu_lang.project import cases_under
from ipu_lsp.handler_types import DocumentRequest, Handler, Refusal, RequestContext, required
from ipu_lsp.positions import Positions, path_of


def _revision_edit(request: DocumentRequest, params: object) -> list[types.TextEdit]:
    try:
        edit = change_revision(request.document, required(params, "isa"))
    except ValueError as error:
        raise Refusal(str(error)) from None
    return [request.positions.text_edit(edit)]


def _port_edit(request: DocumentRequest, params: object) -> dict[str, object] | None:
    document, positions = request.document, request.positions
    try:
        port = port_edit(document, required(params, "isa"), request.workspace.includers)
    except ValueError as error:
        raise Refusal(str(error)) from None
    if port is None:
        return None
    notes = [
        {"location": positions.location(n.span), "message": n.message, "severity": n.severity}
        for n in port.notes
    ]
    return {"edit": positions.workspace_edit(port.edits), "notes": notes}


def _expansion(request: DocumentRequest, _: object) -> dict[str, object]:
    return _linked(expanded_view(request.document), request.positions)


def _optimized(request: DocumentRequest, _: object) -> dict[str, object] | None:
    return _linked(request.optimized, request.positions) if request.optimized else None


def _linked(view: ExpandedView | OptimizedView, positions: Positions) -> dict[str, object]:
    mappings = [
        {
            "expanded": positions.range(link.shown),
            "source": positions.location(link.written),
            "callers": [positions.location(site) for site in link.callers],
        }
        for link in view.links
    ]
    return {"text": view.source.text, "mappings": mappings}


def _free_registers(request: DocumentRequest, _: object) -> dict[str, list[str]]:
    return free_registers(request.document)


def _cases(request: RequestContext, params: object) -> list[dict[str, object]]:
    path, positions = path_of(required(params, "uri")), request.positions
    try:
        cases = cases_under(path, request.workspace.read) if path else []
    except DiagnosticError as error:
        raise Refusal(str(error)) from None
    return [
        {
            "name": case.name,
            "program": positions.uri(case.program),
            "location": positions.location(case.span) if case.span else None,
        }
        for case in cases
    ]


HANDLERS = (
    Handler("ipu/revisionEdit", _revision_edit, patience=0, reads_disk=True),
    Handler("ipu/portEdit", _port_edit, reads_disk=True),
    Handler("ipu/expansion", _expansion, follows_changes=True, reads_disk=True),
    Handler("ipu/optimized", _optimized, follows_changes=True, reads_disk=True, optimizer="wait"),
    Handler("ipu/freeRegisters", _free_registers, follows_changes=True, reads_disk=True),
    Handler("ipu/cases", _cases, needs_document=False),
)
