"""The edit that sets a file's revision."""

from __future__ import annotations

from ipu_lang.diagnostics import Edit, quoted
from ipu_lang.editor.document import Document
from ipu_lang.isa import revision_named
from ipu_lang.source import Source
from ipu_lang.source_tree.directives import revision_comment
from ipu_lang.source_tree.lexer import scan_tags


def change_revision(document: Document, isa: str) -> Edit:
    """The edit that changes a file's revision. Raises `ValueError` if a comment there cannot."""
    program, case = document.analysis.source.path, document.analysis.settings.case
    if document.is_included and program:
        raise ValueError(f"this file has the revision of {program.name}, so change it there")
    if case and case.isa and not case.kernel:
        raise ValueError(f"the case {quoted(case.name)} sets `isa`, so change it in ipu.toml")
    return revision_edit(document.source, isa)


def revision_edit(source: Source, isa: str) -> Edit:
    """The edit that makes the `# ipu: isa=` comment name a revision. Raises `ValueError`."""
    name = revision_named(isa).name
    if comment := revision_comment(source):
        return Edit(comment, name)
    # A tag that strips white space would pull the next line into a `#` comment.
    first = next(scan_tags(source), None)
    strips = first and first.strips_before and not source.text[: first.span.start].strip()
    return Edit(source.span(0), f"{{# ipu: isa={name} #}}\n" if strips else f"# ipu: isa={name}\n")
