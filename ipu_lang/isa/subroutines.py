"""Subroutines of the value graph: one node stands for a large expression until it is needed."""

from __future__ import annotations

from collections.abc import Callable

from ipu_lang.isa.ops import Kind, Op
from ipu_lang.isa.registers import Storage
from ipu_lang.isa.values import Value, shared

Subroutine = Callable[..., tuple[Value, ...]]
"""Builds its results from its arguments alone."""


@shared
def call(subroutine: Subroutine, *args: Value) -> tuple[Value, ...]:
    """Give a `CALL` node for each result of `subroutine(*args)`."""
    types = _result_types(subroutine, tuple((arg.kind, arg.lanes) for arg in args))
    return tuple(
        Value(Op.CALL, kind, lanes, args, (subroutine, index))
        for index, (kind, lanes) in enumerate(types)
    )


def inlined(node: Value) -> Value:
    """Give the expression that a `CALL` stands for."""
    subroutine, index = node.attr
    result: Value = _results(subroutine, node.args)[index]
    return result


@shared
def _results(subroutine: Subroutine, args: tuple[Value, ...]) -> tuple[Value, ...]:
    return subroutine(*args)


@shared
def _result_types(
    subroutine: Subroutine, types: tuple[tuple[Kind, int], ...]
) -> list[tuple[Kind, int]]:
    args = tuple(parameter(index, *type_) for index, type_ in enumerate(types))
    return [(result.kind, result.lanes) for result in _results(subroutine, args)]


def parameter(index: int, kind: Kind, lanes: int) -> Value:
    """Give a placeholder for an argument."""
    return Value(Op.STATE, kind, lanes, (), Storage(f"parameter {index}", kind, lanes))
