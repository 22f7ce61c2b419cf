"""The front end: renders, parses and assembles a source, and collects its diagnostics."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ipu_lang.assembler.assemble import assemble_tree
from ipu_lang.assembler.detection import best_listing
from ipu_lang.assembler.listing import Listing
from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import AssemblyError, Cause, Diagnostic, Fix, errors, merged, quoted
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.project import Case, FileSettings, settings_for
from ipu_lang.records import record
from ipu_lang.source import Source, Span, StrPath
from ipu_lang.source_tree.declarations import assignment_in
from ipu_lang.source_tree.lexer import Tag, split_at_tags
from ipu_lang.source_tree.lexical import COMMENT
from ipu_lang.syntax.parser import parse
from ipu_lang.templates import Expansion, expand, is_template
from ipu_lang.templates.expansion import UndefinedUse, advice_for

# The errors that do not depend on text outside their own bundle.
_LOCAL_ERRORS = frozenset(
    {"unknown-mnemonic", "operand-count", "bad-operand", "out-of-range", "duplicate-label"}
)


@record(repr=False)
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
        listing = best_listing(expansion, tree, assemble, previous_isa)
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
    harmless = _printed_in_comments(expansion) if expansion.undefined and not strict else ()
    uses = (use for use in expansion.undefined if strict or not use.only_tested)
    undefined = [_undefined(use, listing) for use in uses if use.origin.span not in harmless]
    yield from undefined
    gaps = [*expansion.holes, *(d.span for d in errors(undefined))]
    yield from (error for error in listing.errors if not gaps or _is_independent(error, gaps))


def _printed_in_comments(expansion: Expansion) -> set[Span]:
    """The undefined names that only ever print nothing into a comment, so that no code is lost."""
    comments = [comment.span() for comment in COMMENT.finditer(expansion.text)]
    is_harmless: dict[Span, bool] = {}
    for piece, start in zip(expansion.pieces, expansion.starts, strict=False):
        if piece.undefined:
            before = bisect_left(comments, (start,))
            inside = before > 0 and start + piece.length <= comments[before - 1][1]
            is_harmless[piece.span] = inside and is_harmless.get(piece.span, True)
    tags = [tag for tag, verdict in is_harmless.items() if verdict]
    names = (use.origin.span for use in expansion.undefined)
    return {name for name in names if any(name in tag for tag in tags)}


def _is_independent(error: Diagnostic, gaps: Sequence[Span]) -> bool:
    """Whether an error would remain if the tags in `gaps` had worked."""
    if error.code == "syntax":
        return error.cause is Cause.INVALID_CHARACTER and not is_template(Source(error.span.text))
    if error.code not in _LOCAL_ERRORS or error.cause is Cause.UNDEFINED_NAME:
        return False
    span, text = error.span, error.span.source.text
    start, end = text.rfind(";;", 0, span.start), text.find(";;", span.end)
    end = len(text) if end < 0 else end
    # A tag that is never closed may have taken the `;;` with it.
    if any(gap.source == span.source and gap.start < end and start < gap.end for gap in gaps):
        return False
    # A `set` that failed may have left a name with its earlier value.
    return "{{" not in span.text or not any(gap.text.startswith("{%") for gap in gaps)


def _is_assigned(name: Span) -> bool:
    """Check whether a name is the whole value of a `set`."""
    tags = (
        part for part in split_at_tags(name.source.line_span(name.line)) if isinstance(part, Tag)
    )
    assignments = filter(None, map(assignment_in, tags))
    return any(value == name and target.text.isidentifier() for target, value in assignments)


def _undefined(use: UndefinedUse, listing: Listing) -> Diagnostic:
    revision = listing.revision
    strict = revision.dialect.declared_parameters
    remedy, replacement = use.reason or advice_for(use.suggestion), use.suggestion
    if use.name.lower() in revision.places and not (use.reason or use.suggestion):
        replacement = f'"{use.name}"'
        remedy = f"if you mean the register, write `{replacement}`"
    span, fix = use.origin.span, use.fix
    if replacement and use.origin.literal:
        # The name may be right, and its define or its `set` missing, unless an alias's value
        # is the bare name of a register.
        is_certain = not use.suggestion and _is_assigned(span)
        fix = replace(Fix.replacing(span, replacement), guess=not is_certain)
    return Diagnostic(
        "template" if strict else "undefined-name",
        f"{quoted(use.name)} is undefined" + ("" if strict else ", so it counts as empty"),
        span,
        remedy,
        "error" if strict else "warning",
        use.origin.related,
        fix,
    )
