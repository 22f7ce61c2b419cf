"""Signature help for instructions and macro calls."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ipu_lang.editor.descriptions import macro_parameters, macro_signature, remark_on
from ipu_lang.editor.document import Document
from ipu_lang.editor.markup import plain
from ipu_lang.isa.descriptions import describe_operand
from ipu_lang.records import record
from ipu_lang.source_tree.lexer import Tag
from ipu_lang.source_tree.lexical import IDENTIFIER, STRING

_TOKEN = re.compile(rf"{STRING}|([\w.]+)\s*\(|[(\[{{,)\]}}]|(\w+)\s*=(?!=)|\w+")


@record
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
    names = [operand.name for operand in instruction.operands]
    parameters = _located(instruction.signature, len(instruction.mnemonic), names, roles)
    return SignatureHelp(instruction.signature, instruction.summary, parameters, index)


def _located(
    label: str, end: int, parameters: list[str], roles: list[str]
) -> list[tuple[int, int, str]]:
    found = []
    for parameter, role in zip(parameters, roles, strict=True):
        start = label.index(parameter, end)
        end = start + len(parameter)
        found.append((start, end, role))
    return found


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
            label, roles = macro_signature(macro), [""] * len(names)
            parameters = _located(label, len(macro.name), macro_parameters(macro), roles)
            return SignatureHelp(label, plain(remark_on(macro)), parameters, active)
    return None
