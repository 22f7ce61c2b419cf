"""The `{# ipu:params ... #}` header, in which a stand-alone file declares its parameters."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ipu_lang.diagnostics import Diagnostic, did_you_mean, quoted
from ipu_lang.project.kinds import Invalid, literal_or_text, parse_integer, shown, wrong
from ipu_lang.source import Source, Span

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_TUPLE = "tuple[int, ...]"
_TYPES: Mapping[str, type] = {"int": int, "bool": bool, "str": str, _TUPLE: tuple}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Header:
    """A Jinja comment that opens with a word like `ipu:params`, alone on its line."""

    title: Span
    body: Span

    @classmethod
    def find(cls, source: Source, word: str) -> Header | None:
        opening = re.search(rf"\{{#-?\s*({word})[ \t]*(?=\n)", source.text)
        end = source.text.find("#}", opening.end()) if opening else -1
        if opening is None or end < 0:
            return None
        end -= source.text[end - 1] in "-+"
        first_line = source.line_span(source.position(opening.start())[0])
        return cls(source.span(opening.start(), first_line.end), source.span(opening.end(), end))

    def lines(self) -> Iterator[Span]:
        """Each line that says something, without its remark and the blanks around it."""
        start = self.body.start
        for line in self.body.text.split("\n"):
            code = _masked(line).partition("#")[0]
            if code.strip():
                indent = len(code) - len(code.lstrip())
                yield self.body.source.span(start + indent, start + len(code.rstrip()))
            start += len(line) + 1


@dataclass
class Bindings:
    """The names that a template sees, where they are declared, and what was wrong."""

    variables: dict[str, object] = field(default_factory=dict)
    definitions: dict[str, Span] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def refuse(self, span: Span, problem: str, remedy: str = "") -> None:
        self.diagnostics.append(Diagnostic("template", problem, span, remedy))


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
    remedy = "declare it in a `{# ipu:params ... #}` header, one `NAME: TYPE` to a line"
    return (Diagnostic("template", _not_declared(list(define)), source.line_span(1), remedy),)


def _not_declared(names: list[str]) -> str:
    return f"no parameter is declared for the define {', '.join(map(quoted, names))}"


def _value(name: str, declaration: str, given: object) -> object:
    if name in ("cr", "lr"):
        raise Invalid("has a reserved name", "call it something else")
    choices = None
    if listed := re.search(r"(?<=\s)in\s*\((.*)\)$", _masked(declaration)):
        choices = _items(declaration[listed.start(1) : listed.end(1)])
        declaration = declaration[: listed.start()]
    written_type, has_default, default = (part.strip() for part in declaration.partition("="))
    kind = "".join(written_type.split()).replace(",", ", ")
    if kind not in _TYPES:
        remedy = did_you_mean(kind, _TYPES) or "the types are int, bool, str and tuple[int, ...]"
        raise Invalid(f"has the unknown type {quoted(written_type)}", remedy)
    allowed = None if choices is None else [from_text(kind, _unquoted(c)) for c in choices]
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
    if kind == _TUPLE and isinstance(value, list | tuple):
        return from_text(kind, as_text(value))
    if type(value) is not _TYPES[kind]:
        raise wrong(f"of type {kind}", value)
    return value


def as_text(value: object) -> str:
    return ", ".join(map(repr, value)) if isinstance(value, list | tuple) else str(value)


def from_text(kind: str, text: str) -> object:
    """Read text as a value of the type that a header calls `kind`."""
    value: object = text
    if kind == "int":
        value = parse_integer(text)
    elif kind == "bool":
        value = _BOOLEANS.get(text.strip().lower())
    elif kind == _TUPLE:
        inner = text.strip()
        if inner.startswith("(") and inner.endswith(")"):
            inner = inner[1:-1]
        numbers = tuple(map(parse_integer, _items(inner)))
        value = None if None in numbers else numbers
    if value is None:
        raise wrong(f"of type {kind}", text)
    return value


def _items(text: str) -> list[str]:
    """Split at the commas that are outside quotes and parentheses."""
    items, start, depth = [], 0, 0
    for index, character in enumerate(_masked(text)):
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            items.append(text[start:index].strip())
            start = index + 1
    last = text[start:].strip()
    return [*items, last] if last else items


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _masked(text: str) -> str:
    """The text with its quoted parts blanked out, so that a search cannot match inside them."""
    return re.sub(rf"(?<!\\)(?:{_QUOTED})", lambda match: "_" * len(match[0]), text)
