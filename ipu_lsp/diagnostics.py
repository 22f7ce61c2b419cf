"""Conversion and publishing of diagnostics."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from lsprotocol import types

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.editor.diagnostics import FADED
from ipu_lsp.positions import Positions

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "hint": types.DiagnosticSeverity.Hint,
}


def lsp_diagnostic(found: Diagnostic, positions: Positions) -> types.Diagnostic:
    related = [
        types.DiagnosticRelatedInformation(
            positions.location(place.span), place.message + " here" * place.expansion
        )
        for place in found.related
    ]
    return types.Diagnostic(
        positions.range(found.span),
        found.message,
        severity=_SEVERITIES[found.severity],
        code=found.code,
        source="ipu",
        tags=[types.DiagnosticTag.Unnecessary] if found.code in FADED else None,
        related_information=related or None,
    )


class PublishedDiagnostics:
    """What each open file has found in each file. Several may find one mistake in a library."""

    def __init__(self) -> None:
        self._found: dict[str, dict[str, list[types.Diagnostic]]] = {}

    def post(self, owner: str, found: Iterable[Diagnostic], positions: Positions) -> list[str]:
        """Replace what `owner` has found, and give the URIs to publish: its own last."""
        by_uri: dict[str, list[types.Diagnostic]] = defaultdict(list)
        for diagnostic in found:
            uri = positions.uri(diagnostic.span.source.path)
            by_uri[uri].append(lsp_diagnostic(diagnostic, positions))
        affected = {*self._found.pop(owner, ()), *by_uri} - {owner}
        if by_uri:
            self._found[owner] = dict(by_uri)
        return [*sorted(affected), owner]

    def shown_in(self, uri: str, owners: Iterable[str]) -> list[types.Diagnostic]:
        everyone = (found for owner in owners for found in self._found.get(owner, {}).get(uri, ()))
        return list({(repr(found.range), found.message): found for found in everyone}.values())
