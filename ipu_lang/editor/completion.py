"""Completion of mnemonics, operands, labels and template names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Literal

from jinja2 import TemplateNotFound

from ipu_lang.assembler.labels import is_local
from ipu_lang.editor.descriptions import macro_parameters, remark_on
from ipu_lang.editor.document import Document
from ipu_lang.editor.markup import few, plain, snippet_text
from ipu_lang.editor.registers import configured_value, free_registers
from ipu_lang.editor.symbols import outline
from ipu_lang.editor.workspace import SOURCE_SUFFIXES
from ipu_lang.isa import REVISIONS
from ipu_lang.isa.descriptions import describe
from ipu_lang.isa.operands import Operand, OperandType, spelling
from ipu_lang.isa.registers import Place
from ipu_lang.lints import IGNORABLE
from ipu_lang.paths import files_under
from ipu_lang.records import record
from ipu_lang.scopes.names import Definition
from ipu_lang.source import Span
from ipu_lang.source_tree.directives import unfinished_directive
from ipu_lang.source_tree.lexer import Tag
from ipu_lang.source_tree.lexical import (
    BEFORE_KEYWORD,
    BRANCH_KEYWORDS,
    IDENTIFIER,
    IMPORT_KEYWORDS,
    STRING,
)
from ipu_lang.source_tree.statements import SourceStatement
from ipu_lang.source_tree.tree import SourceTree
from ipu_lang.templates.errors import TemplateError
from ipu_lang.templates.includes import find_template
from ipu_lang.templates.objects import TemplateObject
from ipu_lang.templates.sandbox import Sandbox

Kind = Literal["instruction", "register", "keyword", "label", "variable", "macro", "module"]
NextOperand = Literal["none", "written", "missing"]

_MAX_FOLDERS = 50
_STATEMENTS = ("set", "for", "if", "macro", *IMPORT_KEYWORDS, "call", "with")
"""The statements that are offered, with the most common first."""
_PATH = re.compile(rf"((?:{IDENTIFIER}\s*\.\s*)*)\w*$")
_NEW_NAME = re.compile(rf"{BEFORE_KEYWORD}(?:(?:set|for)\s+(?:(?!\bin\s)[\w\s,])*|macro\s+[^=]*)$")
_FILE_NAME = re.compile(rf"""{BEFORE_KEYWORD}(?:{"|".join(IMPORT_KEYWORDS)})\s+["']([^"']*)$""")
_IMPORTED_NAME = re.compile(rf"""{BEFORE_KEYWORD}from\s+["']([^"']*)["']\s+import\s[\w\s,]*$""")


@record
class Completion:
    label: str
    kind: Kind
    detail: str = ""
    documentation: str = ""
    """Markdown."""
    text: str = ""
    """What is inserted, if not the label."""
    snippet: str = ""
    """The same with tab stops, for an editor that has them."""


@record
class Completions:
    replaced: Span
    items: list[Completion]
    next_operand: NextOperand = "none"
    """Whether the instruction takes an operand after this one, and has it."""


def complete(document: Document, offset: int) -> Completions:
    source, tag = document.source, document.tree.tag_at(offset)
    before = source.text[max(source.text.rfind("\n", 0, offset) + 1, offset - 200) : offset]
    if tag and (name := _FILE_NAME.search(before)):
        return Completions(source.span(offset - len(name[1]), offset), list(_files(document)))
    if tag and tag.kind != "comment" and offset >= tag.span.start + 2:
        typed = len(re.split(r"\W", before)[-1])
        return Completions(
            source.span(offset - typed, offset), list(_in_tag(document, tag, offset))
        )
    if (tag and offset > tag.span.start) or document.tree.in_comment(offset):
        return _in_comment(source.span(offset - len(before), offset))
    word = source.span(offset - len(re.split(r"[^\w.]", before)[-1]), offset)
    found = document.statements.operand_at(offset)
    operand = found[0].operand(found[1]) if found else None
    if before.removesuffix(word.text).endswith(("{", "}}")):
        suffixes = _suffixes(operand.type) if operand and word.text.startswith(".") else []
        return Completions(word, [Completion(suffix, "keyword") for suffix in suffixes])
    if found:
        items = list(_operands(document, operand, offset)) if operand else []
        return Completions(word, items, _next_operand(*found, word))
    return Completions(word, [*_mnemonics(document, offset), *_macro_calls(document, offset)])


# ---- Instructions


def _mnemonics(document: Document, offset: int) -> Iterator[Completion]:
    revision, statement = document.revision, document.statements.mnemonic_at(offset)
    others = [p.instruction for p in document.statements.in_bundle_at(offset) if p.instruction]
    free = Counter(slot.kind for slot in revision.slots)
    for other in others:
        kinds = {choice.slot for choice in revision.lookup(other.mnemonic)}
        free.subtract([kind for kind in free if kind in kinds and free[kind] > 0][:1])
    for mnemonic in revision.mnemonics:
        with_room = (i for i in revision.lookup(mnemonic) if free[i.slot] > 0)
        fitting = [i for i in with_room if not any(map(i.excludes, others))]
        for instruction in fitting[:1]:
            stops = (f"${{{n}:{o.name}}}" for n, o in enumerate(instruction.operands, start=1))
            has_operands = statement is not None and bool(statement.operands)
            yield Completion(
                mnemonic,
                "instruction",
                " ".join(operand.name for operand in instruction.operands),
                describe(instruction, revision),
                snippet="" if has_operands else " ".join([mnemonic, *stops]),
            )


def _macro_calls(document: Document, offset: int) -> Iterator[Completion]:
    for path, definition in _reachable(document, offset):
        if definition.kind == "macro":
            call = _name(document, path, definition)
            text, snippet = f"{{{{ {path}() }}}}", f"{{{{ {call.snippet} \\}}\\}}"
            yield Completion(path, "macro", call.detail, call.documentation, text, snippet)


# ---- Operands


def _operands(document: Document, operand: Operand, offset: int) -> Iterator[Completion]:
    """Aliases, then the registers or keywords themselves, or else labels."""
    suffixes = _suffixes(operand.type)
    for path, definition in _reachable(document, offset):
        fitting = [s for s in suffixes if _fit(document, definition, operand.type, s)]
        if _fit(document, definition, operand.type) is not False:
            fitting.insert(0, "")
        for suffix in fitting:
            item, text = _name(document, path, definition), f"{{{{ {path} }}}}{suffix}"
            yield Completion(path + suffix, "variable", item.detail, item.documentation, text)
    if operand.type.is_target:
        yield from _labels(document, offset)
    free = {name for names in free_registers(document).values() for name in names}
    for meaning in operand.type.names.values():
        if isinstance(meaning, Place):
            detail = "free" if meaning.name in free else ""
            yield Completion(meaning.name, "register", detail, configured_value(document, meaning))
        elif meaning not in operand.type.reserved:
            yield Completion(spelling(meaning), "keyword", operand.role)


def _next_operand(statement: SourceStatement, index: int, word: Span) -> NextOperand:
    line_end = word.source.line_span(word.line).end
    if statement.operand(index + 1) is None:
        return "none"
    if any(word.end < other.start < line_end for other in statement.operands):
        return "written"
    following = word.source.text[word.end : line_end]
    return "missing" if following[:1] in ("", ";") else "none"


def _suffixes(kind: OperandType) -> list[str]:
    """What can follow an alias to name half of its register."""
    halves = (m.name for m in kind.names.values() if isinstance(m, Place) and m.half is not None)
    return list(dict.fromkeys(name[name.index(".") :] for name in halves))


def _fit(
    document: Document, definition: Definition, kind: OperandType, suffix: str = ""
) -> bool | None:
    """Whether printing a name gives an operand of a type; None if its value is not known."""
    values = document.values_of(definition)
    if not values:
        printable = definition.kind in ("parameter", "variable") and not definition.members
        return None if printable else False
    if kind.is_target:
        return any(label.text == values[0] for label in document.tree.labels) or any(
            label.word.text == values[0] for label in document.listing.labels
        )
    return kind.takes(values[0] + suffix)


def _labels(document: Document, offset: int) -> Iterator[Completion]:
    found: dict[str, str] = {}
    for label in document.tree.labels:
        if is_local(document.revision, label.text):
            if label.start < offset:
                found[f"{label.text}b"] = f"line {label.line}"
            else:
                found.setdefault(f"{label.text}f", f"line {label.line}")
        else:
            found[label.text] = f"line {label.line}"
    for rendered in document.listing.labels:
        if not is_local(document.revision, rendered.word.text):
            found[rendered.word.text] = f"bundle {rendered.address}"
    return (Completion(name, "label", where) for name, where in found.items())


def _reachable(document: Document, offset: int) -> Iterator[tuple[str, Definition]]:
    """Each name in scope, and each member of one, as it would be written."""
    for name, definition in document.names.visible(document.source, offset).items():
        if definition.kind != "builtin":
            yield name, definition
            members = definition.members.items()
            yield from ((f"{name}.{key}", member) for key, member in members if key.isidentifier())


# ---- Jinja


def _in_tag(document: Document, tag: Tag, offset: int) -> Iterator[Completion]:
    typed = re.sub(STRING, '""', document.source.text[tag.span.start : offset][-400:])
    path = _PATH.search(typed)
    if re.fullmatch(rf"{BEFORE_KEYWORD}\w*", typed):
        yield from (Completion(word, "keyword") for word in _statements(document, tag))
    elif imported := _IMPORTED_NAME.match(document.source.text, tag.span.start, offset):
        yield from _exports(document, imported[1])
    elif re.search(r"\|\s*\w*$", typed):
        yield from (Completion(name, "macro", "filter") for name in sorted(Sandbox(0).filters))
    elif typed.replace('""', "").count('"') % 2 or "'" in typed:
        yield from _registers_for_alias(document) if tag.keyword == "set" else ()
    elif path and not _NEW_NAME.match(typed):
        owners = re.findall(IDENTIFIER, path[1])
        owner = document.names.resolve(owners, document.source, offset)
        visible = document.names.visible(document.source, offset) if not owners else {}
        yield from _names(document, owner.members if owner else visible, tag, offset)


def _names(
    document: Document, names: Mapping[str, Definition], tag: Tag, offset: int
) -> Iterator[Completion]:
    """Those that give the operand which the tag stands for come first."""
    statement, index = document.statements.operand_at(offset) or (None, 0)
    operand = statement.operand(index) if statement and tag.kind == "expression" else None

    def rank(name: str) -> int:
        fit = _fit(document, names[name], operand.type) if operand else None
        return {True: 0, None: 1, False: 2}[fit]

    return (_name(document, name, names[name]) for name in sorted(names, key=rank))


def _name(document: Document, path: str, definition: Definition) -> Completion:
    remark = plain(remark_on(definition))
    if definition.kind == "macro":
        stops = (f"${{{n}:{name}}}" for n, name in enumerate(definition.parameters, start=1))
        snippet = f"{snippet_text(path)}({', '.join(stops)})"
        detail = f"({', '.join(macro_parameters(definition))})"
        return Completion(path, "macro", detail, remark, snippet=snippet)
    is_module = definition.members or isinstance(definition.value, TemplateObject)
    detail = few(value[:40] for value in document.values_of(definition))
    return Completion(path, "module" if is_module else "variable", detail, remark)


def _files(document: Document) -> Iterator[Completion]:
    paths = (
        path.relative_to(folder).as_posix()
        for folder in document.analysis.settings.folders
        for path in files_under(folder, *SOURCE_SUFFIXES, max_folders=_MAX_FOLDERS)
        if path != document.source.path
    )
    return (Completion(path, "module") for path in dict.fromkeys(paths))


def _exports(document: Document, file: str) -> Iterator[Completion]:
    """From the text of the file, as the tag that imports it is not whole yet."""
    with suppress(TemplateError, TemplateNotFound):
        source = find_template(file, document.analysis.settings.folders, document.read)
        for symbol in outline(SourceTree(source)):
            if symbol.kind != "label" and not symbol.name.text.startswith("_"):
                yield Completion(symbol.name.text, symbol.kind, symbol.detail)


def _statements(document: Document, tag: Tag) -> list[str]:
    block = document.tree.block_at(tag.span.start)
    if block is None:
        return [*_STATEMENTS]
    branches = BRANCH_KEYWORDS if block.keyword == "if" else ()
    return [f"end{block.keyword}", *branches, *_STATEMENTS]


def _registers_for_alias(document: Document) -> Iterator[Completion]:
    free = (name for names in free_registers(document).values() for name in names)
    return (Completion(name, "register", "free") for name in free)


def _in_comment(line: Span) -> Completions:
    directive = unfinished_directive(line)
    if directive is None:
        return Completions(line.source.span(line.end), [])
    kind, typed = directive
    names = sorted(REVISIONS if kind == "isa" else IGNORABLE)
    return Completions(typed, [Completion(name, "keyword") for name in names])
