"""The optimized view: what `ipu optimize` writes, linked to its source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field

from ipu_lang.analysis import Analysis, analyse
from ipu_lang.assembler.listing import Listing
from ipu_lang.diagnostics import AssemblyError, Diagnostic, errors
from ipu_lang.editor.code_lens import Passes
from ipu_lang.editor.expanded_view import Link
from ipu_lang.editor.markup import line_of
from ipu_lang.records import record
from ipu_lang.source import Source


@record
class OptimizedView:
    source: Source
    links: Sequence[Link] = ()
    passes: Passes = field(default_factory=dict)

    @classmethod
    def failed(cls, reason: str) -> OptimizedView:
        return cls(Source(f"# Not optimized: {' '.join(reason.split())}\n"))


def optimized_view(analysis: Analysis) -> OptimizedView:
    """This can take seconds, and cannot be interrupted."""
    from ipu_lang.optimizer.api import optimize  # slow to import, and few callers need it

    try:
        result = optimize(analysis.program())
    except AssemblyError as error:
        return refused_view(analysis, error.diagnostics)
    notes = [f"# Warning: {' '.join(warning.problem.split())}\n" for warning in result.warnings]
    for loop in result.loops:
        after = "" if loop.after is None else f" -> {loop.after}"
        notes.append(f"# {loop.label}: {loop.before}{after} bundles a pass, {loop.verdict}\n")
    source = Source("".join([*notes, result.assembly.text]))
    assert result.program.listing
    links = _links(analyse(source, isa=analysis.revision.name).listing, result.program.listing)
    passes = {(loop.header, loop.latch): loop.after for loop in result.loops}
    return OptimizedView(source, tuple(links), passes)


def refused_view(analysis: Analysis, found: Sequence[Diagnostic]) -> OptimizedView:
    first = errors(found)[0]
    return OptimizedView.failed(f"{line_of(first.span, analysis.source)}: {first.problem}")


def _links(printed: Listing, optimized: Listing) -> Iterator[Link]:
    """The printed text assembles to the optimized program, so their slots correspond."""
    for shown, bundle in zip(printed.bundles, optimized.bundles, strict=False):
        if shown.syntax.label and bundle.syntax.label:
            span = printed.origin(shown.syntax.label).span
            yield Link.to(span, optimized.origin(bundle.syntax.label))
        for entry in shown.entries:
            if entry.slot and (written := bundle.entry_in(entry.slot)):
                span = printed.origin(entry.statement).span
                yield Link.to(span, optimized.origin(written.statement))
