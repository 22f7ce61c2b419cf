"""The edit that sets a file's revision."""

from __future__ import annotations

from ipu_lang.diagnostics import Edit
from ipu_lang.isa import revision_named
from ipu_lang.source import Source
from ipu_lang.source_tree.directives import revision_comment
from ipu_lang.source_tree.lexer import scan_tags


def revision_edit(source: Source, isa: str) -> Edit:
    """The edit that makes the `# ipu: isa=` comment name a revision. Raises `ValueError`."""
    name = revision_named(isa).name
    if comment := revision_comment(source):
        return Edit(comment, name)
    # A tag that strips white space would pull the next line into a `#` comment.
    first = next(scan_tags(source), None)
    strips = first and first.strips_before and not source.text[: first.span.start].strip()
    return Edit(source.span(0), f"{{# ipu: isa={name} #}}\n" if strips else f"# ipu: isa={name}\n")
