"""The places where an undefined label may belong."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ipu_lang.assembler.labels import is_local, is_local_target
from ipu_lang.assembler.listing import ListingBundle
from ipu_lang.diagnostics import Diagnostic, Edit, Fix, quoted
from ipu_lang.editor.document import Document
from ipu_lang.source import Span
from ipu_lang.syntax.tree import Statement
from ipu_lang.templates import Frame

_NAME = re.compile(r"(?:[^\W\d]|\{\{).*")
_MAX_UNUSED = 2


def label_fixes(document: Document, found: Diagnostic) -> list[Fix]:
    """Only the author knows where a label goes, so each is a guess, and `--fix` has none."""
    listing, revision, written = document.listing, document.revision, found.span.text
    name = written[:-1] if is_local_target(revision, written) else written
    branches = (
        (bundle, entry.statement)
        for bundle in listing.bundles
        for entry in bundle.entries
        if not entry.operation and entry.statement.operands
        if listing.origin(entry.statement.operands[-1]).span == found.span
    )
    branch = next(branches, None)
    if not branch or name.lower() in revision.places or not (name != written or _NAME.match(name)):
        return []
    bundle, statement = branch
    frame = listing.origin(statement.operands[-1]).frame
    fixes: dict[int, Fix] = {}
    for address, role in _candidates(document, bundle, statement):
        is_wrong_way = name != written and (address > bundle.address) != written.endswith("f")
        start = None if is_wrong_way else _start_of(document, address, frame)
        if start and address not in fixes:
            title = f"Add the label {quoted(name)} at line {start.line}, {role}"
            fixes[address] = Fix(title, (_definition(start, name),), guess=True)
    used = set(listing.references.values())
    spare = (label.word.text for label in listing.labels if label not in used)
    names = [other for other in spare if not is_local(revision, other)][:_MAX_UNUSED]
    offered = {fix.title for fix in found.fixes}
    renames = (Fix.replacing(found.span, other).or_else() for other in names if "{" not in written)
    return [*(fix for fix in renames if fix.title not in offered), *fixes.values()]


def _candidates(
    document: Document, bundle: ListingBundle, branch: Statement
) -> Iterator[tuple[int, str]]:
    flow, here = document.flow, bundle.address
    last = len(flow.steps) - 1
    unreached = (at for at in range(last + 1) if at not in flow.reachable)
    if (first := next(unreached, None)) is not None:
        yield first, "which nothing else reaches"
    places = (document.place_named(word.text) for word in branch.operands)
    counters = flow.register_set(*(place for place in places if place))
    setting = [at for at, s in enumerate(flow.steps[:here]) if s.replaces & ~s.needs & counters]
    if setting:
        yield setting[-1] + 1, "after the counter is set"
    if here < last:
        yield last, "the last bundle"
        yield here + 1, "after this bundle"
    yield here, "this bundle"


def _start_of(document: Document, address: int, frame: Frame | None) -> Span | None:
    """Where a bundle with no label starts, seen from the macro or loop that holds the branch."""
    syntax, expansion = document.listing.bundles[address].syntax, document.analysis.expansion
    origin = expansion.origin(syntax.start, syntax.start + 1)
    if syntax.label:
        return None
    if origin.frame is frame:
        return origin.span
    call = next((f for f in origin.frames if f.parent is frame), None)
    before = document.listing.bundles[address - 1].syntax.end if address else 0
    starts_call = not address or call not in expansion.origin(before - 1, before).frames
    return call.site if call and starts_call else None


def _definition(start: Span, name: str) -> Edit:
    line = start.source.line_span(start.line)
    indent = start.source.text[line.start : start.start]
    if indent.strip():
        return Edit(start.source.span(start.start), f"{name}: ")
    return Edit(start.source.span(line.start), f"{indent[4:]}{name}:\n")
