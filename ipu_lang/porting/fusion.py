"""Fusing each activation with the stores that it reaches.

The fused instruction takes the place of the store (sinking) or of the activation (hoisting).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ipu_lang.diagnostics import Diagnostic, Edit, Related
from ipu_lang.flow.cfg import members
from ipu_lang.porting.draft import Argument, Draft, Use, by_site, note
from ipu_lang.porting.hoisting import Pair, advanced_stores, advanced_updates, obstacles
from ipu_lang.porting.removal import removal
from ipu_lang.porting.renderings import Rendering
from ipu_lang.porting.splitting import Order
from ipu_lang.porting.timing import semantics_of
from ipu_lang.porting.transport import Move, Position, Transport
from ipu_lang.records import record
from ipu_lang.source import Span


@record
class Fused:
    """A written instruction that takes over the operands of its partners."""

    uses: Sequence[Use]
    partners: Sequence[Use] = ()
    words: Mapping[str, str] = field(default_factory=dict)
    """The partners' operands, by name, as they must be written here."""


@dataclass
class Fusions:
    fused: list[Fused] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    preparations: list[Edit] = field(default_factory=list)
    """Edits in the old revision, after which another store can be fused."""
    orders: list[Order] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)


def fusions(draft: Draft) -> Fusions:
    result = Fusions()
    if draft.rules.fusion is None:
        return result
    activations, stores = (
        [use for use in draft.uses if use.instruction.mnemonic == mnemonic]
        for mnemonic in draft.rules.fused
    )
    planner = _Planner(draft, activations, stores, result)
    for group in _connected(planner.pairs):
        planner.fuse(group)
    paired = {use.site for pair in planner.pairs for use in pair}
    for site, uses in by_site([*activations, *stores]).items():
        if site not in paired:
            planner.leave_unpaired(uses)
    return result


