"""Sandboxed Jinja rendering, with a source map for every character."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ipu_lang.source import MAX_SIZE, Source, Span
from ipu_lang.templates.expansion import Expansion, Frame, Origin, refused, verbatim

__all__ = ["Expansion", "Frame", "Origin", "expand", "is_template", "tags_of"]


def is_template(source: Source) -> bool:
    return any(opener in source.text for opener in ("{{", "{%", "{#"))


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


def tags_of(source: Source) -> list[Span]:
    """Each tag of a well-formed template, in order. A `raw` block counts as one."""
    if not is_template(source):
        return []
    from jinja2 import Environment

    from ipu_lang.templates.parsing import parse_template

    return parse_template(Environment(), source).tags
