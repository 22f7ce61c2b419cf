"""Moving a store up to its activation, with the update of its offset if that lies between them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ipu_lang.diagnostics import Edit
from ipu_lang.isa.effects import overlap
from ipu_lang.isa.registers import Place
from ipu_lang.isa.semantics import Read, Write
from ipu_lang.porting.draft import Draft, Use, by_site
from ipu_lang.porting.removal import removal
from ipu_lang.porting.transport import Move, Position, Transport


class Pair(NamedTuple):
    activation: Use
    store: Use


def obstacles(draft: Draft, pair: Pair) -> list[Use] | None:
    """List the writes to a store's offset that keep it from its activation.

    Return None if anything else does: a branch, another store, or a load that may be of its row.
    """
    activation, store = pair
    beside = draft.beside(activation)
    if any(use.instruction.mnemonic in draft.rules.replacements for use in beside):
        return None
    if store in beside:
        return []
    if store.rendering is None or store.address < activation.address:
        return None
    flow, found = store.rendering.flow, []
    address = [place for place in _places(store, "reads") if place.operand]
    for at in range(activation.address + 1, store.address + 1):
        if flow.graph.targets[at - 1] != (at,) or flow.graph.predecessors[at] != [at - 1]:
            return None
        for use in (use for use in draft.at(store.rendering, at) if use is not store):
            reads, writes = _places(use, "reads"), _places(use, "writes")
            # As for the optimizer, a load through another base is taken to be of another row.
            shares_base = any(place.register.host_only and place in address for place in reads)
            if any(place.register.memory for place in (*writes, *(reads if shares_base else ()))):
                return None
            if _meet(writes, address):
                found.append(use)
    return None if flow.graph.has_computed_branch else found


def advanced_updates(draft: Draft, pairs: Sequence[Pair]) -> list[Edit] | None:
    """Move each store's one obstacle into the bundle of its activation, if no result changes."""
    updates = {}
    for pair in pairs:
        found = obstacles(draft, pair)
        if not found or len(found) > 1 or not _may_advance(draft, found[0], pair.activation):
            return None
        updates[pair.activation] = found[0]
    return _moved(draft, updates)


def advanced_stores(draft: Draft, pairs: Sequence[Pair]) -> list[Edit] | None:
    """Move stores up beside other instructions, which stand for the activations of `pairs`."""
    if any(obstacles(draft, pair) != [] for pair in pairs):
        return advanced_updates(draft, pairs)
    if any(u.slot is pair.store.slot for pair in pairs for u in draft.beside(pair.activation)):
        return None
    return _moved(draft, dict(pairs))


def _moved(draft: Draft, moves: Mapping[Use, Use]) -> list[Edit] | None:
    """Write each value before its key, if every use of the two written instructions agrees."""
    edits = []
    for site, anchors in by_site(moves).items():
        texts = {_text_at(draft, moves[use], use) for use in anchors}
        text, gap = texts.pop(), draft.file(site).gap_before(site)
        if texts or text is None or len(anchors) < len(draft.sites[site]):
            return None
        edits.append(Edit(site.source.span(site.start), f"{text};{gap}"))
    for site, uses in by_site(moves.values()).items():
        if len(uses) < len(draft.sites[site]):
            return None
        edits += removal(draft, uses)
    return edits


def _may_advance(draft: Draft, update: Use, activation: Use) -> bool:
    assert update.rendering
    beside = draft.beside(activation)
    room = sum(slot.kind == update.instruction.slot for slot in draft.old.slots)
    if sum(bool(use.slot and use.slot.kind == update.instruction.slot) for use in beside) == room:
        return False
    sources, targets = _places(update, "reads"), _places(update, "writes")
    for at in range(activation.address, update.address + 1):
        meaning = update.rendering.flow.steps[at].meaning
        if at < update.address and _meet([w.place for w in meaning.writes], [*sources, *targets]):
            return False
        unaffected = {activation.address: "old", update.address: "new"}.get(at)
        others = (r for r in meaning.reads if at < update.address or r.slot is not update.slot)
        if _meet([read.place for read in others if read.timing != unaffected], targets):
            return False
    return True


def _text_at(draft: Draft, use: Use, anchor: Use) -> str | None:
    if use.span is None or anchor.in_string:
        return None
    start, end = Position(use.span, use.frame), Position(anchor.site, anchor.frame)
    words = (argument.span.text for argument in (use.mnemonic, *use.arguments.values()))
    texts = [Transport(draft).visible(Move(word, start, end)) for word in words]
    is_plain = all(argument.is_whole for argument in use.arguments.values())
    return " ".join(filter(None, texts)) if is_plain and all(texts) else None


def _places(use: Use, kind: Literal["reads", "writes"]) -> list[Place]:
    assert use.rendering
    meaning = use.rendering.flow.steps[use.address].meaning
    accesses: Sequence[Read | Write] = meaning.reads if kind == "reads" else meaning.writes
    return [access.place for access in accesses if access.slot is use.slot]


def _meet(first: Sequence[Place], second: Sequence[Place]) -> bool:
    return any(overlap(a, b) for a in first for b in second)
