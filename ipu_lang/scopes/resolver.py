"""Static name resolution, by Jinja's scoping rules."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from jinja2 import Environment, TemplateNotFound, nodes

from ipu_lang.project import FileSettings
from ipu_lang.project.toml_file import Reader
from ipu_lang.records import record
from ipu_lang.scopes.names import Definition, Kind, NameIndex, Occurrence, Scope
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.lexical import IDENTIFIER, STRING
from ipu_lang.source_tree.tree import SourceTree
from ipu_lang.templates.errors import TemplateError, UnclosedBlockError
from ipu_lang.templates.includes import find_template
from ipu_lang.templates.objects import TemplateObject
from ipu_lang.templates.parsing import Template, offset_of, parse_template
from ipu_lang.templates.simple_tags import hidden_names

_MAX_REPAIRS = 12
_MAX_INCLUSIONS = 200
_GLOBALS = ("range", "dict", "namespace", "cycler", "joiner")
_LOOP = ("index", "index0", "first", "last", "length", "revindex", "previtem", "nextitem", "cycle")
_WORD = re.compile(IDENTIFIER)
_STRING = re.compile(STRING)
_BARE_NAME = re.compile(rf"{STRING}|[.|]\s*\w+|({IDENTIFIER})")


def resolve_names(
    program: Source, tree: SourceTree, settings: FileSettings, read: Reader
) -> NameIndex:
    """The names of a program, and of the file with this tree even if it is not included."""
    resolver = _Resolver(tree, settings, read)
    for source in (program, tree.source):
        if source not in resolver.files:
            with suppress(RecursionError):  # rendering reports a template that is nested so deeply
                resolver.resolve(source)
    return resolver.finish()


@record
class _File:
    template: Template
    tree: SourceTree
    broken: list[Span]
    """The tags that had to be left out."""


@record
class _Place:
    """Where the walk stands."""

    file: _File
    scope: Scope
    including: tuple[Source, ...]
    conditional: bool = False

    @property
    def source(self) -> Source:
        return self.file.template.source

    def words(self, start: int) -> Iterator[Span]:
        """The words from an offset on: Jinja's tree has no place for some names."""
        return (self.source.span(*m.span()) for m in _WORD.finditer(self.source.text, start))

    def word(self, text: str, start: int) -> Span:
        return next((w for w in self.words(start) if w.text == text), self.source.span(start))


