"""The constants and register aliases of a program's template."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache

from ipu_lang.assembler.listing import Listing
from ipu_lang.isa import Revision
from ipu_lang.isa.registers import Place
from ipu_lang.project import FileSettings
from ipu_lang.scopes.names import Definition, NameIndex
from ipu_lang.scopes.resolver import resolve_names
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.tree import SourceTree

_NAME_TAG = re.compile(r"\{\{[-+]?\s*([^\W\d][\w.]*)\s*-?\}\}")


class TemplateNames:
    def __init__(self, listing: Listing | None, revision: Revision) -> None:
        self._listing, self._revision = listing, revision
        self._visible: dict[Span | None, Mapping[str, object]] = {}
        self._variables: dict[Span | None, frozenset[str]] = {}

    def aliases(self, register: str) -> list[str]:
        """The template's names for a register, and for its halves."""
        return [
            name + place.name.removeprefix(register).replace(".", ":")
            for name, place in self._aliases
            if place.name.partition(".")[0] == register
        ]

    def constants(self, span: Span | None) -> Mapping[str, object]:
        """The template's constants and aliases. Of two with one name, that in force at `span`."""
        if span not in self._visible:
            in_force = self._names.visible(span.source, span.start).values() if span else ()
            known = dict([*self._constants, *_constants_of(in_force)])
            self._visible[span] = {name: place.name for name, place in self._aliases} | known
        return self._visible[span]

    def variables_at(self, span: Span | None) -> frozenset[str]:
        """The names that `{% set %}` or the settings define for a place."""
        if span not in self._variables:
            visible = self._names.visible(span.source, span.start).values() if span else ()
            names = (d.name for d in visible if d.kind in ("variable", "setting"))
            self._variables[span] = frozenset(names)
        return self._variables[span]

    @property
    def registers(self) -> Mapping[str, Place]:
        """The register of each alias."""
        return dict(self._aliases)

    @cached_property
    def _names(self) -> NameIndex:
        if self._listing is None:
            return NameIndex()
        expansion = self._listing.expansion
        settings = FileSettings(variables=expansion.variables, folders=expansion.folders)
        return resolve_names(expansion.source, SourceTree(expansion.source), settings, Source.read)

    @cached_property
    def _constants(self) -> list[tuple[str, object]]:
        scopes = dict.fromkeys(outer for scope in self._names.scopes for outer in scope.chain())
        bindings = (bound for scope in scopes for bound in scope.bindings.values())
        return list(_constants_of(definition for bound in bindings for _, definition in bound))

    @cached_property
    def _aliases(self) -> list[tuple[str, Place]]:
        places = operand_places(self._revision)
        named = (*self._constants, *self._printed_names())
        pairs = ((name, str(text).lower()) for name, text in named)
        return [(name, places[text]) for name, text in dict.fromkeys(pairs) if text in places]

    def _printed_names(self) -> Iterator[tuple[str, str]]:
        """What each `{{ name }}` gave, for the aliases that only rendering knows."""
        if self._listing is None:
            return
        expansion = self._listing.expansion
        for piece, start in zip(expansion.pieces, expansion.starts, strict=False):
            if not piece.literal and (tag := _NAME_TAG.fullmatch(piece.span.text)):
                frames = piece.frame.chain() if piece.frame else ()
                if not any(tag[1].partition(".")[0] in frame.variables for frame in frames):
                    yield tag[1], expansion.text[start : start + piece.length]


@lru_cache(maxsize=8)
def operand_places(revision: Revision) -> dict[str, Place]:
    """By lower-case name: every register, with the pairs and halves that operands can name."""
    types = {o.type for instruction in revision.instructions for o in instruction.operands}
    meanings = (meaning for kind in types for meaning in kind.names.values())
    return {m.name.lower(): m for m in meanings if isinstance(m, Place)} | dict(revision.places)


def _constants_of(definitions: Iterable[Definition]) -> Iterator[tuple[str, object]]:
    """The names whose value is plain data, members such as `cr.x` among them."""
    for definition in definitions:
        members = (
            (f"{definition.name}.{key}", member) for key, member in definition.members.items()
        )
        for name, known in ((definition.name, definition), *members):
            if known.text:
                yield name, known.value
