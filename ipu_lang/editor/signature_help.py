"""Signature help for instructions and macro calls."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ipu_lang.editor.descriptions import macro_signature, remark_on
from ipu_lang.editor.document import Document
from ipu_lang.editor.markup import plain
from ipu_lang.isa.descriptions import describe_operand
from ipu_lang.source_tree.lexer import Tag
from ipu_lang.source_tree.lexical import IDENTIFIER, STRING

_TOKEN = re.compile(rf"{STRING}|([\w.]+)\s*\(|[(\[{{,)\]}}]|(\w+)\s*=(?!=)|\w+")


@dataclass(frozen=True)
class SignatureHelp:
    label: str
    documentation: str
    parameters: list[tuple[int, int, str]]
    """Where each stands in the label, and its description. Both kinds of text are Markdown."""
    active: int


@dataclass
class _OpenBracket:
    callee: str = ""
    position: int = 0
    keyword: str = ""


def signature(document: Document, offset: int) -> SignatureHelp | None:
    tag = document.tree.tag_at(offset)
    if tag and tag.kind != "comment" and (call := _macro_call(document, tag, offset)):
        return call
    if (tag and tag.kind != "expression") or document.tree.in_comment(offset):
        return None
    statement, index = document.statements.operand_at(offset) or (None, 0)
    instruction = statement.instruction if statement else None
    if instruction is None or index >= len(instruction.operands):
        return None
    roles = [describe_operand(o, instruction, document.revision) for o in instruction.operands]
    return _signature(instruction.signature, instruction.summary, roles, index)


def _signature(label: str, documentation: str, roles: list[str], active: int) -> SignatureHelp:
    words = list(re.finditer(r"[^\s(,)]+", label))[1:]
    parameters = [(*word.span(), role) for word, role in zip(words, roles, strict=True)]
    return SignatureHelp(label, documentation, parameters, active)


def _macro_call(document: Document, tag: Tag, offset: int) -> SignatureHelp | None:
    brackets: list[_OpenBracket] = []
    for token in _TOKEN.finditer(document.source.text, tag.span.start + 2, offset):
        if token[0][-1] in "([{":
            brackets.append(_OpenBracket(token[1] or ""))
        elif brackets and token[0] in ")]}":
            brackets.pop()
        elif brackets and token[0] == ",":
            brackets[-1].position, brackets[-1].keyword = brackets[-1].position + 1, ""
        elif brackets and token[2]:
            brackets[-1].keyword = token[2]
    for call in reversed(brackets):
        macro = document.names.resolve(re.findall(IDENTIFIER, call.callee), document.source, offset)
        if macro and macro.kind == "macro":
            names = list(macro.parameters)
            active = names.index(call.keyword) if call.keyword in names else call.position
            remark = plain(remark_on(macro))
            return _signature(macro_signature(macro), remark, [""] * len(names), active)
    return None