def _connected(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """Group the pairs that share a written instruction."""
    groups: dict[Span, list[Pair]] = {}
    for pair in pairs:
        first, second = (groups.setdefault(use.site, []) for use in pair)
        if first is not second:
            first += second
            groups.update((site, first) for site, group in list(groups.items()) if group is second)
        first.append(pair)
    return list({id(group): group for group in groups.values()}.values())


class _Planner:
    def __init__(
        self, draft: Draft, activations: Sequence[Use], stores: Sequence[Use], result: Fusions
    ) -> None:
        self.draft, self.result = draft, result
        self.accumulator = draft.old.pipeline.accumulator
        self.activations: dict[Rendering | None, list[Use]] = defaultdict(list)
        for use in activations:
            self.activations[use.rendering].append(use)
        self._facts: dict[Rendering, list[int]] = {}
        self.pairs = [Pair(found, store) for store in stores for found in self._reaching(store)]

    # ---- Dataflow

    def _arriving(self, rendering: Rendering) -> list[int]:
        """Find the activations that reach each bundle.

        Each has a bit, and `len(bundles)` above it another for a path on which the accumulator
        has been written since.
        """
        if rendering not in self._facts:
            flow, size = rendering.flow, len(rendering.listing.bundles)
            own = {use.address for use in self.activations[rendering]}
            kills = [-(at in own) for at in range(size)]
            reaching = flow.graph.forward([(at in own) << at for at in range(size)], kills)
            writers = flow.writers(self.accumulator) - own
            stale = flow.graph.forward(
                [reaching[at] * (at in writers) for at in range(size)], kills
            )
            self._facts[rendering] = [r | s << size for r, s in zip(reaching, stale, strict=True)]
        return self._facts[rendering]

    def _reaching(self, store: Use) -> list[Use]:
        candidates = self.activations[store.rendering]
        if beside := [use for use in self.draft.beside(store) if use in candidates]:
            return beside
        if store.rendering:
            addresses = set(members(self._arriving(store.rendering)[store.address]))
            if store.address not in store.rendering.flow.reachable:
                addresses = {
                    max((u.address for u in candidates if u.address < store.address), default=-1)
                }
            return [use for use in candidates if use.address in addresses]
        file, start = self.draft.file(store.site), store.site.start
        return [
            use
            for use in candidates
            if use.site.source == file.source
            and use.site.start < start
            and file.tree.macro_at(use.site.start) is file.tree.macro_at(start)
        ][-1:]

    def _is_stale(self, pair: Pair) -> bool:
        """Check whether the accumulator may change in a bundle between the two."""
        activation, store = pair
        if store in self.draft.beside(activation):
            return False
        if store.rendering is None:
            between = range(activation.site.start, store.site.start)
            others = (u for u in self.draft.uses if u.site.source == store.site.source)
            return any(
                use.site.start in between
                and self._accumulates(use)
                and use not in (*self.draft.beside(activation), *self.draft.beside(store))
                for use in others
            )
        bit = len(store.rendering.listing.bundles) + activation.address
        return bool(self._arriving(store.rendering)[store.address] >> bit & 1)

    def _accumulates(self, use: Use) -> bool:
        writes = semantics_of(self.draft.old, use.instruction).writes
        return any(write.place.register.name == self.accumulator for write in writes)

    def _orders(self, pair: Pair) -> Iterator[Order]:
        """Find what must leave a store's bundle before the activation can join it."""
        beside = self.draft.beside(pair.store)
        for other in beside:
            if pair.activation not in beside and self._accumulates(other):
                reason = "this store now reads the accumulator, which its bundle overwrites"
                yield Order(pair.store, other, reason)
            if other.instruction.mnemonic in self.draft.rules.replacements:
                yield Order(pair.store, other, "a bundle now has room for one store")

    # ---- Choosing

    def fuse(self, pairs: Sequence[Pair]) -> None:
        is_stale = any(map(self._is_stale, pairs))
        orders = [order for pair in pairs for order in self._orders(pair)]
        activations = [pair.activation for pair in pairs]
        real = (u for site in by_site(activations) for u in self.draft.sites[site])
        can_hoist = (
            all(obstacles(self.draft, pair) == [] for pair in pairs)
            and len(set(activations)) == len(activations)
            and all(use in activations or _is_forced(use) for use in real)
        )
        sinking = None if is_stale else self._joined([(p.store, p.activation) for p in pairs])
        hoisting = self._joined([(p.activation, p.store) for p in pairs]) if can_hoist else None
        choices = [choice for choice in (None if orders else sinking, hoisting) if choice]
        if choices:
            best = min(choices, key=lambda choice: self._cost(choice, pairs[0]))
            self.result.fused += best.fused
            self.result.edits += best.edits
            return
        moves = advanced_updates(self.draft, pairs) if orders or is_stale else None
        if is_stale and not moves:
            moves = self._stores_advanced(pairs)
        if moves:
            self.result.preparations = self.result.preparations or moves
        elif sinking:
            self.result.orders += orders
        else:
            self.result.notes.append(self._refusal(pairs, is_stale))

    def _stores_advanced(self, pairs: Sequence[Pair]) -> list[Edit] | None:
        """Move each late store up to the bundle that first overwrites the accumulator."""
        targets = []
        for store in dict.fromkeys(pair.store for pair in pairs if self._is_stale(pair)):
            if store.rendering is None:
                return None
            rendering = store.rendering
            size, arriving = len(rendering.listing.bundles), self._arriving(rendering)
            fresh = (at for at in reversed(range(store.address)) if not arriving[at] >> size)
            uses = self.draft.at(rendering, next(fresh, 0))
            writer = next(filter(self._accumulates, uses), None)
            if writer is None or any(use in self.activations[rendering] for use in uses):
                return None
            targets.append(Pair(writer, store))
        return advanced_stores(self.draft, targets)

    def _joined(self, pairs: Sequence[tuple[Use, Use]]) -> Fusions | None:
        """Plan to keep the first of each pair, with the operands of the second."""
        transport, plan = Transport(self.draft), Fusions()
        by_kept = defaultdict(list)
        for kept, other in pairs:
            if not (kept.span and other.span and _is_plain(other.arguments.values())):
                return None
            by_kept[kept.site].append((kept, other))
        for site, own in by_kept.items():
            words = {}
            for name in own[0][1].arguments:
                moves = [_move(other, name, kept) for kept, other in own]
                word = transport.carry(moves, name)
                if word is None or (own[0][0].in_string and "{" in word):
                    return None
                words[name] = word
            plan.fused.append(Fused(self.draft.sites[site], [other for _, other in own], words))
        for site in by_site(other for _, other in pairs):
            plan.edits += removal(self.draft, self.draft.sites[site])
        plan.edits += transport.edits
        return plan

    def _cost(self, plan: Fusions, pair: Pair) -> tuple[int, bool, bool]:
        """Rank a plan by the text that it adds, and then by the comments that it strands."""
        kept = plan.fused[0].uses[0]
        gone = pair.store if kept.site == pair.activation.site else pair.activation
        file = self.draft.file(gone.site)
        strands = file.indent(gone.site) is not None and file.comment_after(gone.site) is not None
        is_together = pair.store in self.draft.beside(pair.activation)
        added = sum(bool(edit.text.strip(";")) for edit in plan.edits)
        return added, strands and is_together, is_together != (gone is pair.store)

    def _refusal(self, pairs: Sequence[Pair], is_stale: bool) -> Diagnostic:
        if is_stale:
            pairs = list(filter(self._is_stale, pairs))
            problem = "the accumulator changes between this store and its activation"
            remedy = "they are one instruction now: store the row before the accumulator changes"
        else:
            problem = "this store and its activations cannot be written as one instruction"
            remedy = "give each activation a store of its own, in the same bundle"
        places = (Related(site, "the activation") for site in by_site(p.activation for p in pairs))
        return note(pairs[0].store.site, problem, remedy).also(*places)

    def leave_unpaired(self, uses: Sequence[Use]) -> None:
        use = uses[0]
        if use.rendering is None:
            problem = "no case renders this, and the other half of its store is not beside it"
            remedy = "it was left as it is: fuse the activation and the store before you use it"
            self.result.notes.append(note(use.site, problem, remedy, "warning"))
        elif use not in self.activations[use.rendering]:
            problem = "no activation comes before this store"
            remedy = "a store now reads the accumulator: decide what it should write"
            self.result.notes.append(note(use.site, problem, remedy))
        elif use.span:
            self.result.edits += removal(self.draft, uses)
            problem = "nothing stores this activation"
            self.result.notes.append(note(use.site, problem, "it was removed", "warning"))


def _is_forced(use: Use) -> bool:
    return use.rendering is not None and bool(use.rendering.forcing)


def _is_plain(arguments: Iterable[Argument]) -> bool:
    return all(argument.is_whole for argument in arguments)


def _move(other: Use, name: str, kept: Use) -> Move:
    word = other.arguments[name].span
    return Move(word.text, Position(word, other.frame), Position(kept.site, kept.frame))
