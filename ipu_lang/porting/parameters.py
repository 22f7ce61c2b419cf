"""Declaring a template's variables, for a revision in which an undefined name is an error."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ipu_lang.diagnostics import Diagnostic, Edit
from ipu_lang.porting.draft import Draft, note
from ipu_lang.porting.renderings import Rendering
from ipu_lang.porting.template_file import TemplateFile
from ipu_lang.porting.words import list_items, parenthesized
from ipu_lang.project import literal_or_text
from ipu_lang.project.headers.parsing import TUPLE, TYPES, Header
from ipu_lang.source import Span
from ipu_lang.source_tree.lexical import IDENTIFIER, STRING

_DEFAULTED = re.compile(
    rf"({IDENTIFIER})\s*\|\s*(?:default|d)\(\s*({STRING}|-?\w+|\[[^][]*\])\s*\)"
)
_DEFINEDNESS = re.compile(
    rf"(?<![\w.])(?P<name>{IDENTIFIER})\s+is\s+(?P<not>not\s+)?(?P<un>un)?defined\b"
)
_NOTHING = {"int": 0, "bool": False, "str": "", TUPLE: ()}


@dataclass
class Declarations:
    headers: dict[Path | None, str] = field(default_factory=dict)
    edits: list[Edit] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)


def declarations(draft: Draft) -> Declarations:
    result = Declarations()
    if not draft.new.dialect.declared_parameters or draft.old.dialect.declared_parameters:
        return result
    for source in draft.programs:
        renderings = [r for r in draft.renderings if r.path == source.path]
        files = [draft.files[path] for path in draft.files_of[source.path]]
        unset = _default_undefined_names(draft, renderings, result)
        if not any(Header.find(source, word) for word in ("ipu:params", "ipu:vertex")):
            real = [rendering for rendering in renderings if not rendering.forcing]
            unset = dict.fromkeys(_switches(real, files, unset, result), False) | unset
            if lines := list(_parameters(real, files, unset, result)):
                result.headers[source.path] = "\n".join(["{# ipu:params", *lines, "#}"])
    return result


def _default_undefined_names(
    draft: Draft, renderings: Sequence[Rendering], result: Declarations
) -> dict[str, bool]:
    """Give omitted macro arguments a default. Return the other names, and if each is printed."""
    unset: dict[str, bool] = {}
    for rendering in renderings:
        expansion = rendering.analysis.expansion
        printed = {piece.undefined for piece in expansion.pieces}
        for use in expansion.undefined:
            span = draft.written(use.origin.span)
            file = draft.file(span)
            if file.is_local(use.name, span.start):
                result.edits += _argument_defaults(file, span, use.name)
            elif use.name.isidentifier() and not use.reason and not rendering.forcing:
                unset[use.name] = unset.get(use.name, False) or use.name in printed
    return unset


def _switches(
    renderings: Sequence[Rendering],
    files: Sequence[TemplateFile],
    unset: Container[str],
    result: Declarations,
) -> Iterator[str]:
    """Find the names that no case defines, and that the template only tests with `is defined`."""
    given = {name for r in renderings for name in r.analysis.settings.variables}
    tags = [tag.span for file in files for tag in file.tree.tags if tag.kind != "comment"]
    tested = {match["name"]: tag for tag in tags for match in _DEFINEDNESS.finditer(tag.text)}
    other_uses = " ".join(_DEFINEDNESS.sub("", tag.text) for tag in tags)
    defaulted = {match[1] for match in _DEFAULTED.finditer(other_uses)}
    for name, tag in tested.items():
        is_local = any(f.source == tag.source and f.is_local(name, tag.start) for f in files)
        if is_local or name in given or name in unset or name in defaulted:
            continue
        if re.search(rf"(?<![\w.]){name}\b", other_uses):
            problem = f"no case defines `{name}`, so its type is not known"
            remedy = "to pass it as a define, declare it in an `ipu:params` header"
            result.notes.append(note(tag, problem, remedy, "warning"))
        else:
            yield name


def _argument_defaults(file: TemplateFile, inside: Span, name: str) -> Iterator[Edit]:
    macro = file.tree.macro_at(inside.start)
    declared = macro and parenthesized(macro.opening.span)
    items = list_items(declared) if declared else []
    names = [item.text for item in items]
    if macro and name in names:
        for item in items[names.index(name) :]:
            if "=" not in item.text:
                yield Edit(file.source.span(item.end), '=""')
                yield from _definedness_tests(file, item.text, macro.span)


def _parameters(
    renderings: Sequence[Rendering],
    files: Sequence[TemplateFile],
    unset: dict[str, bool],
    result: Declarations,
) -> Iterator[str]:
    """Write a line for each define, and for each name that a define could set."""
    defaults = {
        match[1]: literal_or_text({"True": "true", "False": "false"}.get(match[2], match[2]))
        for file in files
        for match in _DEFAULTED.finditer(file.code)
        if not file.is_local(match[1], match.start())
        and not any(tag.span.end <= match.start() for tag in file.bindings.get(match[1], ()))
    }
    values = defaultdict(list)
    own = {name for r in renderings if r.case for name in r.case.define}
    if not own and not unset and not defaults:
        return
    for rendering in renderings:
        for name, value in rendering.analysis.settings.variables.items():
            if name in own or any(re.search(rf"\b{name}\b", file.code) for file in files):
                values[name].append(value)
    for name in {**values, **defaults, **unset}:
        samples = values.get(name) or [defaults.get(name, "" if unset.get(name) else False)]
        kinds = set(map(_type_name, samples))
        kind = kinds.pop() if len(kinds) == 1 else None
        if kind is None:
            place = renderings[0].analysis.settings.definitions.get(name)
            problem = f"the define `{name}` is not always one of {', '.join(TYPES)}"
            remedy = "a parameter has one of these types: give it one, or set it in the template"
            result.notes.append(note(place or files[0].source.line_span(1), problem, remedy))
        elif len(values.get(name, ())) == len(renderings) and name not in defaults:
            yield f"{name}: {kind}"
        else:
            default = _literal(defaults.get(name, _NOTHING[kind]))
            yield f"{name}: {kind} = {default}"
            for file in files if name not in defaults else ():
                everywhere = file.source.span(0, len(file.source.text))
                result.edits += _definedness_tests(file, name, everywhere)


def _definedness_tests(file: TemplateFile, name: str, within: Span) -> Iterator[Edit]:
    """Turn `name is defined` into a test for truth, as the name now has an empty default."""
    for match in _DEFINEDNESS.finditer(file.code, within.start, within.end):
        if match["name"] == name:
            is_negated = bool(match["not"]) != bool(match["un"])
            yield Edit(file.source.span(*match.span()), f"not {name}" if is_negated else name)


def _type_name(value: object) -> str | None:
    if isinstance(value, list | tuple):
        return TUPLE if all(type(item) is int for item in value) else None
    return next((name for name, kind in TYPES.items() if type(value) is kind), None)


def _literal(value: object) -> str:
    return repr(tuple(value)) if isinstance(value, list | tuple) else json.dumps(value)
