"""Breakpoint conditions compiled to guards that the engines evaluate.

A guard holds whenever its breakpoint could be hit. It may also hold when it is not.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from itertools import pairwise

from ipu_debug.errors import DebugError
from ipu_debug.state_slice import StateSlice
from ipu_debug.values.expressions import COMPARISONS, Expression, dotted
from ipu_debug.values.names import NameResolver
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Watch
from ipu_lang.isa.registers import contents
from ipu_lang.isa.semantics import Write
from ipu_lang.isa.values import Value, const, element, signed

_EXACT = 1 << 33
"""No expression has enough terms of this size to overflow an engine's 64 bits."""


def condition_guard(node: ast.expr, names: NameResolver) -> Value | None:
    """None if nothing of the condition can be left to an engine."""
    tests: list[Value | None] = []
    if isinstance(node, ast.BoolOp):
        tests = [condition_guard(operand, names) for operand in node.values]
    elif isinstance(node, ast.Compare):
        sides = pairwise(_scalar(side, names) for side in [node.left, *node.comparators])
        tests = [_compared(a, op, b) for (a, b), op in zip(sides, node.ops, strict=True)]
    known = [test for test in tests if test is not None]
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or):
        return reduce(operator.or_, known) if len(known) == len(tests) else None
    return reduce(operator.and_, known) if known else None


def write_guards(machine: Machine, watches: Sequence[Watch]) -> dict[int, Value]:
    """For each bundle that may write what is watched, whether it will."""
    guards = {}
    for address in range(len(machine.words)):
        bundle = machine.bundle(address)
        writes = bundle.writes if bundle else ()
        hits = [
            _hits(w, watch)
            for w in writes
            for watch in watches
            if watch.is_hit(w, w.start.constant)
        ]
        if hits:
            guards[address] = reduce(operator.or_, hits)
    return guards


def literal(node: ast.expr, names: NameResolver) -> int | None:
    """The value of an integer expression with no name in it."""
    if not any(isinstance(part, ast.Name) for part in ast.walk(node)):
        with suppress(DebugError):
            if isinstance(value := Expression("", node).evaluate(names), int):
                return value
    return None


def _hits(write: Write, watch: Watch) -> Value:
    size = write.storage.kind.size
    first, last = watch.bytes[0] // size, watch.bytes[-1] // size
    return write.when & (write.start <= last) & (write.start > first - write.count)


def _compared(a: Value | None, op: ast.cmpop, b: Value | None) -> Value | None:
    if a is None or b is None or type(op) not in COMPARISONS:
        return None
    compare = {ast.Eq: Value.eq, ast.NotEq: Value.ne}.get(type(op)) or COMPARISONS[type(op)]
    test: Value = compare(a, b)
    return test


def _scalar(node: ast.expr, names: NameResolver) -> Value | None:
    """A 32-bit register, a constant, or arithmetic on them that an engine does as Python would."""
    if isinstance(node, ast.BinOp):
        a, b = _scalar(node.left, names), _scalar(node.right, names)
        if a is not None and b is not None and (result := _arithmetic(a, node.op, b)) is not None:
            return result
    name = dotted(node)
    if name and (read := names.moved_read(name)):
        return signed(read.value)
    try:
        found = names.lookup(name) if name and name not in ("pc", "cycle") else literal(node, names)
    except DebugError:
        return None
    if isinstance(found, int):
        return const(int(found)) if abs(found) < _EXACT else None
    place = names.place_of(found)
    is_word = isinstance(found, StateSlice) and found.format.dtype == "int32" and not found.shape
    if is_word and place and place.is_scalar:
        return signed(element(contents(names.machine.storage(place.name)), place.start))
    return None


def _arithmetic(a: Value, op: ast.operator, b: Value) -> Value | None:
    match op, b.constant:
        case ast.Add(), _:
            return a + b
        case ast.Sub(), _:
            return a - b
        case ast.BitAnd(), _:
            return a & b
        case ast.Mod(), int(modulus) if modulus > 0 and modulus.bit_count() == 1:
            return a & modulus - 1
    return None
