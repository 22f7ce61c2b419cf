"""LR allocation for the kernel of a pipelined loop.

Each operand wants a term in one cycle of each pass. Operands that can share a register form a
chain, and the register is updated in place between them. An induction variable that two stages read
thus gets a second, biased register, at the cost of one `lr` slot a pass.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto

from ipu_lang.isa.encoding import Operation
from ipu_lang.optimizer.ir.blocks import Use
from ipu_lang.optimizer.ir.instruction_selection import Selector
from ipu_lang.optimizer.ir.terms import LRS, ZERO, Basis, Term
from ipu_lang.optimizer.pipelining.induction_variables import Induction


class Sharing(Enum):
    """When an operand joins a chain although that takes one more update."""

    AS_IN_SOURCE = auto()
    NEVER = auto()
    ALWAYS = auto()


class ShortageError(Exception):
    """The message names what ran out."""


@dataclass(eq=False)
class Chain:
    """The values of one LR. Point `p` of a pass is after the updates of its first `p` bundles."""

    use: Use
    step: Term
    choices: set[int]
    points: dict[int, Term]
    updates: dict[int, Term] = field(default_factory=dict)
    """By cycle, what is added."""
    lr: int = -1

    def at(self, point: int) -> Term:
        """Return the value at any point, once the updates are placed."""
        known, value = next(iter(self.points.items()))
        for cycle, amount in self.updates.items():
            value = value.plus(amount, (cycle < point) - (cycle < known))
        return value


class LoopRegisters:
    """Call `request` in the order of the points, then `place_updates`, and `allocate` last."""

    def __init__(
        self, selector: Selector, induction: Induction, interval: int, sharing: Sharing
    ) -> None:
        self.selector, self.induction, self.interval = selector, induction, interval
        self.sharing = sharing
        self.chains: list[Chain] = []
        self._pinned: list[Chain] = []

    def pin(self, lr: int, term: Term) -> None:
        """Keep a value that the loop does not change in its register."""
        self._pinned.append(Chain(Use(term, lr), ZERO, {lr}, {0: term}))
        self.chains.append(self._pinned[-1])

    def request(self, use: Use, choices: Collection[int], point: int) -> Chain:
        term, step = use.term, self.induction.step(use.term)
        candidates = [
            c for c in self.chains if c.step == step and not c.choices.isdisjoint(choices)
        ]
        candidates.sort(key=lambda chain: chain.use.lr != use.lr)
        chain = next((c for c in candidates if self._holds(c, point, term)), None)
        chain = chain or next((c for c in candidates if self._can_walk(c, point, use)), None)
        if chain is None:
            chain = Chain(use, step, set(choices), {})
            self.chains.append(chain)
        chain.choices.intersection_update(choices)
        if chain not in self._pinned:
            chain.points[point] = term
        return chain

    def _holds(self, chain: Chain, point: int, term: Term) -> bool:
        """Tell whether the chain can have the term at a point with no further update."""
        if point in chain.points:
            return chain.points[point] == term
        first, *_ = values = list(chain.points.values())
        return term in (values[-1], first + chain.step)

    def _can_walk(self, chain: Chain, point: int, use: Use) -> bool:
        if self.sharing is Sharing.NEVER or point in chain.points or chain in self._pinned:
            return False
        if self.sharing is Sharing.AS_IN_SOURCE and chain.use.lr != use.lr:
            return False
        amount = use.term - next(reversed(chain.points.values()))
        return self._direct_update(0, amount) is not None or any(
            amount in (held.use.term, -held.use.term) for held in self._pinned
        )

    def hold(self, term: Term, lr: int | None = None) -> Chain:
        """Find or add a register for a value that is the same in every pass."""
        for chain in self.chains:
            if chain.step == ZERO and set(chain.points.values()) == {term}:
                return chain
        self.chains.append(Chain(Use(term, lr), ZERO, set(LRS), {0: term}))
        return self.chains[-1]

    def keep_computable(self, term: Term) -> None:
        """Add what the epilogue needs to compute a term from the registers."""
        for lr in term.variables():
            starts = (next(iter(chain.points.values())) for chain in self.chains)
            basis = Basis(dict(enumerate(starts)))
            if basis.express(term) is not None:
                return
            variable = Term.of(lr)
            if basis.express(variable) is not None:
                continue
            step = self.induction.step(variable)
            twin = next((c for c in self.chains if c.step == step and step != ZERO), None)
            if twin:  # their difference is fixed, and so needs no update
                self.hold(variable - next(iter(twin.points.values())), lr)
            else:
                self.chains.append(Chain(Use(variable, lr), step, set(LRS), {0: variable}))

    def place_updates(self) -> None:
        """Give each update a cycle between the two points that it connects."""
        wanted: list[tuple[Chain, Term, list[int]]] = []
        for chain in self.chains:
            points = list(chain.points.items())
            first_point, first_value = points[0]
            following = [*points[1:], (first_point + self.interval, first_value + chain.step)]
            for (start, before), (stop, after) in zip(points, following, strict=True):
                if after != before:
                    cycles = [cycle % self.interval for cycle in range(start, stop)]
                    wanted.append((chain, after - before, cycles))
        used = [0] * self.interval
        for chain, amount, cycles in sorted(wanted, key=lambda update: len(update[2])):
            cycle = min(reversed(cycles), key=used.__getitem__)
            used[cycle] += 1
            if used[cycle] > self.selector.lr_slots:
                raise ShortageError("the `lr` slots")
            chain.updates[cycle] = amount
            if self._direct_update(0, amount) is None:
                self._addend(amount)

    def allocate(self) -> None:
        """Give each chain its author's register if it is free, or else one that no other wants."""
        free = set(LRS)
        for chain in sorted(self.chains, key=lambda chain: len(chain.choices)):
            wished = {other.use.lr for other in self.chains if other.lr < 0}
            ranked = sorted(
                chain.choices & free, key=lambda lr: (lr != chain.use.lr, lr in wished, lr)
            )
            if not ranked:
                raise ShortageError("the number of LRs")
            chain.lr = ranked[0]
            free.remove(chain.lr)

    def update(self, chain: Chain, amount: Term) -> Operation:
        operation = self._direct_update(chain.lr, amount)
        if operation is None:
            sign, addend = self._addend(amount)
            lrs = self.selector.lrs
            operation = self.selector.add(chain.lr, lrs[chain.lr], sign, lrs[addend.lr])
        assert operation
        return operation

    def _addend(self, amount: Term) -> tuple[int, Chain]:
        held = {term for c in self.chains if c.step == ZERO for term in c.points.values()}
        sign = -1 if -amount in held and amount not in held else 1
        term = ZERO.plus(amount, sign)
        return sign, self.hold(term, next(term.variables(), None))

    def _direct_update(self, lr: int, amount: Term) -> Operation | None:
        if amount.value is not None:
            return self.selector.increment(lr, amount.value)
        sign, cr = self.selector.cr_addends.get(amount, (0, None))
        return self.selector.add(lr, self.selector.lrs[lr], sign, cr) if cr else None
