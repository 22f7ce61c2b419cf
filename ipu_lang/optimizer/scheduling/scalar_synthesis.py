"""Synthesis of LR arithmetic: the next instruction that brings a term into a register."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from ipu_lang.isa.encoding import Operation
from ipu_lang.isa.registers import Place
from ipu_lang.optimizer.ir.effects import is_lr
from ipu_lang.optimizer.ir.instruction_selection import Selector
from ipu_lang.optimizer.ir.terms import ZERO, Basis, Term
from ipu_lang.records import record

_UNREACHABLE = 1 << 40


@record
class Step:
    """One instruction, whose destination is still to be chosen."""

    build: Callable[[int], Operation | None]
    result: Term
    remaining: int = 0
    """About how many more it takes."""
    dest: int | None = None
    """The only destination that it can have, as it updates that in place."""
    reads: frozenset[int] = frozenset()
    """The LRs that it, and those after it, read."""


class Synthesizer:
    """Plans from the values that the LRs hold at the start of one cycle."""

    def __init__(self, selector: Selector, contents: Sequence[Term | None]) -> None:
        self.selector = selector
        self.contents = {lr: term for lr, term in enumerate(contents) if term is not None}
        self._exact: dict[Term, list[Step]] = {}
        self._partial: dict[Term, list[Step]] = {}

    def exact(self, term: Term) -> list[Step]:
        """List the ways to compute a term with one instruction."""
        if term not in self._exact:
            self._exact[term] = list(self._exact_steps(term))
        return self._exact[term]

    def towards(self, term: Term) -> list[Step]:
        """List the first steps of the ways to compute a term, shortest first."""
        if term not in self._partial:
            steps = [*self.exact(term), *self._first_steps(term)]
            self._partial[term] = sorted(steps, key=lambda step: step.remaining)
        return self._partial[term]

    def _exact_steps(self, term: Term) -> Iterator[Step]:
        selector = self.selector
        for lr, held in self.contents.items():
            amount = term.constant - held.constant
            if amount and held.parts == term.parts and selector.nearest_increment(amount) == amount:
                build = partial(selector.increment, amount=amount)
                yield Step(build, term, dest=lr, reads=frozenset({lr}))
        if term.value is not None and selector.constant(0, term.value):
            yield Step(partial(selector.constant, number=term.value), term)
        if (cr := selector.crs.get(term)) and selector.copy(0, cr):
            yield Step(partial(selector.copy, source=cr), term)
        for first, held in self._first_operands(term):
            sign, second = self._addends.get(term - held, (0, None))
            if second:
                yield self._sum(first, sign, second, term, 0)

    def _first_steps(self, term: Term) -> Iterator[Step]:
        selector = self.selector
        if not term.has_variables:
            yield from self._from_nothing(term)
        for first, held in self._first_operands(term):
            if is_lr(first) and not _are_related(held, term):
                continue
            rest = term - held
            remaining = self._cost(rest)
            if remaining == _UNREACHABLE:
                continue
            if addend := self._next_addend(rest):
                sign, second, value = addend
                yield self._sum(first, sign, second, held.plus(value, sign), remaining - 1)
            elif is_lr(first):
                amount = selector.nearest_increment(rest.constant)
                if amount:
                    build = partial(selector.increment, amount=amount)
                    result = held + Term.number(amount)
                    yield Step(build, result, remaining - 1, first.start, frozenset({first.start}))
                yield from self._copy(first, held, rest, remaining)

    def _from_nothing(self, term: Term) -> Iterator[Step]:
        """Start from a CR or a number, which needs no LR."""
        for value, cr in self.selector.crs.items():
            if _is_a_start(value, term) and self.selector.copy(0, cr):
                yield Step(partial(self.selector.copy, source=cr), value, self._cost(term - value))
        yield from self._set_constant(term, term.constant)

    def _copy(self, source: Place, held: Term, rest: Term, remaining: int) -> Iterator[Step]:
        """Start a copy of an LR, to which only a number must then be added."""
        if ZERO in self._addends:
            sign, zero = self._addends[ZERO]
            yield self._sum(source, sign, zero, held, remaining)
        else:
            yield from self._set_constant(held + rest, rest.constant, source.start)

    def _set_constant(self, term: Term, wanted: int, *kept: int) -> Iterator[Step]:
        number = self.selector.nearest_increment(wanted)
        if self.selector.constant(0, number):
            result = Term.number(number)
            build = partial(self.selector.constant, number=number)
            yield Step(build, result, self._cost(term - result), reads=frozenset(kept))

    def _sum(self, first: Place, sign: int, second: Place, result: Term, remaining: int) -> Step:
        build = partial(self.selector.add, first=first, sign=sign, second=second)
        reads = frozenset(place.start for place in (first, second) if is_lr(place))
        return Step(build, result, remaining, reads=reads)

    def _first_operands(self, term: Term) -> Iterator[tuple[Place, Term]]:
        lrs = self.selector.lrs
        yield from ((lrs[lr], held) for lr, held in self.contents.items())
        for atom, _ in term.parts:
            cr = self.selector.crs.get(Term.of(atom))
            if cr and self.selector.add(0, cr, 1, cr):
                yield cr, Term.of(atom)

    def _cost(self, addend: Term) -> int:
        """Count the instructions that add a term to a register."""
        if addend == ZERO:
            return 0
        if addend in self._addends:
            return 1
        summands = self._basis.express(addend)
        if summands is None:
            return _UNREACHABLE
        largest = abs(self.selector.nearest_increment(summands.constant)) or 1
        return Term(summands.parts).size + -(-abs(summands.constant) // largest)

    def _next_addend(self, addend: Term) -> tuple[int, Place, Term] | None:
        """Pick the register to add first, with its sign and its value."""
        if addend != ZERO and addend in self._addends:
            sign, place = self._addends[addend]
            return sign, place, ZERO.plus(addend, sign)
        summands = self._basis.express(addend)
        if summands is None or not summands.parts:
            return None
        atom, factor = summands.parts[-1]
        if atom >= 0:
            return 1 if factor > 0 else -1, self.selector.lrs[atom], self.contents[atom]
        return 1 if factor > 0 else -1, self.selector.crs[Term.of(atom)], Term.of(atom)

    @cached_property
    def _addends(self) -> dict[Term, tuple[int, Place]]:
        """What one instruction can add to a register. CRs win, as they keep no LR busy."""
        lrs = {held: self.selector.lrs[lr] for lr, held in self.contents.items()}
        addends = {-held: (-1, place) for held, place in lrs.items()}
        addends |= {held: (1, place) for held, place in lrs.items()}
        return addends | self.selector.cr_addends

    @cached_property
    def _basis(self) -> Basis:
        return Basis(self.contents)


def _are_related(held: Term, term: Term) -> bool:
    """Tell whether a value is worth trying as the start of a sum."""
    return not held.has_variables or not set(held.variables()).isdisjoint(term.variables())


def _is_a_start(value: Term, term: Term) -> bool:
    return not value.parts or term.coefficient(value.parts[0][0]) > 0
