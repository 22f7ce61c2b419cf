"""The `{# ipu:params ... #}` header, in which a stand-alone file declares its parameters."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ipu_lang.diagnostics import Diagnostic, did_you_mean, quoted
from ipu_lang.project.headers.parsing import (
    TUPLE,
    TYPES,
    Bindings,
    Header,
    as_text,
    from_text,
    split_items,
    unquoted,
    without_strings,
)
from ipu_lang.project.schema import Invalid, literal_or_text, shown, wrong
from ipu_lang.source import Source


def bind_parameters(
    header: Header, define: Mapping[str, object], shared: Mapping[str, object]
) -> Bindings:
    """Give each parameter its value. Names in `shared` are project-wide and may go unused."""
    bindings = Bindings()
    for line in header.lines():
        match = re.fullmatch(r"([^\W\d]\w*)\s*:(.*)", line.text)
        if match is None:
            remedy = "write `NAME: TYPE [= DEFAULT] [in (CHOICE, ...)]`"
            bindings.refuse(line, "this line does not declare a parameter", remedy)
            continue
        name = match[1]
        try:
            if name in bindings.definitions:
                raise Invalid(f"is already declared on line {bindings.definitions[name].line}")
            bindings.definitions[name] = line.source.span(line.start, line.start + len(name))
            bindings.variables[name] = _value(name, match[2], define.get(name, shared.get(name)))
        except Invalid as error:
            bindings.refuse(line, f"parameter `{name}` {error.problem}", error.remedy)
    if unknown := [name for name in define if name not in bindings.definitions]:
        hint = did_you_mean(unknown[0], bindings.definitions)
        bindings.refuse(header.title, _not_declared(unknown), hint or "add it to this header")
    return bindings


def without_header(source: Source, define: Mapping[str, object]) -> tuple[Diagnostic, ...]:
    """What a revision with declared parameters says of defines for a file that has no header."""
    if not define:
        return ()
    remedy = "declare it in a `{# ipu:params ... #}` header, one `NAME: TYPE` per line"
    return (Diagnostic("template", _not_declared(list(define)), source.line_span(1), remedy),)


def _not_declared(names: list[str]) -> str:
    return f"no parameter is declared for the define {', '.join(map(quoted, names))}"


def _value(name: str, declaration: str, given: object) -> object:
    if name in ("cr", "lr"):
        raise Invalid("has a reserved name", "call it something else")
    choices = None
    if listed := re.search(r"(?<=\s)in\s*\((.*)\)$", without_strings(declaration)):
        choices = split_items(declaration[listed.start(1) : listed.end(1)])
        declaration = declaration[: listed.start()]
    written_type, has_default, default = (part.strip() for part in declaration.partition("="))
    kind = "".join(written_type.split()).replace(",", ", ")
    if kind not in TYPES:
        remedy = did_you_mean(kind, TYPES) or "the types are int, bool, str and tuple[int, ...]"
        raise Invalid(f"has the unknown type {quoted(written_type)}", remedy)
    allowed = None if choices is None else [from_text(kind, unquoted(c)) for c in choices]
    values = [_default(kind, default)] if has_default else []
    if given is not None:
        # A define is text at heart, whether or not the caller has read it as a literal.
        values.append(from_text(kind, as_text(given)))
    if not values:
        raise Invalid("has no value", f"give it a default, or define it (`-D {name}=VALUE`)")
    for value in values:
        if allowed is not None and value not in allowed:
            raise wrong(f"one of {', '.join(map(shown, allowed))}", value)
    return values[-1]


def _default(kind: str, text: str) -> object:
    if not text:
        raise Invalid("has no default after its `=`")
    value = literal_or_text(text)
    if isinstance(value, str):
        return from_text(kind, value)
    if kind == TUPLE and isinstance(value, list | tuple):
        return from_text(kind, as_text(value))
    if type(value) is not TYPES[kind]:
        raise wrong(f"of type {kind}", value)
    return value
