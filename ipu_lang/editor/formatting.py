"""Formatting as minimal text edits."""

from __future__ import annotations

from ipu_lang.diagnostics import Edit
from ipu_lang.editor.document import Document
from ipu_lang.formatter import format_source


def format_edits(document: Document) -> list[Edit]:
    """Raises `FormatError`."""
    source = document.source
    old, new = source.text.split("\n"), format_source(document.analysis, source).split("\n")
    if len(old) != len(new):
        return [Edit(source.span(0, len(source.text)), "\n".join(new))]
    lines = enumerate(zip(old, new, strict=True), start=1)
    return [Edit(source.line_span(n), after) for n, (before, after) in lines if before != after]
