"""Control flow that the new revision reads differently: running off the end, and numeric labels."""

from __future__ import annotations

import re
from collections import defaultdict

from ipu_lang.diagnostics import Diagnostic, Edit
from ipu_lang.isa.semantics import HALT
from ipu_lang.porting.draft import Draft, note
from ipu_lang.porting.renderings import Rendering
from ipu_lang.porting.words import in_case_of, translated
from ipu_lang.source import Span

_LOCAL_LABEL = re.compile(r"\d+[bf]?")
_PREFIX = "at_"


def endings(draft: Draft) -> tuple[list[Edit], list[Diagnostic]]:
    """End each program that runs off its last bundle, and report the branches that leave it."""
    if draft.new.idles or not draft.old.idles:
        return [], []
    edits, notes = [], []
    for source in draft.programs:
        renderings = [r for r in draft.renderings if r.path == source.path and r.listing.bundles]
        falling = []
        for rendering in renderings:
            size, flow = len(rendering.listing.bundles), rendering.flow
            for at in flow.reachable:
                for target in set(flow.graph.targets[at]) - {HALT, *range(size)}:
                    uses = draft.at(rendering, at)
                    site = uses[-1].site if uses else None
                    if target == size:
                        falling.append(rendering)
                    elif site and target is None:
                        problem = "a branch past the last bundle no longer ends the run"
                        remedy = f"check that each target leads to a `{draft.rules.halt}`"
                        notes.append(note(site, problem, remedy, "warning"))
                    elif site:
                        problem = "this branch leaves the program, which is now a fault"
                        notes.append(note(site, problem, f"branch to a `{draft.rules.halt}`"))
        if falling:
            edits += _halt(draft, falling[0])
    return edits, notes


def _halt(draft: Draft, rendering: Rendering) -> list[Edit]:
    file, last = draft.files[rendering.path], rendering.listing.bundles[-1]
    first = last.syntax.statements[0].mnemonic
    start = draft.word(rendering, first.start)
    indent = file.indent(start) if start.source == file.source else None
    text, edits = file.source.text, []
    if last.syntax.terminator is None:
        end = len(file.code.rstrip())
        edits.append(Edit(file.source.span(end), ";" if file.code[:end].endswith(";") else ";;"))
    line = f"\n{'    ' if indent is None else indent}{in_case_of(first.text, draft.rules.halt)};;"
    return [*edits, Edit(file.source.span(len(text.rstrip())), line)]


def label_renames(draft: Draft) -> list[Edit]:
    """Rename the labels that would now be local ones, or references to them."""
    if draft.old.dialect.local_labels or not draft.new.dialect.local_labels:
        return []
    printed: dict[Span, set[str]] = defaultdict(set)
    for rendering in draft.renderings:
        listing = rendering.listing
        for word in (*(label.word for label in listing.labels), *listing.references):
            printed[draft.word(rendering, word.start)].add(word.text)
    edits = []
    for span, names in printed.items():
        texts = {name: _PREFIX + name if _LOCAL_LABEL.fullmatch(name) else name for name in names}
        if all(new != old for old, new in texts.items()):
            edits.append(Edit(span, _PREFIX + span.text))
        elif any(new != old for old, new in texts.items()):
            edits.append(Edit(span, translated(span.text, texts)))
    return edits
