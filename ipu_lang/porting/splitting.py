"""Splitting a bundle in two, so that one of its instructions runs before another."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ipu_lang.diagnostics import Diagnostic, Edit
from ipu_lang.isa.effects import overlap, sees
from ipu_lang.isa.operands import parse_number
from ipu_lang.porting.draft import Draft, Use, note
from ipu_lang.porting.removal import Printed, removal_of_texts
from ipu_lang.porting.transport import Position
from ipu_lang.porting.words import is_literal, names_in
from ipu_lang.source import Span
from ipu_lang.source_tree.lexical import COMMENT
from ipu_lang.templates.expansion import Frame

_SEPARATOR = re.compile(rf"\s*(?:{COMMENT.pattern}\n\s*)*;(?!;)")


class Order(NamedTuple):
    """Two instructions of a bundle that can no longer share it."""

    first: Use
    second: Use
    reason: str


def splits(draft: Draft, orders: Sequence[Order]) -> tuple[list[Edit], list[Diagnostic]]:
    """Split one written bundle at a time, in the old revision, where that changes no result."""
    by_sites = defaultdict(list)
    for order in orders:
        by_sites[order.first.site, order.second.site].append(order)
    edits: list[Edit] = []
    notes, done = [], set[Span]()
    for same in by_sites.values():
        sites = {use.site for order in same for use in draft.beside(order.first)}
        if sites & done:
            continue  # the next round sees what is left to do
        first, second, reason = same[0]
        split = (_cut(draft, same) or _move(draft, same)) if first.rendering else None
        targets = _retargeted(draft, [order.first for order in same], edits) if split else None
        if split and targets is not None:
            edits += [*split, *targets]
            done |= sites
            notes.append(note(first.site, reason, "its bundle was split in two", "warning"))
        else:
            names = first.instruction.mnemonic, second.instruction.mnemonic
            remedy = "put the `{}` in a bundle before the `{}`".format(*names)
            notes.append(note(first.site, reason, remedy))
    return edits, notes


def _with_predecessors(draft: Draft, uses: Collection[Use]) -> set[Use]:
    """Add the instructions of a bundle that must not run later than these."""
    use = next(iter(uses))
    assert use.rendering
    meaning = use.rendering.flow.steps[use.address].meaning
    edges = [
        (write.slot, read.slot) if sees(draft.old, read, write) else (read.slot, write.slot)
        for read in meaning.reads
        for write in meaning.writes
        if overlap(read.place, write.place)
    ]
    if meaning.jump:
        edges += [(slot, meaning.jump.slot) for slot in draft.old.slots]
    slots = {use.slot for use in uses}
    while more := {earlier for earlier, later in edges if later in slots} - slots:
        slots |= more
    return {other for other in draft.beside(use) if other.slot in slots}


def _cut(draft: Draft, orders: Sequence[Order]) -> list[Edit] | None:
    """Turn a `;` into `;;`, if the instructions are written in an order that allows it."""
    first, second, _ = orders[0]
    uses = draft.beside(first)
    for last in reversed(uses[uses.index(first) : uses.index(second)]):
        separator = _separator(draft, last)
        if separator is None:
            continue
        sharing = (use for use in draft.uses if _separator(draft, use) == separator)
        heads = (draft.beside(use)[: draft.beside(use).index(use) + 1] for use in sharing)
        if all(_with_predecessors(draft, head) == set(head) for head in heads):
            file = draft.file(separator)
            indent, following = file.indent(_unit(draft, uses[0]).span), file.after(separator)
            if indent is None or following.line > separator.line:
                return [Edit(separator, ";;")]
            return [Edit(file.source.span(separator.start, following.start), f";;\n{indent}")]
    return None


def _separator(draft: Draft, use: Use) -> Span | None:
    """Find the written `;` between an instruction and the next in its bundle."""
    entry = use.bundle.entry_in(use.slot) if use.bundle and use.slot else None
    if use.rendering is None or entry is None:
        return None
    expansion = use.rendering.listing.expansion
    match = _SEPARATOR.match(expansion.text, entry.statement.end)
    origin = expansion.origin(match.end() - 1, match.end()) if match else None
    return draft.written(origin.span) if origin and origin.literal else None


def _move(draft: Draft, orders: Sequence[Order]) -> list[Edit] | None:
    """Move the first instruction, and those that it needs, to a new bundle before the rest."""
    plans: set[tuple[Span, tuple[Span, ...]]] = set()
    moved: dict[Span, list[Printed]] = defaultdict(list)
    for first, second, _ in orders:
        early = _with_predecessors(draft, [first])
        units = {use: _unit(draft, use) for use in draft.beside(first) if use in early}
        start = _bundle_start(draft, first, units[first].frame)
        if second in early or start is None:
            return None
        if any(use.span is None or unit.frame is not start.frame for use, unit in units.items()):
            return None
        plans.add((start.span, tuple(unit.span for unit in units.values())))
        for use, unit in units.items():
            moved[unit.span].append((use, unit.frame))
    (anchor, spans), *others = plans
    file = draft.file(anchor)
    for span, printed in moved.items():
        every = {use for use in draft.sites[printed[0][0].site] if _unit(draft, use).span == span}
        is_in_reach = file.branch_at(span.start) is file.branch_at(anchor.start) and not any(
            file.rebinds(name, anchor.start, span.start) for name in names_in(span.text)
        )
        if others or not is_in_reach or every != {use for use, _ in printed}:
            return None
    edits, indent = removal_of_texts(draft, moved), file.indent(anchor)
    text = "; ".join(span.text for span in spans) + ";;"
    comment = file.comment_after(spans[-1])
    if comment and indent is not None and file.indent(spans[-1]) is not None:
        text += comment.text
        edits.append(Edit(comment, ""))
    return [Edit(anchor.source.span(anchor.start), text + file.gap_before(anchor)), *edits]


def _unit(draft: Draft, use: Use) -> Position:
    """Find the outermost text that prints only this instruction: its own, or a macro call."""
    span, frame = use.span or use.site, use.frame
    while frame and frame.kind == "macro" and draft.file(span).macro_holding(span):
        span, frame = draft.written(frame.site), frame.parent
    return Position(span, frame)


def _bundle_start(draft: Draft, use: Use, level: Frame | None) -> Position | None:
    """Find the instruction or macro call in one frame that starts the bundle of a use."""
    assert use.rendering
    first = draft.beside(use)[0]
    earlier = draft.at(use.rendering, use.address - 1)[-1:]
    taken = {frame for other in earlier if other.frame for frame in other.frame.chain()}
    span, frame = first.site, first.frame
    while frame is not level:
        if frame is None or frame.kind != "macro" or frame in taken:
            return None
        span, frame = draft.written(frame.site), frame.parent
    return Position(span, frame)


def _retargeted(draft: Draft, split: Sequence[Use], earlier: Sequence[Edit]) -> list[Edit] | None:
    """Lengthen the relative branches that cross a new bundle."""
    if not any(use.rendering and use.rendering.counts_bundles for use in split):
        return []
    if earlier or any(u.rendering and u.rendering.flow.graph.has_computed_branch for u in split):
        return None
    texts = defaultdict(set)
    for word, distance in _distances(draft, split):
        texts[word].add(f"+{distance}")
    if any(len(new) > 1 or not is_literal(word.text) for word, new in texts.items()):
        return None
    return [Edit(word, new.pop()) for word, new in texts.items()]


def _distances(draft: Draft, split: Sequence[Use]) -> Iterator[tuple[Span, int]]:
    for use in draft.uses:
        for operand, argument in use.operands():
            text = argument.value or ""
            if operand.type.is_target and text.startswith("+") and (far := parse_number(text)):
                crossed = range(use.address + 1, use.address + far)
                added = {u.address for u in split if u.rendering is use.rendering}
                yield argument.span, far + len(added.intersection(crossed))
