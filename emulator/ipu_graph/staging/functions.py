"""Elementwise functions, in terms of the products and activations that the core has."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from ipu_graph.ir.handle import Handle
from ipu_graph.staging.elementwise import EVERYWHERE, WHERE_CLEAR, Term, combine
from ipu_graph.staging.launching import GENERIC, Placement
from ipu_graph.staging.operands import format_of, is_on_host
from ipu_graph.staging.remainders import stored_remainders

LOG2E = math.log2(math.e)
Operand = Handle | float


def activate(at: Placement, x: Handle, function: str, factor: float = 1.0) -> Handle:
    return combine(at, Term(x, factor), function=function)


def add(at: Placement, x: Operand, y: Operand, function: str = "identity") -> Handle:
    return combine(at, *map(_term, (x, y, *stored_remainders(x, y))), function=function)


def subtract(at: Placement, x: Operand, y: Operand) -> Handle:
    return combine(at, _term(x), -_term(y))


def multiply(at: Placement, x: Operand, y: Operand) -> Handle:
    if not isinstance(x, Handle):
        x, y = y, x
    assert isinstance(x, Handle)
    return combine(at, Term(x, y))


def divide(at: Placement, x: Operand, y: Operand) -> Handle:
    if not isinstance(y, Handle):
        return multiply(at, x, 1 / y if y else math.copysign(math.inf, y))
    if not isinstance(x, Handle) and x == 1:
        return activate(at, y, "reciprocal")
    format = format_of(x) if isinstance(x, Handle) and not is_on_host(x) else None
    return multiply(at, x, activate(at.part("reciprocal", format), y, "reciprocal"))


def maximum(at: Placement, x: Operand, y: Operand) -> Handle:
    return combine(at, _term(x), _term(y), maximum=True)


def minimum(at: Placement, x: Operand, y: Operand) -> Handle:
    negated = combine(
        at.part("negated maximum", _signed(at.format)), -_term(x), -_term(y), maximum=True
    )
    return combine(at, -Term(negated))


def absolute(at: Placement, x: Handle) -> Handle:
    return combine(at, Term(x), -Term(x), maximum=True)


def exp(at: Placement, x: Handle) -> Handle:
    """The quantizer's own `exp2` faults on a positive lane."""
    return activate(at, x, f"{GENERIC}exp2", LOG2E)


def sqrt(at: Placement, x: Handle) -> Handle:
    return multiply(at, x, activate(at.part("rsqrt", format_of(x)), x, f"{GENERIC}rsqrt"))


def where(at: Placement, mask: Handle, x: Operand, y: Operand) -> Handle:
    return combine(at, _term(x), replace(_term(y), where=WHERE_CLEAR), mask=mask)


def rotate_pairs(
    at: Placement, x: Handle, partners: Handle, cos: Handle, sin: Handle, firsts: Handle
) -> Handle:
    """Rotate pairs of elements. `firsts` marks the first of each, and `partners` has the other."""
    terms = (
        Term(x, cos, where=EVERYWHERE),
        -Term(partners, sin),
        Term(partners, sin, where=WHERE_CLEAR),
    )
    return combine(at, *terms, mask=firsts)


def _term(x: Operand) -> Term:
    return Term(x) if isinstance(x, Handle) else Term(None, x)


def _signed(format: str) -> str | None:
    return None if format.startswith("s0") else format


BY_PRIMITIVE: Mapping[str, Callable[..., Handle]] = {
    "neg": lambda at, x: combine(at, -Term(x)),
    "abs": absolute,
    "square": lambda at, x: multiply(at, x, x),
    "add": add,
    "sub": subtract,
    "mul": multiply,
    "div": divide,
    "max": maximum,
    "min": minimum,
    "exp": exp,
    "sqrt": sqrt,
    "logistic": partial(activate, function="sigmoid"),
    **{name: partial(activate, function=name) for name in ("relu", "tanh", "silu", "gelu")},
    **{name: partial(activate, function=GENERIC + name) for name in ("exp2", "rsqrt")},
}
