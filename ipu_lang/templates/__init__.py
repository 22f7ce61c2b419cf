"""Sandboxed Jinja rendering, with a source map for every character."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ipu_lang.source import MAX_SIZE, Source
from ipu_lang.source_tree.lexical import TAG_OPENER
from ipu_lang.templates.expansion import Expansion, Frame, Origin, refused, verbatim

__all__ = ["Expansion", "Frame", "Origin", "expand", "is_template"]


def is_template(source: Source) -> bool:
    return TAG_OPENER.search(source.text) is not None


def expand(
    source: Source,
    variables: Mapping[str, object] | None = None,
    folders: Sequence[Path] = (),
    read: Callable[[Path], Source] = Source.read,
) -> Expansion:
    """Render a source. Never raises: what went wrong is in the result."""
    if len(source.text) > MAX_SIZE:
        return refused(source, "the source is larger than the limit of 8 MB")
    if not is_template(source):
        return verbatim(source)
    from ipu_lang.templates.error_recovery import render  # Jinja is slow to import

    given = dict(variables or {})
    return replace(render(source, given, folders, read), variables=given, folders=tuple(folders))
