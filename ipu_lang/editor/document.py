"""`Document`: one open file, with its lazily built indexes."""

from __future__ import annotations

import copy
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from ipu_lang.analysis import Analysis
from ipu_lang.assembler.listing import Listing, ListingBundle
from ipu_lang.diagnostics import Diagnostic
from ipu_lang.editor.instruction_sites import InstructionSite, find_sites
from ipu_lang.editor.label_references import LabelReference, find_mentions
from ipu_lang.flow import Flow
from ipu_lang.isa import Revision
from ipu_lang.isa.registers import Place
from ipu_lang.lints import diagnose
from ipu_lang.project.toml_file import Reader
from ipu_lang.records import record
from ipu_lang.scopes.names import Definition, NameIndex
from ipu_lang.scopes.resolver import resolve_names
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.statements import Statements
from ipu_lang.source_tree.tree import SourceTree, touches


@record(eq=False, repr=False)
class Document:
    source: Source
    analysis: Analysis
    """Of the file itself, or of a program that includes it."""
    read: Reader
    settled_isa: str | None
    """The revision that detection is to keep to while the file is edited."""

    @property
    def is_included(self) -> bool:
        return self.analysis.source != self.source

    @property
    def revision(self) -> Revision:
        return self.analysis.revision

    @property
    def listing(self) -> Listing:
        return self.analysis.listing

    def prepare(self) -> None:
        """Build the slowest index before a hover has to wait for it."""
        if not self.analysis.expansion.errors:  # else it may be of any size
            _ = self.names

    def with_diagnostics(self, diagnostics: list[Diagnostic]) -> Document:
        """Return a copy that reports these, and keeps the indexes that are already built."""
        document = copy.copy(self)
        vars(document)["diagnostics"] = diagnostics
        return document

    @cached_property
    def flow(self) -> Flow:
        return Flow.of(self.listing)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """Of the whole program, with lints."""
        return diagnose(self.analysis)

    @cached_property
    def tree(self) -> SourceTree:
        return SourceTree(self.source)

    @cached_property
    def statements(self) -> Statements:
        return Statements(self.tree, self.revision)

    @cached_property
    def names(self) -> NameIndex:
        return resolve_names(self.analysis.source, self.tree, self.analysis.settings, self.read)

    @cached_property
    def mentions(self) -> list[LabelReference]:
        sources = dict.fromkeys((self.analysis.source, *self.analysis.expansion.included))
        others = (Statements(SourceTree(s), self.revision) for s in sources if s != self.source)
        return find_mentions(self.listing, (self.statements, *others))

    @cached_property
    def sites(self) -> Mapping[Span, list[InstructionSite]]:
        return find_sites(self.listing, self.source, self.listing.bundles)

    def sites_at(self, offset: int) -> tuple[Span | None, list[InstructionSite]]:
        """The mnemonic or operand at a cursor, and each of its expansions."""
        sites = find_sites(self.listing, self.source, self._bundles_near(offset))
        near = [span for span in sites if touches(span, offset)]
        span = min(near, key=lambda s: (s.end == offset, s.end - s.start), default=None)
        return span, sites[span] if span else []

    def _bundles_near(self, offset: int) -> list[ListingBundle]:
        """Those with text from either side of a cursor. Mapping all is too slow for a hover."""
        bundles, offsets = self.listing.bundles, self.analysis.expansion.offsets
        places = {at for side in (offset - 1, offset) for at in offsets(self.source, side)}
        addresses = {bisect_right(bundles, at, key=lambda b: b.syntax.start) for at in places}
        return [bundles[address - 1] for address in sorted(addresses) if address]

    @cached_property
    def printed(self) -> Mapping[Span, list[str]]:
        """The different texts that each `{{ }}` of the program gives, unless it calls a macro."""
        expansion = self.analysis.expansion
        texts: dict[Span, dict[str, None]] = defaultdict(dict)
        for piece, start in zip(expansion.pieces, expansion.starts, strict=False):
            if not piece.literal and piece.length:
                texts[piece.span][expansion.text[start : start + piece.length]] = None
        return {span: list(found) for span, found in texts.items()}

    def values_of(self, definition: Definition) -> list[str]:
        """What a name stands for: one text, or one for each call or pass, as far as is known."""
        return [definition.text] if definition.text else list(self._printed_by.get(definition, ()))

    def place_named(self, text: str) -> Place | None:
        """The register that an operand's text names."""
        return self.revision.operand_places.get(text.lower())

    @cached_property
    def _printed_by(self) -> Mapping[Definition, dict[str, None]]:
        texts: dict[Definition, dict[str, None]] = defaultdict(dict)
        for span, definition in self.names.occurrences:
            is_wanted = span.source == self.source and not definition.text
            tag = self.tree.tag_at(span.start) if is_wanted else None
            if tag and tag.body.text == span.text:
                texts[definition] |= dict.fromkeys(self.printed.get(tag.span, ()))
        return texts
