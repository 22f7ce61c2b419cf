"""Affine expressions modulo 2^32, in which the optimizer keeps the value of every LR."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ipu_lang.isa.registers import Place
from ipu_lang.records import record

LR_COUNT = 16
LRS = range(LR_COUNT)

Atom = int
"""An unknown. 0 to 15 are the LRs on entry to a block, and greater ones the results of its
non-affine instructions. These are variables. Negative ones are CRs and their halves."""


@record(slots=True)
class Term:
    parts: tuple[tuple[Atom, int], ...] = ()
    """Atoms in ascending order, each with its coefficient."""
    constant: int = 0

    @classmethod
    def of(cls, atom: Atom) -> Term:
        return cls(((atom, 1),))

    @classmethod
    def number(cls, constant: int) -> Term:
        return cls((), _wrapped(constant))

    @classmethod
    def of_cr(cls, place: Place) -> Term:
        half = 0 if place.half is None else 1 + place.half
        return cls.of(-1 - 3 * place.start - half)

    def __add__(self, other: Term) -> Term:
        return self.plus(other, 1)

    def __sub__(self, other: Term) -> Term:
        return self.plus(other, -1)

    def __neg__(self) -> Term:
        return ZERO.plus(self, -1)

    def plus(self, other: Term, factor: int) -> Term:
        constant = _wrapped(self.constant + factor * other.constant)
        if not other.parts:
            return Term(self.parts, constant)
        parts = dict(self.parts)
        for atom, coefficient in other.parts:
            total = _wrapped(parts.pop(atom, 0) + factor * coefficient)
            if total:
                parts[atom] = total
        return Term(tuple(sorted(parts.items())), constant)

    def substitute(self, values: Mapping[Atom, Term]) -> Term:
        if not any(atom in values for atom, _ in self.parts):
            return self
        result = Term(tuple(part for part in self.parts if part[0] not in values), self.constant)
        for atom, coefficient in self.parts:
            if atom in values:
                result = result.plus(values[atom], coefficient)
        return result

    def coefficient(self, atom: Atom) -> int:
        return dict(self.parts).get(atom, 0)

    def variables(self) -> Iterator[Atom]:
        return (atom for atom, _ in self.parts if atom >= 0)

    @property
    def has_variables(self) -> bool:
        return bool(self.parts) and self.parts[-1][0] >= 0

    @property
    def variable_part(self) -> Term:
        return Term(tuple(part for part in self.parts if part[0] >= 0))

    @property
    def value(self) -> int | None:
        """Its value as a signed number, if it is a constant."""
        return None if self.parts else self.constant

    @property
    def size(self) -> int:
        """About how many instructions it takes to add it to a register."""
        return sum(abs(factor) for _, factor in self.parts) + (abs(self.constant) + 254) // 255


ZERO = Term()
ONE = Term((), 1)


def _wrapped(number: int) -> int:
    return (number + 0x8000_0000 & 0xFFFF_FFFF) - 0x8000_0000


class Basis:
    """Rewrites terms as sums of what some LRs hold, by Gaussian elimination over the integers."""

    def __init__(self, contents: Mapping[int, Term]) -> None:
        self._contents = {lr: term for lr, term in contents.items() if term.has_variables}
        self._rows: list[tuple[Atom, int, Term, Term]] = []
        for lr, term in sorted(self._contents.items(), key=lambda item: item[1].size):
            rest, registers = self._eliminate(term, Term.of(lr))
            if rest.has_variables:
                pivot, factor = min(rest.variable_part.parts, key=lambda part: abs(part[1]))
                self._rows.append((pivot, factor, rest, registers))

    def express(self, term: Term) -> Term | None:
        """Find the smallest equal term whose variables stand for the LRs' present contents."""
        if not term.has_variables:
            return term
        wanted = term.variable_part
        offsets = [
            Term.of(lr) + (term - held)
            for lr, held in self._contents.items()
            if held.variable_part == wanted
        ]
        rest, registers = self._eliminate(term, ZERO)
        if not rest.has_variables:
            offsets.append(rest - registers)
        return min(offsets, key=lambda offset: offset.size, default=None)

    def _eliminate(self, term: Term, registers: Term) -> tuple[Term, Term]:
        for pivot, factor, row, row_registers in self._rows:
            times, remainder = divmod(term.coefficient(pivot), factor)
            if times and not remainder:
                term = term.plus(row, -times)
                registers = registers.plus(row_registers, -times)
        return term, registers
