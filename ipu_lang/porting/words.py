"""Conversion between assembly words, which may hold `{{ }}` tags, and Jinja expressions."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from ipu_lang.source import Source, Span
from ipu_lang.source_tree.lexer import Tag, split_at_tags
from ipu_lang.source_tree.lexical import IDENTIFIER, STRING

_PLAIN_STRING = re.compile(r"""(["'])([\w.+-]+)\1""")
_NAME = re.compile(rf"{STRING}|[.|]\s*\w+|\b({IDENTIFIER})")
_NAME_TAG = re.compile(rf"\{{\{{-?\s*({IDENTIFIER})\s*-?\}}\}}")


def is_literal(word: str) -> bool:
    return "{" not in word


def sole_name(word: str) -> str | None:
    """Return the name in a word like `{{ name }}`."""
    match = _NAME_TAG.fullmatch(word)
    return match[1] if match else None


def names_in(text: str) -> set[str]:
    """List the names that the tags in some assembly read."""
    tags = (part for part in _parts(text) if isinstance(part, Tag))
    return {name for tag in tags for name in _NAME.findall(tag.body.text) if name}


def as_expression(word: str) -> str:
    parts = _parts(word)
    terms = [p.body.text if isinstance(p, Tag) else json.dumps(p.text) for p in parts]
    if len(terms) == 1:
        return terms[0]
    return " ~ ".join(t if t.isidentifier() or t[0] == '"' else f"({t})" for t in terms)


def as_word(expression: str) -> str:
    string = _PLAIN_STRING.fullmatch(expression)
    return string[2] if string else f"{{{{ {expression} }}}}"


def in_case_of(model: str, text: str) -> str:
    return text.lower() if model.islower() else text.upper() if model.isupper() else text


def translated(word: str, texts: Mapping[str, str]) -> str:
    """Rewrite a word so that it prints the new text of each text that it printed."""
    if is_literal(word):
        return texts[word]
    suffixes = {new[len(old) :] if new.startswith(old) else None for old, new in texts.items()}
    if len(suffixes) == 1 and (suffix := suffixes.pop()) is not None:
        return word + suffix
    return f"{{{{ {json.dumps(dict(sorted(texts.items())))}[{as_expression(word)}] }}}}"


def list_items(within: Span) -> list[Span]:
    """Split the parameters of a macro, or the arguments of a call, at their commas."""
    source, items, depth, start = within.source, [], 0, within.start
    for match in re.compile(rf"{STRING}|[][(){{}},]").finditer(source.text, start, within.end):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if match[0] == "," and not depth:
            items.append(source.span(start, match.start()))
            start = match.end()
    items.append(source.span(start, within.end))
    return [_stripped(item) for item in items if item.text.strip()]


def parenthesized(tag: Span) -> Span | None:
    """Find what stands between the outermost parentheses of a `macro` tag or a call."""
    start, end = tag.text.find("("), tag.text.rfind(")")
    return tag.source.span(tag.start + start + 1, tag.start + end) if 0 <= start < end else None


def _stripped(span: Span) -> Span:
    start = span.end - len(span.text.lstrip())
    return span.source.span(start, start + len(span.text.strip()))


def _parts(text: str) -> list[Span | Tag]:
    return list(split_at_tags(Source(text).span(0, len(text))))
