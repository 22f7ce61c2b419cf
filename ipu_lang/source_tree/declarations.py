"""The names that a single tag declares, regardless of scope."""

from __future__ import annotations

import re
from typing import NamedTuple

from ipu_lang.source import Span
from ipu_lang.source_tree.lexer import Tag
from ipu_lang.source_tree.lexical import BEFORE_KEYWORD, IDENTIFIER

_ASSIGNMENT = re.compile(rf"{BEFORE_KEYWORD}set\s*(?!\s)([^=|]*)=\s*")
_DECLARED_NAME = re.compile(rf"{IDENTIFIER}(?![\w.])")
_NAME_LIST = r"([\w\s,()]*)"
_BINDINGS = {
    "for": re.compile(r"([\w\s,()]{0,200}?)\bin\b"),
    **dict.fromkeys(("set", "macro"), re.compile(_NAME_LIST)),
    **dict.fromkeys(("import", "from"), re.compile(rf"\S+{_NAME_LIST}")),
}


class Assignment(NamedTuple):
    """The two sides of `{% set target = value %}`."""

    target: Span
    value: Span


def assignment_in(tag: Tag) -> Assignment | None:
    """Split a `set` at its `=`. One that opens a block has none."""
    source = tag.span.source
    match = tag.keyword == "set" and _ASSIGNMENT.match(source.text, tag.span.start, tag.span.end)
    if not match:
        return None
    target = source.span(match.start(1), match.start(1) + len(match[1].rstrip()))
    return Assignment(target, source.span(match.end(), max(match.end(), tag.body.end)))


def declared_name(tag: Tag) -> Span | None:
    """Find the name of a macro, or the first variable of a `set`."""
    if tag.keyword not in ("set", "macro"):
        return None
    arguments = tag.arguments
    match = _DECLARED_NAME.match(arguments.source.text, arguments.start, arguments.end)
    return arguments.source.span(*match.span()) if match else None


def bound_names(tag: Tag) -> list[str]:
    """List the variables, loop variables, macros, parameters and imports that a tag binds."""
    pattern = _BINDINGS.get(tag.keyword)
    match = pattern.match(tag.arguments.text) if pattern else None
    names = re.findall(IDENTIFIER, match[1]) if match else []
    return [name for name in names if name not in ("as", "import")]
