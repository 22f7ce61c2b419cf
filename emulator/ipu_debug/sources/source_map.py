"""The source map: instructions to lines, macro calls and labels, and back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from ipu_debug.sources.moved_registers import MovedRegisters
from ipu_debug.sources.sites import Site, sites_of
from ipu_debug.sources.template_names import TemplateNames
from ipu_lang.analysis import analyse
from ipu_lang.assembler.listing import Listing
from ipu_lang.binary.disassembler import bundle_text, disassemble
from ipu_lang.binary.program import BinaryError, Program
from ipu_lang.isa.revision import Slot
from ipu_lang.isa.semantics import Setup
from ipu_lang.paths import file_key
from ipu_lang.source import Source, Span
from ipu_lang.templates import Frame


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
        self._sites: dict[int, list[Site]] = {}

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

    def is_edited(self, source: Source) -> bool:
        """Tell whether a source's file now has another text. A temporary one may be gone."""
        path = self.path(source)
        try:
            return path is not None and Source.read(path).text != source.text
        except OSError:
            return False

    @cached_property
    def names(self) -> TemplateNames:
        return TemplateNames(self.listing, self.program.revision)

    @cached_property
    def moved_registers(self) -> MovedRegisters | None:
        """None unless the program is optimized."""
        listing, revision = self.program.listing, self.program.revision
        if listing is None or listing.unoptimized is None:
            return None
        return MovedRegisters(listing, Setup(revision, revision.default_mode))

    @property
    def is_optimized(self) -> bool:
        return self.moved_registers is not None

    # ---- From addresses

    def sites(self, address: int) -> list[Site]:
        """List the instructions of a bundle, in source order."""
        listing = self.listing
        if listing is None or not 0 <= address < len(listing.bundles):
            return []
        if address not in self._sites:
            self._sites[address] = sites_of(listing, address)
        return self._sites[address]

    def site(self, address: int, slot: Slot | None = None) -> Site:
        """Find the instruction in a slot, or else the bundle's first."""
        sites = self.sites(address) or [Site(address)]
        return next((s for s in sites if slot and s.entry and s.entry.slot is slot), sites[0])

    def stack(self, site: Site) -> list[Level]:
        """Innermost first."""
        if site.origin is None:
            return [Level(f"address {site.address}", None, {})]
        levels, span = [], site.origin.span
        variables: dict[str, object] = {}
        for frame in site.origin.frames:
            variables = {**frame.variables, **variables}
            if frame.kind != "loop":
                name = frame.name if frame.kind == "macro" else self.title(span.source)
                levels.append(Level(name, span, variables))
                span, variables = frame.site, {}
        return [*levels, Level(self.title(span.source), span, variables)][site.unentered :]

    def describe(self, site: Site) -> str:
        """Name an instruction for a list of those in its bundle."""
        entry, level = site.entry, self.stack(site)[0]
        mnemonic = entry.instruction.mnemonic if entry and entry.instruction else "NOP"
        place = f"{level.name}, line {level.span.line}" if level.span and not site.is_added else ""
        return f"{mnemonic} ({', '.join(filter(None, (place, site.remark)))})"

    def outside(self, call: Frame) -> frozenset[int]:
        """The bundles that have no instruction of a call."""
        inside = {site.address for site in self.authored if call in site.calls}
        return frozenset(range(len(self.program.words))) - inside

    @cached_property
    def authored(self) -> list[Site]:
        """Every instruction, except those that the optimizer made."""
        sites = (site for address in range(len(self.program.words)) for site in self.sites(address))
        return [site for site in sites if not site.is_added]

    # ---- To instructions

    def bind(self, source: str, line: int) -> tuple[int, list[Site]] | None:
        """The first line from this one on that has code, and each instruction that came of it."""
        lines = self._lines.get(source, {})
        found = min((number for number in lines if number >= line), default=None)
        return None if found is None else (found, lines[found])

    def lines(self, source: str) -> list[int]:
        return sorted(self._lines.get(source, ()))

    @cached_property
    def labels(self) -> dict[str, int]:
        listing = self.listing
        return {label.word.text: label.address for label in listing.labels} if listing else {}

    def entries(self, name: str) -> list[Site]:
        """Where a label stands, or else where each call of a macro starts."""
        labels = self.listing.labels if self.listing else ()
        return [self.site(label.address) for label in labels if label.word.text == name] or [
            site for call, site in self._call_starts if (call.kind, call.name) == ("macro", name)
        ]

    @cached_property
    def _words(self) -> list[Site]:
        """Each instruction, at its mnemonic and again at each other place that wrote part of it."""
        listing, others = self.listing, []
        for site in self.authored:
            assert listing
            assert site.entry
            bundle = listing.bundles[site.address]
            end = bundle.syntax.terminator if site.entry is bundle.entries[-1] else None
            words = filter(None, (*site.entry.statement.operands, end))
            others += [replace(site, origin=listing.origin(word)) for word in words]
        return [*self.authored, *others]

    @cached_property
    def _call_starts(self) -> list[tuple[Frame, Site]]:
        """The first instruction of each call, in each copy that the optimizer made of it."""
        starts: dict[Frame, list[Site]] = {}
        for site in sorted(self._words, key=self._rank):
            for call in site.calls:
                copies = starts.setdefault(call, [site])
                if site.address != copies[-1].address and self._rank(site) == self._rank(copies[0]):
                    copies.append(site)
        return [(call, site) for call, copies in starts.items() for site in copies]

    def _rank(self, site: Site) -> tuple[bool, int]:
        """The optimizer merges and hoists LR updates, so they do not mark the start of a call."""
        assert site.entry
        is_update = site.entry.slot is not None and site.entry.slot.kind == "lr"
        return self.is_optimized and is_update, site.entry.statement.start

    @cached_property
    def _lines(self) -> Mapping[str, Mapping[int, list[Site]]]:
        """A line has one site for each bundle and frame: its first instruction there."""
        spans = [(site.origin.span, site.origin.frame, site) for site in self._words if site.origin]
        spans += [(c.site, c.parent, site.in_front_of(c)) for c, site in self._call_starts]
        spans.sort(key=lambda item: self._rank(item[2]))
        lines: dict[str, dict[int, list[Site]]] = defaultdict(lambda: defaultdict(list))
        seen = set()
        for span, frame, site in spans:
            for line in range(span.line, span.end_line + 1):
                if (key := (span.source, line, site.address, frame)) not in seen:
                    seen.add(key)
                    lines[self.key(span.source)][line].append(site)
        return lines


@lru_cache(maxsize=256)
def _key(path: Path | None, source: Source) -> str:
    return file_key(path) if path else f"text {hash(source.text)}"
