"""The front end: from a source, however broken, to all that can be known about it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ipu_lang.assembler import assemble_tree
from ipu_lang.detection import best_listing
from ipu_lang.diagnostics import AssemblyError, Diagnostic, Fix, errors, merged
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.listing import Listing
from ipu_lang.program import Program
from ipu_lang.project import Case, FileSettings, settings_for
from ipu_lang.source import Source, StrPath
from ipu_lang.syntax import parse
from ipu_lang.templates import Expansion, expand

# The errors that do not depend on text elsewhere in the file.
_LOCAL_ERRORS = frozenset({"unknown-mnemonic", "bad-operand", "out-of-range"})


@dataclass(frozen=True, repr=False)
class Analysis:
    source: Source
    settings: FileSettings
    listing: Listing
    diagnostics: tuple[Diagnostic, ...]
    """Of the configuration, the template and the assembler; no lints."""
    hardware: bool = False

    @property
    def revision(self) -> Revision:
        return self.listing.revision

    @property
    def revision_reason(self) -> str:
        return self.settings.isa_reason if self.settings.isa else "detected"

    @property
    def expansion(self) -> Expansion:
        return self.listing.expansion

    def program(self) -> Program:
        """Raises `AssemblyError` unless the source assembles."""
        if errors(self.diagnostics):
            raise AssemblyError(self.diagnostics)
        words = tuple(bundle.word for bundle in self.listing.bundles)
        return Program(self.revision, words, self.listing, self.hardware)


def analyse(
    source: Source,
    *,
    isa: str | None = None,
    define: Mapping[str, object] | None = None,
    include: Sequence[StrPath] = (),
    case: Case | None = None,
    hardware: bool = False,
    read: Callable[[Path], Source] = Source.read,
    previous_isa: str | None = None,
) -> Analysis:
    """Never raises on a bad source. An editor supplies `read` and `previous_isa`."""
    settings = settings_for(source, isa=isa, define=define, include=include, case=case, read=read)
    expansion = expand(source, settings.variables, settings.folders, read)
    tree = parse(expansion)
    assemble = partial(assemble_tree, expansion=expansion, tree=tree, hardware=hardware)
    if settings.isa and settings.isa in REVISIONS:
        listing = assemble(REVISIONS[settings.isa])
    else:
        listing = best_listing(tree, assemble, previous_isa)
    return Analysis(source, settings, listing, tuple(merged(_causes(settings, listing))), hardware)


def _causes(settings: FileSettings, listing: Listing) -> Iterator[Diagnostic]:
    """Each stage's diagnostics, less those that may only follow from an earlier stage's."""
    expansion, strict = listing.expansion, listing.revision.dialect.declared_parameters
    configuration = [*settings.diagnostics, *(settings.undeclared if strict else ())]
    yield from configuration
    if errors(configuration):
        return
    yield from expansion.errors
    if expansion.holes is None:
        return
    undefined = list(_undefined_names(expansion, strict))
    yield from undefined
    gaps = [*expansion.holes, *(d.span for d in errors(undefined))]
    broken = {(gap.source, line) for gap in gaps for line in range(gap.line, gap.end_line + 1)}
    for error in listing.errors:
        independent = error.code in _LOCAL_ERRORS and "is undefined" not in error.remedy
        if not broken or (independent and (error.span.source, error.line) not in broken):
            yield error


def _undefined_names(expansion: Expansion, strict: bool) -> Iterator[Diagnostic]:
    for use in expansion.undefined:
        span, match = use.origin.span, use.suggestion
        yield Diagnostic(
            "template" if strict else "undefined-name",
            f"`{use.name}` is undefined" + ("" if strict else ", so it counts as empty"),
            span,
            f"did you mean `{match}`?" if match else "set it, or pass it as a define",
            "error" if strict else "warning",
            use.origin.related,
            Fix.replacing(span, match) if match and use.origin.literal else None,
        )
