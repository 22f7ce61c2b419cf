"""Per-call values: symbolic integers that each call of a graph supplies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from ipu_graph.shapes import integer
from ipu_lang.project.headers import launch_values
from ipu_lang.project.headers.launch_values import SymbolicInt, Term, TermOp

T = TypeVar("T")
Values = Mapping[str, int]


class Scratchpad(SymbolicInt, Generic[T]):
    """`n: Scratchpad[np.int32]` declares a per-call value, and in the body `n` is one of these."""

    __array_ufunc__ = None

    def __repr__(self) -> str:
        return written(self.term)

    @classmethod
    def _apply(cls, name: str, *operands: Any) -> Self:
        return cls(TermOp(name, tuple(map(term_of, operands))))

    def _not_known(self) -> TypeError:
        return TypeError(
            f"`{self}` is known only when the graph is called, so the body cannot test it or "
            "use it as a number; use it in a slice, or pass it to a vertex"
        )


Count = int | Scratchpad[Any]

TILE_INDEX = Scratchpad[Any]("tile_index")
"""A tile's position among those of a launch or an exchange."""


def clamp(value: Count, low: Count, high: Count) -> Count:
    """`value`, brought into `[low, high]`."""
    term = TermOp("clamp", (term_of(value), term_of(low), term_of(high)))
    is_per_call = any(isinstance(count, Scratchpad) for count in (value, low, high))
    return Scratchpad(term) if is_per_call else evaluate(term, {})


@dataclass(frozen=True)
class Limit:
    """A bound or an index that must lie in `[0, most]` before a call may run."""

    label: str
    value: Term
    most: Term

    def check(self, graph: str, values: Values) -> None:
        try:
            value, most = evaluate(self.value, values), evaluate(self.most, values)
        except ZeroDivisionError:
            raise IndexError(f"{graph}: {self.label} divides by zero") from None
        if not 0 <= value <= most:
            raise IndexError(f"{graph}: {self.label} is {value}, outside [0, {most}]")


def term_of(count: Count) -> Term:
    if isinstance(count, Scratchpad):
        return count.term
    return integer(count, "an operand of a per-call value")


def count_of(term: Term) -> Count:
    return term if isinstance(term, int) else Scratchpad(term)


def evaluate(term: Term, values: Values) -> int:
    return launch_values.evaluate(term, values, {})


def written(term: Term) -> str:
    text = str(term)
    return text[1:-1] if text.startswith("(") else text


def distance(start: Term, stop: Term) -> int | None:
    """`stop - start`, if that is the same in every call."""
    parts = _linear(TermOp("-", (stop, start)))
    constant = parts.pop(1, 0)
    return None if any(parts.values()) else constant


def _linear(term: Term) -> Counter[Term]:
    """A term as a sum of multiples. The constant part is the multiple of 1."""
    match term:
        case int():
            return Counter({1: term})
        case TermOp("+" | "-" as sign, (left, right)):
            parts = _linear(left)
            (parts.update if sign == "+" else parts.subtract)(_linear(right))
            return parts
        case TermOp("*", (int(factor), other)) | TermOp("*", (other, int(factor))):
            return Counter({part: factor * times for part, times in _linear(other).items()})
    return Counter({term: 1})
