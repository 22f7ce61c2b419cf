"""The symbol table of a template and of the files that it includes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from ipu_lang.source import Source, Span
from ipu_lang.source_tree.tree import touches

Kind = Literal["variable", "macro", "parameter", "module", "setting", "builtin", "undefined"]


@dataclass(eq=False)
class Definition:
    """One binding of a name. A setting comes from a header, a case or a configuration file."""

    name: str
    kind: Kind
    span: Span | None = None
    value: object = None
    """If it is known without rendering."""
    members: dict[str, Definition] = field(default_factory=dict)
    parameters: dict[str, Definition] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """What it prints, if that is known and is plain data."""
        return str(self.value) if isinstance(self.value, str | int | float | list | tuple) else ""

    @property
    def identity(self) -> Hashable:
        """The same for one binding in every program that includes its file."""
        return self.span or self


class Occurrence(NamedTuple):
    span: Span
    definition: Definition

    @property
    def declares(self) -> bool:
        return self.span == self.definition.span


@dataclass(eq=False)
class Scope:
    parent: Scope | None
    region: Span | None = None
    runs_later: bool = False
    """A macro's body, which also sees what is defined below it."""
    bindings: dict[str, list[tuple[Span | None, Definition]]] = field(default_factory=dict)
    """For each name, where it is bound and to what, in order."""

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def lookup(self, name: str) -> Definition | None:
        return next((s.bindings[name][-1][1] for s in self.chain() if name in s.bindings), None)


@dataclass(eq=False)
class NameIndex:
    occurrences: list[Occurrence] = field(default_factory=list)
    links: list[tuple[Hashable, Hashable]] = field(default_factory=list)
    """Pairs of identities that are one variable, as two `set`s in one scope are."""
    scopes: list[Scope] = field(default_factory=list)
    strings: list[Span] = field(default_factory=list)
    """What stands between the quotes of each string."""
    files: dict[Span, Source] = field(default_factory=dict)
    """The file that each `include` and `import` names."""

    @cached_property
    def declarations(self) -> list[Occurrence]:
        return [occurrence for occurrence in self.occurrences if occurrence.declares]

    def at(self, source: Source, offset: int) -> list[Occurrence]:
        """Several, if a file is included in places where the name means different things."""
        return [o for o in self.occurrences if touches(o.span, offset) and o.span.source == source]

    def within(self, source: Source) -> list[Occurrence]:
        """One for each place, in order."""
        own = {o.span.start: o for o in reversed(self.occurrences) if o.span.source == source}
        return [own[start] for start in sorted(own)]

    def visible(self, source: Source, offset: int) -> dict[str, Definition]:
        """What a tag at a place can name, nearest scope first."""
        around = [
            (scope.region.start, index)
            for index, scope in enumerate(self.scopes)
            if scope.region and touches(scope.region, offset) and scope.region.source == source
        ]
        found: dict[str, Definition] = {}
        sees_ahead = False
        for scope in self.scopes[max(around)[1]].chain() if around else ():
            for name, bindings in scope.bindings.items():
                for span, definition in reversed(bindings):
                    if sees_ahead or not span or span.end < offset or span.source != source:
                        found.setdefault(name, definition)
            sees_ahead |= scope.runs_later
        return {name: d for name, d in found.items() if d.kind != "undefined"}

    def resolve(self, path: Iterable[str], source: Source, offset: int) -> Definition | None:
        """What a dotted name would mean at a place."""
        members, definition = self.visible(source, offset), None
        for name in path:
            if (definition := members.get(name)) is None:
                break
            members = definition.members
        return definition


def same_variable(span: Span, programs: Iterable[NameIndex]) -> list[Occurrence]:
    """Every occurrence of the variable named at `span`: all that a rename has to change."""
    occurrences: list[Occurrence] = []
    neighbours: dict[Hashable, list[Hashable]] = defaultdict(list)
    for names in programs:
        occurrences += names.occurrences
        for a, b in (*names.links, *((o.span, o.definition.identity) for o in names.occurrences)):
            neighbours[a].append(b)
            neighbours[b].append(a)
    reached: set[Hashable] = {span}
    frontier: list[Hashable] = [span]
    while frontier:
        fresh = set(neighbours[frontier.pop()]) - reached
        reached |= fresh
        frontier += fresh
    return [occurrence for occurrence in occurrences if occurrence.span in reached]