class _Resolver:
    def __init__(self, tree: SourceTree, settings: FileSettings, read: Reader) -> None:
        self.tree, self.folders, self.read = tree, settings.folders, read
        self.names = NameIndex()
        self.files: dict[Source, _File] = {}
        self.macros: deque[tuple[nodes.Macro, _Place]] = deque()
        self.inclusions = 0
        self.globals = _scope_of(Definition(name, "builtin") for name in _GLOBALS)
        # A parameter that lacks its value is still declared.
        declared = dict.fromkeys(name for name in settings.definitions if "." not in name)
        given = {**declared, **settings.variables}.items()
        found = [_setting(name, name, value, settings.definitions) for name, value in given]
        self.context = _scope_of(found, self.globals)
        self.names.occurrences += [
            Occurrence(d.span, d)
            for setting in found
            for d in (setting, *setting.members.values())
            if d.span
        ]

    def resolve(self, source: Source) -> None:
        self._enter(source, self.context, ())
        while self.macros:
            macro, place = self.macros.popleft()
            self._walk([*macro.defaults, *macro.body], place)

    def finish(self) -> NameIndex:
        for source, file in self.files.items():
            for tag in file.broken:
                visible = self.names.visible(source, tag.start)
                for match in _BARE_NAME.finditer(source.text, tag.start, tag.end):
                    self._use(source.span(*match.span()), visible.get(match[1]))
        return self.names

    # ---- Files

    def _enter(self, source: Source, parent: Scope, including: tuple[Source, ...]) -> Scope:
        if source not in self.files:
            self.files[source] = _parsed(
                self.tree if source == self.tree.source else SourceTree(source)
            )
        scope = Scope(parent, source.span(0, len(source.text)))
        self.names.scopes.append(scope)
        file = self.files[source]
        self._walk(file.template.tree.body, _Place(file, scope, (*including, source)))
        return scope

    def _load(
        self, node: nodes.Include | nodes.Import | nodes.FromImport, place: _Place
    ) -> dict[str, Definition]:
        """Walk the file that a tag names, and give what it exports."""
        named = self._visit(node.template, place)
        self.inclusions += 1
        if not (named and isinstance(named.value, str)) or self.inclusions > _MAX_INCLUSIONS:
            return {}
        try:
            source = find_template(named.value, self.folders, self.read)
        except (TemplateError, TemplateNotFound, OSError, ValueError):
            return {}
        if string := _string_at(node.template, place):
            self.names.files[string] = source
        if source in place.including:
            return {}
        parent = place.scope if node.with_context else self.globals
        scope = self._enter(source, parent, place.including)
        return {name: bindings[-1][1] for name, bindings in scope.bindings.items()}

    def _import_from(self, node: nodes.FromImport, place: _Place) -> None:
        exports = self._load(node, place)
        string = _string_at(node.template, place)
        cursor = place.word("import", string.end if string else offset_of(node)).end
        for item in node.names:
            name, alias = item if isinstance(item, tuple) else (item, None)
            span = place.word(name, cursor)
            export = exports.get(name) or Definition(name, "undefined")
            self._use(span, export)
            if alias:
                span = place.word(alias, place.word("as", span.end).end)
                self._bind(replace(export, name=alias, span=span), place)
            else:
                self._add(span, export, place)
            cursor = span.end

    # ---- Statements

    def _walk(self, body: Iterable[nodes.Node], place: _Place) -> None:
        for node in body:
            self._statement(node, place)

    def _statement(self, node: nodes.Node, place: _Place) -> None:
        match node:
            case nodes.Assign(target=nodes.Tuple(items=targets), node=nodes.Tuple(items=items)):
                values = iter([self._visit(item, place) for item in items])
                for target in targets:
                    self._assign(target, next(values, None), place)
            case nodes.Assign():
                self._assign(node.target, self._visit(node.node, place), place)
            case nodes.AssignBlock():
                self._walk([*filter(None, [node.filter]), *node.body], self._inner(node, place))
                self._assign(node.target, None, place)
            case nodes.If():
                self._walk(node.iter_child_nodes(), replace(place, conditional=True))
            case nodes.For():
                self._visit(node.iter, place)
                self._walk(node.else_, self._inner(node, place))
                inner = self._inner(node, place)
                members = {name: Definition(name, "builtin") for name in _LOOP}
                self._add(None, Definition("loop", "builtin", members=members), inner)
                self._assign(node.target, None, inner)
                self._walk([*filter(None, [node.test]), *node.body], inner)
            case nodes.With():
                inner = self._inner(node, place)
                for target, value in zip(node.targets, node.values, strict=True):
                    self._assign(target, self._visit(value, place), inner)
                self._walk(node.body, inner)
            case nodes.Macro():
                inner = self._inner(node, place, runs_later=True)
                span = place.word(node.name, offset_of(node) + len("macro"))
                parameters = self._parameters(node.args, inner)
                self._bind(Definition(node.name, "macro", span, parameters=parameters), place)
                self._add(None, Definition("caller", "builtin"), inner)
                self.macros.append((node, inner))
            case nodes.CallBlock():
                self._visit(node.call, place)
                inner = self._inner(node, place)
                self._parameters(node.args, inner)
                self._walk([*node.defaults, *node.body], inner)
            case nodes.FilterBlock() | nodes.Block():
                self._walk(node.iter_child_nodes(), self._inner(node, place))
            case nodes.Include():
                self._load(node, place)
            case nodes.Import():
                exports = self._load(node, place)
                string = _string_at(node.template, place)
                keyword = place.word("as", string.end if string else offset_of(node))
                span = place.word(node.target, keyword.end)
                self._bind(Definition(node.target, "module", span, members=exports), place)
            case nodes.FromImport():
                self._import_from(node, place)
            case nodes.Expr():
                self._visit(node, place)
            case _:
                self._walk(node.iter_child_nodes(), place)

    def _inner(self, node: nodes.Node, place: _Place, runs_later: bool = False) -> _Place:
        tag = place.file.tree.tag_at(offset_of(node))
        block = place.file.tree.blocks.get(tag) if tag else None
        scope = Scope(place.scope, block.span if block else None, runs_later)
        self.names.scopes.append(scope)
        return replace(place, scope=scope, conditional=False)

    def _parameters(self, names: Iterable[nodes.Name], place: _Place) -> dict[str, Definition]:
        return {name.name: self._declare(name, "parameter", None, place) for name in names}

    def _assign(self, target: nodes.Node, value: Definition | None, place: _Place) -> None:
        if isinstance(target, nodes.Name):
            self._declare(target, "variable", value, place)
        elif isinstance(target, nodes.NSRef):
            span = place.word(target.name, offset_of(target))
            member, owner = place.word(target.attr, span.end), self._lookup(span, place)
            definition = owner.members.setdefault(
                target.attr, Definition(target.attr, "variable", member)
            )
            definition.value = None  # it changes as the template runs
            self._use(member, definition)
        else:
            for item in target.iter_child_nodes():
                self._assign(item, None, place)

    def _declare(
        self, name: nodes.Name, kind: Kind, value: Definition | None, place: _Place
    ) -> Definition:
        definition = _named(value, place.word(name.name, offset_of(name)), kind)
        self._bind(definition, place)
        return definition

    def _bind(self, definition: Definition, place: _Place) -> None:
        assert definition.span
        self._use(definition.span, definition)
        self._add(definition.span, definition, place)

    def _add(self, span: Span | None, definition: Definition, place: _Place) -> None:
        # After a `set` in an `if`, the name may still have the value from the scope outside.
        rebinds = place.conditional or definition.name in place.scope.bindings
        if rebinds and (earlier := place.scope.lookup(definition.name)):
            self.names.links.append((definition.identity, earlier.identity))
        place.scope.bindings.setdefault(definition.name, []).append((span, definition))

    # ---- Expressions

    def _visit(self, node: nodes.Node, place: _Place) -> Definition | None:
        """Record the names in an expression, and give what is known of its value."""
        match node:
            case nodes.TemplateData():
                self._run(node, place)
                return None
            case nodes.Name():
                start = offset_of(node)
                return self._lookup(place.source.span(start, start + len(node.name)), place)
            case nodes.Const():
                if string := _string_at(node, place):
                    self.names.strings.append(string)
                return Definition("", "variable", value=node.value)
            case nodes.Getattr():
                return self._member(node.node, place.word(node.attr, offset_of(node)), place)
            case nodes.Getitem() if key := _string_at(node.arg, place):
                return self._member(node.node, key, place)
            case nodes.Call():
                return self._call(node, place)
            case nodes.Dict() if all(_string_at(pair.key, place) for pair in node.items):
                return self._record(
                    [(_string_at(p.key, place), p.value) for p in node.items], place
                )
        for child in node.iter_child_nodes():
            self._visit(child, place)
        return None

    def _run(self, node: nodes.TemplateData, place: _Place) -> None:
        """The plain tags in some text, which Jinja's parser was not shown."""
        owners: dict[str, Definition] = {}
        for name, member in hidden_names(place.source, offset_of(node), node.data):
            if owner := owners.get(name.text):
                self._use(name, owner)
            else:
                owner = owners[name.text] = self._lookup(name, place)
            if member:
                self._use(member, owner.members.get(member.text))

    def _call(self, node: nodes.Call, place: _Place) -> Definition | None:
        callee = self._visit(node.node, place)
        self._walk(filter(None, [*node.args, node.dyn_args, node.dyn_kwargs]), place)
        keywords = [(_key_of(keyword, node, place), keyword.value) for keyword in node.kwargs]
        if callee and callee.kind == "builtin" and callee.name in ("namespace", "dict"):
            return self._record(keywords, place)
        for key, value in keywords:
            self._visit(value, place)
            if callee and key:
                self._use(key, callee.parameters.get(key.text))
        return None

    def _record(self, items: list[tuple[Span | None, nodes.Expr]], place: _Place) -> Definition:
        record = Definition("", "variable")
        for key, value in items:
            known = self._visit(value, place)
            if key:
                record.members[key.text] = member = _named(known, key, "variable")
                self._use(key, member)
        return record

    def _member(self, owner: nodes.Node, name: Span, place: _Place) -> Definition | None:
        known = self._visit(owner, place)
        return self._use(name, known.members.get(name.text)) if known else None

    def _lookup(self, span: Span, place: _Place) -> Definition:
        definition = place.scope.lookup(span.text)
        if definition is None:
            definition = Definition(span.text, "undefined")
            self.context.bindings.setdefault(span.text, [(None, definition)])
        self._use(span, definition)
        return definition

    def _use(self, span: Span, definition: Definition | None) -> Definition | None:
        if definition:
            self.names.occurrences.append(Occurrence(span, definition))
        return definition


