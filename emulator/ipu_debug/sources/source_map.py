"""The source map: bundle addresses to lines, macro calls, labels and aliases."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from ipu_lang.analysis import analyse
from ipu_lang.assembler.listing import Listing
from ipu_lang.binary.disassembler import bundle_text, disassemble
from ipu_lang.binary.program import BinaryError, Program
from ipu_lang.isa import Revision
from ipu_lang.isa.registers import Place
from ipu_lang.paths import file_key
from ipu_lang.project import FileSettings
from ipu_lang.scopes.names import Definition, NameIndex
from ipu_lang.scopes.resolver import resolve_names
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.tree import SourceTree
from ipu_lang.templates import Frame, Origin

_NAME_TAG = re.compile(r"\{\{[-+]?\s*([^\W\d][\w.]*)\s*-?\}\}")


@dataclass(frozen=True)
class Level:
    """One line of a call stack: a place in a macro, in an included file, or at the top."""

    name: str
    span: Span | None
    variables: Mapping[str, object]
    """The macro's arguments, and the variables of the loops around the place."""


class SourceMap:
    """A program that has no source is shown as its disassembly."""

    def __init__(self, program: Program, *, home: Path | None = None) -> None:
        """`home` is a file with the text of a source that was assembled from memory."""
        self.program, self._home = program, home
        self._visible: dict[Span | None, Mapping[str, object]] = {}

    @cached_property
    def listing(self) -> Listing | None:
        if self.program.listing is None:
            with suppress(BinaryError):
                return analyse(Source(disassemble(self.program))).listing
        return self.program.listing

    @property
    def sources(self) -> tuple[Source, ...]:
        expansion = self.listing and self.listing.expansion
        return (expansion.source, *expansion.included) if expansion else ()

    def path(self, source: Source) -> Path | None:
        return source.path or self._home

    def key(self, source: Source) -> str:
        """The same for every name of one file, and for equal texts that have no file."""
        path = self.path(source)
        return _key(path and path.absolute(), source)

    def title(self, source: Source) -> str:
        if path := self.path(source):
            return path.name
        return "program.asm" if self.program.listing else "disassembly.asm"

    def text(self, address: int) -> str:
        """The disassembly of a bundle."""
        program, labels = self.program, {at: name for name, at in reversed(self.labels.items())}
        if not 0 <= address < len(program.words):
            return "<nop>"
        return bundle_text(program.revision, program.words[address], address, labels)

    # ---- From addresses

    def origin(self, address: int) -> Origin | None:
        return self.listing.origin_of(address) if self.listing else None

    def stack(self, address: int, origin: Origin | None = None) -> list[Level]:
        """Innermost first. `origin` is one of the bundle's instructions, by default the first."""
        origin = origin or self.origin(address)
        if origin is None:
            return [Level(f"address {address}", None, {})]
        levels, span = [], origin.span
        variables: dict[str, object] = {}
        for frame in origin.frames:
            variables = {**frame.variables, **variables}
            if frame.kind != "loop":
                name = frame.name if frame.kind == "macro" else self.title(span.source)
                levels.append(Level(name, span, variables))
                span, variables = frame.site, {}
        return [*levels, Level(self.title(span.source), span, variables)]

    def calls(self, address: int) -> list[Frame]:
        """The macro calls and inclusions that a bundle stands in, outermost first."""
        origin = self.origin(address)
        return [f for f in reversed(origin.frames) if f.kind != "loop"] if origin else []

    def outside(self, call: Frame) -> frozenset[int]:
        return frozenset(a for a in range(len(self.program.words)) if call not in self.calls(a))

    # ---- To addresses

    def bind(self, source: str, line: int) -> tuple[int, frozenset[int]] | None:
        """The first line from this one on that has code, and each bundle that came of it."""
        lines = self._lines.get(source, {})
        found = min((number for number in lines if number >= line), default=None)
        return None if found is None else (found, frozenset(lines[found]))

    def lines(self, source: str) -> list[int]:
        return sorted(self._lines.get(source, ()))

    @cached_property
    def labels(self) -> dict[str, int]:
        listing = self.listing
        return {label.word.text: label.address for label in listing.labels} if listing else {}

    def entries(self, name: str) -> frozenset[int]:
        """Where a label stands, or else where each call of a macro starts."""
        labels = self.listing.labels if self.listing else ()
        return frozenset(
            [label.address for label in labels if label.word.text == name]
            or [a for f, a in self._first_bundles.items() if (f.kind, f.name) == ("macro", name)]
        )

    @cached_property
    def _origins(self) -> list[tuple[int, Origin]]:
        """Of every word of every bundle, besides labels."""
        listing = self.listing
        if listing is None:
            return []
        return [
            (bundle.address, listing.origin(word))
            for bundle in listing.bundles
            for statement in bundle.syntax.statements
            for word in (statement.mnemonic, *statement.operands, bundle.syntax.terminator)
            if word
        ]

    @cached_property
    def _first_bundles(self) -> dict[Frame, int]:
        origins = reversed(self._origins)
        return {f: a for a, origin in origins for f in origin.frames if f.kind != "loop"}

    @cached_property
    def _lines(self) -> Mapping[str, Mapping[int, set[int]]]:
        spans = {(origin.span, address) for address, origin in self._origins}
        spans |= {(call.site, address) for call, address in self._first_bundles.items()}
        lines: dict[str, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        for span, address in spans:
            for line in range(span.line, span.end_line + 1):
                lines[self.key(span.source)][line].add(address)
        return lines

    # ---- Names

    def aliases(self, register: str) -> list[str]:
        """The template's names for a register, and for its halves."""
        return [
            name + place.name.removeprefix(register).replace(".", ":")
            for name, place in self._aliases
            if place.name.partition(".")[0] == register
        ]

    def names(self, span: Span | None) -> Mapping[str, object]:
        """The template's constants and aliases. Of two with one name, that in force at `span`."""
        if span not in self._visible:
            in_force = self._names.visible(span.source, span.start).values() if span else ()
            known = dict([*self._constants, *_constants_of(in_force)])
            self._visible[span] = {name: place.name for name, place in self._aliases} | known
        return self._visible[span]

    @cached_property
    def _names(self) -> NameIndex:
        if self.listing is None:
            return NameIndex()
        expansion = self.listing.expansion
        settings = FileSettings(variables=expansion.variables, folders=expansion.folders)
        return resolve_names(expansion.source, SourceTree(expansion.source), settings, Source.read)

    @cached_property
    def _constants(self) -> list[tuple[str, object]]:
        scopes = dict.fromkeys(outer for scope in self._names.scopes for outer in scope.chain())
        bindings = (bound for scope in scopes for bound in scope.bindings.values())
        return list(_constants_of(definition for bound in bindings for _, definition in bound))

    @cached_property
    def _aliases(self) -> list[tuple[str, Place]]:
        places = operand_places(self.program.revision)
        named = (*self._constants, *self._printed_names())
        pairs = ((name, str(text).lower()) for name, text in named)
        return [(name, places[text]) for name, text in dict.fromkeys(pairs) if text in places]

    def _printed_names(self) -> Iterator[tuple[str, str]]:
        """What each `{{ name }}` gave, for the aliases that only rendering knows."""
        if self.listing is None:
            return
        expansion = self.listing.expansion
        for piece, start in zip(expansion.pieces, expansion.starts, strict=False):
            if not piece.literal and (tag := _NAME_TAG.fullmatch(piece.span.text)):
                frames = piece.frame.chain() if piece.frame else ()
                if not any(tag[1].partition(".")[0] in frame.variables for frame in frames):
                    yield tag[1], expansion.text[start : start + piece.length]


@lru_cache(maxsize=256)
def _key(path: Path | None, source: Source) -> str:
    return file_key(path) if path else f"text {hash(source.text)}"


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
