"""The formatter, which changes only white space and the case of mnemonics."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ipu_lang.analysis import Analysis
from ipu_lang.assembler.assemble import assemble_tree
from ipu_lang.assembler.listing import Listing
from ipu_lang.diagnostics import Diagnostic, errors
from ipu_lang.formatter.layout import laid_out
from ipu_lang.formatter.lines import split_lines
from ipu_lang.isa import REVISIONS
from ipu_lang.source import Source
from ipu_lang.source_tree.tree import SourceTree
from ipu_lang.syntax.parser import parse
from ipu_lang.templates import expand

__all__ = ["FormatError", "format_source"]

_MAX_TAGS = 30_000  # more than a full instruction memory with an alias for every operand


class FormatError(ValueError):
    """A source cannot be formatted safely."""

    def __init__(self, reason: str, diagnostics: tuple[Diagnostic, ...] = ()) -> None:
        super().__init__(reason)
        self.diagnostics = diagnostics
        """The source's errors, if they are the reason."""


def format_source(analysis: Analysis, source: Source | None = None) -> str:
    """The formatted text of the program, or of a `source` that it includes. Raises `FormatError`.

    With that text the program assembles to the same words.
    """
    source = source or analysis.source
    problems = tuple(errors(analysis.diagnostics))
    if problems and not (analysis.listing.is_empty and problems == analysis.listing.errors):
        first = problems[0]
        where = f"line {first.line}" if first.span.source == source else first.span
        raise FormatError(f"it does not assemble: {where}: {first.problem}", problems)
    tree = SourceTree(source)
    if len(tree.tags) > _MAX_TAGS:
        raise FormatError(f"the template has more than the limit of {_MAX_TAGS:,} tags")
    text = laid_out(split_lines(tree), _spellings(analysis))
    if text == source.text:
        return text
    if _outcome(_assembled(analysis, replace(source, text=text))) != _outcome(analysis.listing):
        raise FormatError("its template depends on the layout, so the binary would change")
    return text


def _spellings(analysis: Analysis) -> Mapping[str, str]:
    """The table's mnemonics by their upper case; none if respelling could break the file."""
    written = {e.statement.mnemonic.text for b in analysis.listing.bundles for e in b.entries}
    # Detection may have picked the wrong one of two revisions that both fit.
    ambiguous = not analysis.settings.isa and any(
        revision.dialect.exact_case and all(map(revision.lookup, written))
        for revision in REVISIONS.values()
    )
    return {} if ambiguous else {name.upper(): name for name in analysis.revision.mnemonics}


def _assembled(analysis: Analysis, changed: Source) -> Listing:
    sources = {s.path: s for s in (analysis.source, *analysis.expansion.included, changed)}

    def read(path: Path) -> Source:  # an editor's unsaved text, as the analysis saw it
        return sources.get(path) or Source.read(path)

    settings = analysis.settings
    expansion = expand(sources[analysis.source.path], settings.variables, settings.folders, read)
    return assemble_tree(analysis.revision, expansion, parse(expansion))


def _outcome(listing: Listing) -> tuple[list[int], int]:
    words = [bundle.word for bundle in listing.bundles]
    return words, len(listing.errors) + len(listing.expansion.errors)