def _named(value: Definition | None, span: Span, kind: Kind) -> Definition:
    if value is None:
        return Definition(span.text, kind, span)
    kept = value.kind if value.kind in ("macro", "module") else kind
    return replace(value, name=span.text, kind=kept, span=span)


def _scope_of(definitions: Iterable[Definition], parent: Scope | None = None) -> Scope:
    return Scope(parent, bindings={d.name: [(None, d)] for d in definitions})


def _setting(name: str, path: str, value: object, places: Mapping[str, Span]) -> Definition:
    members: dict[str, object] = {}
    if isinstance(value, TemplateObject):
        for member in value.names():
            with suppress(ValueError):
                members[member] = value.lookup(member)
    elif isinstance(value, dict):
        members = {str(key): item for key, item in value.items()}
    inner = {key: _setting(key, f"{path}.{key}", item, places) for key, item in members.items()}
    return Definition(name, "setting", places.get(path), value, inner)


def _string_at(node: nodes.Node, place: _Place) -> Span | None:
    is_string = isinstance(node, nodes.Const) and isinstance(node.value, str)
    match = _STRING.match(place.source.text, offset_of(node)) if is_string else None
    return place.source.span(match.start() + 1, match.end() - 1) if match else None


def _key_of(keyword: nodes.Keyword, call: nodes.Call, place: _Place) -> Span | None:
    parts = [keyword.value, *keyword.value.find_all(nodes.Expr)]
    value = min(offset_of(part) for part in parts if part.lineno)
    pattern = re.compile(rf"\b({re.escape(keyword.key)})\s*=[\s(]*(?:not\s+|[-+\[{{(\s])*$")
    match = pattern.search(place.source.text, offset_of(call), value)
    return place.source.span(*match.span(1)) if match else None


def _parsed(tree: SourceTree) -> _File:
    """Parse a source with Jinja, with its open blocks closed and its broken tags left out."""
    environment, source, text = Environment(), tree.source, tree.source.text
    broken: list[Span] = []
    for _ in range(_MAX_REPAIRS):
        try:
            return _File(parse_template(environment, source, text, runs=True), tree, broken)
        except TemplateError as error:
            tag = tree.tag_at(error.span.start) if error.span else None
            if tag and tag.keyword and isinstance(error, UnclosedBlockError):
                text += f" {{% end{tag.keyword} %}}"
            elif tag and tag.span not in broken:
                start, end = tag.span.start, tag.span.end
                text = text[:start] + " " * (end - start) + text[end:]
                broken += [tag.span] if tag.kind != "comment" else []
            else:
                break
    return _File(Template(source, nodes.Template([])), tree, [])
