"""Diagnostics and fixes for characters that are invalid in code."""

from __future__ import annotations

import re
import unicodedata

from ipu_lang.diagnostics import Edit, Fix
from ipu_lang.source import Span
from ipu_lang.source_tree.lexer import split_at_tags
from ipu_lang.source_tree.lexical import COMMENT_START

_QUOTES = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
_STRING_OR_CURLY = re.compile(f"\"[^\"]*\"|'[^']*'|[{''.join(_QUOTES)}]")
_LOOKALIKES = {
    "\u2013": "-",
    "\u2014": "-",
    "\u2212": "-",
    "\uff1b": ";",
    "\u037e": ";",
    "\uff1a": ":",
}
_REMEDIES = {
    ".": "there are no directives, and no word starts with `.`",
    "[": "write the registers without brackets",
    "+": "put no space after a sign; arithmetic goes in `{{ }}`",
    "-": "put no space after a sign; arithmetic goes in `{{ }}`",
    "*": "arithmetic goes in `{{ }}`",
    "(": "arithmetic and macro calls go in `{{ }}`",
    "/": "a comment starts with `#` or `//`",
    "=": "name a register with `{% set name = 'lr1' %}`",
    "<": "if a tag printed this, call the macro: `{{ name() }}`",
    "{": "a Jinja expression opens with `{{`",
    "\0": "this looks like a binary file, damaged UTF-16, or UTF-16 without a byte-order mark",
}


def describe_character(character: str) -> str:
    if character.isascii() and character.isprintable():
        return f"`{character}`"
    name = unicodedata.name(character, "control character").lower()
    return f"{name} (U+{ord(character):04X})"


def remedy_for(character: str, place: Span) -> tuple[str, Fix | None]:
    """What to do about a stray character in assembly."""
    if character in _LOOKALIKES:
        return f"write `{_LOOKALIKES[character]}`", Fix.replacing(place, _LOOKALIKES[character])
    if character in "'\"" or character in _QUOTES:
        rest = place.source.span(place.start, place.source.line_span(place.line).end)
        parts = split_at_tags(rest)
        text = "".join(p.text if isinstance(p, Span) else " " * len(p.span.text) for p in parts)
        code = re.split(f";|{COMMENT_START}", text)[0]
        quotes = re.finditer(f"['\"{''.join(_QUOTES)}]", code)
        edits = tuple(Edit(_character(rest, quote.start()), "") for quote in quotes)
        # A lone quote may be a typo for any character, and `'` is the key beside `;`.
        return "operands take no quotes", Fix("Remove the quotes", edits, guess=len(edits) % 2 == 1)
    return _REMEDIES.get(character, "" if character.isascii() else "code must be ASCII"), None


def straighten_quotes(tag: Span) -> tuple[str, Fix | None]:
    """The remedy for a Jinja tag that may hold curly quotes."""
    curly = (match for match in _STRING_OR_CURLY.finditer(tag.text) if match[0] in _QUOTES)
    edits = tuple(Edit(_character(tag, match.start()), _QUOTES[match[0]]) for match in curly)
    return ("use straight quotes", Fix("Use straight quotes", edits)) if edits else ("", None)


def _character(span: Span, index: int) -> Span:
    return span.source.span(span.start + index, span.start + index + 1)
