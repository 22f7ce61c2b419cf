"""Showing a problem inside a macro or another file at the calls that lead to it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from ipu_lang.diagnostics import Diagnostic, Related
from ipu_lang.editor.document import Document
from ipu_lang.editor.markup import line_of
from ipu_lang.source import Span
from ipu_lang.source_tree.lexer import Tag, split_at_tags
from ipu_lang.source_tree.lexical import IDENTIFIER

Chain = tuple[Span, ...]
"""Macro calls and includes, innermost first."""


class CallSites:
    def __init__(self, document: Document) -> None:
        self._document, self._source = document, document.source

    def echoes(self, found: Diagnostic) -> Iterator[Diagnostic]:
        """One for each tag of the document that is to blame, with the chain of calls from it."""
        occurrences = found.occurrences or (found,)
        failing = {occurrence.calls for occurrence in occurrences}
        marked = {found.span}
        for occurrence in occurrences:
            site = self._site_to_blame(occurrence, failing)
            if site and site not in marked:
                marked.add(site)
                yield self._echo(found, occurrence, site)

    def _site_to_blame(self, found: Diagnostic, failing: set[Chain]) -> Span | None:
        """Go outward while the place is in another file, or is wrong only for some callers."""
        place, chain = found.span, found.calls
        blamed = place if place.source == self._source else None
        for depth, call in enumerate(chain):
            if place is blamed and not self._has_parameter(place):
                rendered = self._chains_of(found.span)
                if all(other in failing for other in rendered if other[:depth] == chain[:depth]):
                    break
            place = call
            blamed = call if call.source == self._source else blamed
        if blamed is None and found.severity == "error":
            return self._source.line_span(1)
        return blamed

    def _echo(self, found: Diagnostic, occurrence: Diagnostic, site: Span) -> Diagnostic:
        # The merged problem is the first one's, and may go on to name the cases that have it.
        first = found.occurrences[0] if found.occurrences else found
        problem = occurrence.problem + found.problem.removeprefix(first.problem)
        others = (place for place in occurrence.related if place.span != site)
        return replace(
            occurrence,
            problem=f"{line_of(found.span, self._source)}: {problem}",
            span=site,
            related=(Related(found.span, problem), *others),
            fix=occurrence.fix if found.fix == first.fix else found.fix,  # some case may veto it
        )

    def _has_parameter(self, place: Span) -> bool:
        """Whether some text holds a tag that names a parameter of the macro around it."""
        tree = self._document.tree
        macro, around = tree.macro_at(place.start), tree.tag_at(place.start)
        tags = [around, *split_at_tags(place)]
        code = " ".join(tag.body.text for tag in tags if isinstance(tag, Tag))
        parameters = re.findall(IDENTIFIER, macro.opening.arguments.text)[1:] if macro else []
        return not set(parameters).isdisjoint(re.findall(IDENTIFIER, code))

    def _chains_of(self, span: Span) -> set[Chain]:
        """Each way in which the start of some text is rendered."""
        start = span.source.span(span.start, span.start + 1)
        return {c for piece, chains in self._chains.items() if start in piece for c in chains}

    @cached_property
    def _chains(self) -> Mapping[Span, set[Chain]]:
        chains: dict[Span, set[Chain]] = defaultdict(set)
        pieces = self._document.analysis.expansion.pieces
        for span, frame in {(piece.span, piece.frame) for piece in pieces if piece.frame}:
            chains[span].add(frame.calls)
        return chains
