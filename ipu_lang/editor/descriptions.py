"""Documentation of template names and registers, for hover and completion."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ipu_lang.editor.document import Document
from ipu_lang.editor.markup import block, code, few, line_of, plain
from ipu_lang.editor.registers import configured_value, free_registers
from ipu_lang.isa.registers import Place
from ipu_lang.scopes.names import Definition
from ipu_lang.source import Span
from ipu_lang.source_tree.lexical import COMMENT_START, STRING

# A definition may also be in a header or a TOML file, so these read single lines, not the tree.
_COMMENT = re.compile(rf"\{{#-?(.*?)(?:-?#\}}|$)|{COMMENT_START}(.*)")
_CODE = re.compile(r"""(?:\{%.*?%\}|"[^"]*"|'[^']*'|[^#{/"']+|["']|\{(?!#)|/(?!/))*""")
_PUNCTUATION = re.compile(rf"{STRING}|[()\[\]{{}},]")


def describe_name(document: Document, definition: Definition, values: list[str]) -> Iterator[str]:
    """Paragraphs of Markdown."""
    span = definition.span
    if definition.kind == "macro":
        yield block(f"{{% macro {macro_signature(definition)} %}}")
    elif values:
        yield f"{code(definition.name)} = {few(map(code, values), 8)}"
    elif definition.kind == "undefined":
        yield f"{code(definition.name)} is not defined."
    else:
        yield f"{code(definition.name)}: {_KINDS[definition.kind]}"
    if span and (remark := remark_on(definition)):
        yield plain(remark)
    if span and (definition.kind == "setting" or span.source != document.source):
        yield f"From {plain(line_of(span, document.source))}."
    if definition.kind == "setting" and definition.members:
        yield f"Has {few(map(code, definition.members), 16)}."


_KINDS = {
    "variable": "a template variable",
    "parameter": "a macro's parameter",
    "module": "an imported file",
    "setting": "given to the template",
    "builtin": "built into Jinja",
}


def describe_register(document: Document, place: Place, besides: str = "") -> Iterator[str]:
    """Paragraphs of Markdown. The alias `besides` has been described already."""
    yield f"{code(place.name)}: {place.register.doc}"
    if value := configured_value(document, place):
        yield value
    if aliases := [name for name in aliases_of(document, place) if name != besides]:
        yield f"{'Also named' if besides else 'Named'} {few(map(code, aliases), 8)}."
    if free := free_registers(document).get(place.register.name):
        yield f"Free: {', '.join(map(code, free))}."


def aliases_of(document: Document, place: Place) -> list[str]:
    definitions = (occurrence.definition for occurrence in document.names.declarations)
    named = (d.name for d in definitions if d.text.lower() == place.name.lower())
    return list(dict.fromkeys(named))


def macro_signature(macro: Definition) -> str:
    return f"{macro.name}({', '.join(macro_parameters(macro))})"


def macro_parameters(macro: Definition) -> list[str]:
    """Each parameter, with its default as it is written."""
    return [name + _default_of(parameter.span) for name, parameter in macro.parameters.items()]


def _default_of(parameter: Span | None) -> str:
    if parameter is None:
        return ""
    text, depth = parameter.source.text, 0
    for mark in _PUNCTUATION.finditer(text, parameter.end):
        if depth == 0 and mark[0] in ",)":
            default = text[parameter.end : mark.start()].partition("=")[2].strip()
            return "=" + re.sub(r"\s*\n\s*", " ", default) if default else ""
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
    return ""


def remark_on(definition: Definition) -> str:
    """The comment beside a definition; for a macro that has none, the comments above it."""
    span = definition.span
    if span is None or definition.kind == "parameter":
        return ""
    beside = _comment_in(span.source.span(span.end, span.source.line_span(span.line).end))
    if beside or definition.kind != "macro":
        return beside
    lines: list[str] = []
    for number in range(span.line - 1, 0, -1):
        line = span.source.line_span(number)
        if not _COMMENT.fullmatch(line.text.strip()):
            break
        lines.insert(0, _comment_in(line))
    return " ".join(lines)


def _comment_in(line: Span) -> str:
    before = _CODE.match(line.text)
    comment = _COMMENT.match(line.text, before.end() if before else 0)
    return (comment[1] or comment[2] or "").strip() if comment else ""
