"""Semantic tokens."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ipu_lang.editor.document import Document
from ipu_lang.scopes.names import Occurrence
from ipu_lang.source import Span
from ipu_lang.source_tree.lexer import split_at_tags
from ipu_lang.source_tree.statements import SourceStatement

TokenKind = Literal[
    "keyword", "variable", "enumMember", "label", "macro", "parameter", "namespace", "property"
]
Modifier = Literal["declaration", "readonly", "defaultLibrary"]

_LABEL_TEXT = re.compile(r"[\w.]+")
_NAME_KINDS: dict[str, TokenKind] = {
    "macro": "macro",
    "parameter": "parameter",
    "module": "namespace",
    "setting": "property",
}


class Token(NamedTuple):
    span: Span
    kind: TokenKind
    modifiers: tuple[Modifier, ...] = ()


def semantic_tokens(document: Document) -> list[Token]:
    """In order, each within one line, and none overlapping."""
    names = document.names.within(document.source)
    tokens = [
        *(_name(document, name) for name in names if name.definition.kind != "undefined"),
        *(
            token
            for statement in document.statements
            for token in _instruction(document, statement)
        ),
        *(
            Token(part, "label", ("declaration",))
            for label in document.tree.labels
            for part in _outside_tags(label)
        ),
    ]
    # In a broken tag, Jinja may see a name where the text looks like assembly.
    kept: list[Token] = []
    for token in sorted(tokens, key=lambda token: token.span.start):
        if token.span.text and (not kept or kept[-1].span.end <= token.span.start):
            kept.append(token)
    return kept


def _name(document: Document, name: Occurrence) -> Token:
    modifiers: list[Modifier] = ["declaration"] if name.declares else []
    place = document.place_named(name.definition.text)
    if place and place.register.host_only:
        modifiers.append("readonly")
    if name.definition.kind == "builtin":
        modifiers.append("defaultLibrary")
    return Token(name.span, _NAME_KINDS.get(name.definition.kind, "variable"), tuple(modifiers))


def _instruction(document: Document, statement: SourceStatement) -> Iterator[Token]:
    if statement.instruction:
        yield Token(statement.mnemonic, "keyword")
    for span, operand in statement.typed_operands():
        if operand.type.is_target and not span.text.startswith("+"):
            yield from (Token(part, "label") for part in _outside_tags(span))
        elif span.text.lower() in operand.type.codes:
            place = document.place_named(span.text)
            if place is None:
                yield Token(span, "enumMember")
            elif place.register.host_only:
                yield Token(span, "variable", ("defaultLibrary", "readonly"))
            else:
                yield Token(span, "variable", ("defaultLibrary",))


def _outside_tags(word: Span) -> Iterator[Span]:
    for part in split_at_tags(word):
        if isinstance(part, Span):
            matches = _LABEL_TEXT.finditer(word.source.text, part.start, part.end)
            yield from (word.source.span(*match.span()) for match in matches)
