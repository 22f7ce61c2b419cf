"""Symbolic integers that are known only at launch, and their allocation to CRs."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NoReturn, Self, TypeVar

from ipu_lang.isa.formats.cr_words import PADS, ds_word, halves_word
from ipu_lang.isa.ops import LANES
from ipu_lang.project.schema import shown
from ipu_lang.records import record
from ipu_lang.templates.objects import TemplateObject

_FREE_CRS = range(2, 15)
_MAX_OPERATIONS = 100
_OPERATORS: Mapping[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "clamp": lambda value, low, high: max(low, min(value, high)),
    "halves": halves_word,
    "ds": lambda valid, pad: ds_word(valid, 1, pad, 1),
}


@record
class Base:
    """The first XMEM row of an operand."""

    name: str

    def __str__(self) -> str:
        return f"{self.name}.base"


@record
class TermOp:
    operator: str
    operands: tuple[Term, ...]

    def __str__(self) -> str:
        if self.operator.isalpha():
            return f"{self.operator}({', '.join(map(str, self.operands))})"
        return f"({f' {self.operator} '.join(map(str, self.operands))})"


Term = int | str | Base | TermOp
"""Text is the name of a per-call attribute, or `tile_index`."""


def evaluate(term: Term, values: Mapping[str, int], bases: Mapping[str, int]) -> int:
    # Each call of a graph comes here many times, and `match` is slower.
    if isinstance(term, str):
        return values[term]
    if isinstance(term, TermOp):
        return _OPERATORS[term.operator](*[evaluate(x, values, bases) for x in term.operands])
    return bases[term.name] if isinstance(term, Base) else term


_Symbolic = TypeVar("_Symbolic", bound="SymbolicInt")


def _arithmetic(name: str, *, reflected: bool = False) -> Callable[[_Symbolic, object], _Symbolic]:
    if reflected:
        return lambda self, other: self._apply(name, other, self)
    return lambda self, other: self._apply(name, self, other)


class SymbolicInt(ABC):
    """An integer that is not known yet. Arithmetic builds a term, and any test raises."""

    def __init__(self, term: Term) -> None:
        self.term = term

    @classmethod
    @abstractmethod
    def _apply(cls, name: str, *operands: object) -> Self:
        """Check the operands of an operator, and build its result."""

    @abstractmethod
    def _not_known(self) -> Exception:
        """Build the error for a use that needs the value."""

    def _refuse(self, *_: object) -> NoReturn:
        raise self._not_known()

    def __neg__(self) -> Self:
        return self._apply("-", 0, self)

    __bool__ = __index__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __hash__ = object.__hash__
    __add__, __radd__ = _arithmetic("+"), _arithmetic("+", reflected=True)
    __sub__, __rsub__ = _arithmetic("-"), _arithmetic("-", reflected=True)
    __mul__, __rmul__ = _arithmetic("*"), _arithmetic("*", reflected=True)
    __floordiv__, __rfloordiv__ = _arithmetic("//"), _arithmetic("//", reflected=True)
    __mod__, __rmod__ = _arithmetic("%"), _arithmetic("%", reflected=True)


class Symbol(SymbolicInt, TemplateObject):
    """A term in a template, which allows only arithmetic and `cr(...)`."""

    def __init__(self, term: Term, operations: int = 0) -> None:
        super().__init__(term)
        self.operations = operations
        self.label = f"`{term}`"

    def misuse(self, verb: str) -> ValueError:
        problem = f"{self.label} is known only at launch, so it cannot be {verb}"
        return ValueError(f"{problem}; put it in a register with `cr(...)`")

    def _not_known(self) -> ValueError:
        return self.misuse("tested or used as a number")

    @classmethod
    def _apply(cls, name: str, *operands: object) -> Self:
        terms = tuple(map(_term, operands))
        if name in ("//", "%") and terms[1] == 0:
            raise ValueError("division by zero")
        operations = 1 + sum(o.operations for o in operands if isinstance(o, Symbol))
        if operations > _MAX_OPERATIONS:
            raise ValueError(f"a launch value may take at most {_MAX_OPERATIONS} operations")
        return cls(TermOp(name, terms), operations)


def _term(value: object) -> Term:
    if isinstance(value, Symbol):
        return value.term
    if isinstance(value, int) and -(2**31) <= value < 2**32:
        return int(value)
    given = value.label if isinstance(value, TemplateObject) else shown(value)
    raise ValueError(f"a launch value is made of 32-bit integers, not {given}")


class _Clamp(TemplateObject):
    label = "`clamp`"

    def __call__(self, value: object, low: object, high: object) -> Symbol | int:
        result = Symbol._apply("clamp", value, low, high)
        is_symbolic = any(isinstance(operand, Symbol) for operand in (value, low, high))
        return result if is_symbolic else evaluate(result.term, {}, {})


clamp = _Clamp()


class CrAllocator(TemplateObject):
    """The template's `cr(...)`. Equal terms share a CR, so a second rendering changes nothing."""

    label = "`cr`"

    def __init__(self) -> None:
        self.assigned: dict[int, Term] = {}
        self._halves: dict[Term, str] = {}
        self._half_free: tuple[int, Term] | None = None

    def __call__(self, value: object) -> str:
        return self.holding(_term(value))

    def holding(self, term: Term) -> str:
        if term in (0, 1):
            return f"cr{term}"
        for index in _FREE_CRS:
            if self.assigned.setdefault(index, term) == term:
                return f"cr{index}"
        held = ", ".join(map(str, self.assigned.values()))
        raise ValueError(
            f"no CR is left for `{term}`: a vertex has {len(_FREE_CRS)}, holding {held}"
        )

    def half_holding(self, term: Term) -> str:
        if term not in self._halves:
            if self._half_free:
                (index, low), self._half_free = self._half_free, None
                self.assigned[index] = TermOp("halves", (low, term))
                self._halves[term] = f"cr{index}.H"
            else:
                register = self.holding(TermOp("halves", (term, 0)))
                self._half_free = int(register.removeprefix("cr")), term
                self._halves[term] = f"{register}.L"
        return self._halves[term]


class Half(TemplateObject):
    """The template's `half(...)`: half of a CR, for a number of 16 bits."""

    label = "`half`"

    def __init__(self, cr: CrAllocator) -> None:
        self._cr = cr

    def __call__(self, value: object) -> str:
        return self._cr.half_holding(_term(value))


class DsBuilder(Half):
    """The template's `ds(valid, pad)`: half of a CR that holds a DS of one group."""

    label = "`ds`"

    def __call__(self, value: object = LANES, pad: object = PADS[0]) -> str:
        if pad not in PADS:
            raise ValueError(f"the pad of a DS is one of {', '.join(PADS)}, not {shown(pad)}")
        valid = _term(value)
        if isinstance(valid, int) and not 0 <= valid <= LANES:
            raise ValueError(f"a DS has from 0 to {LANES} valid lanes, not {valid}")
        return self._cr.half_holding(TermOp("ds", (valid, PADS.index(str(pad)))))
