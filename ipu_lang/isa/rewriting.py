"""Substitution and simplification of value graphs.

Both preserve every bit of a result. Float arithmetic is never folded or reordered.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ipu_lang.isa import values
from ipu_lang.isa.ops import FOLDS, Op, OpClass
from ipu_lang.isa.values import FALSE, INT, TRUE, Value, const, walk


def substitute(value: Value, replacements: Mapping[Value, Value]) -> Value:
    """Replace nodes by others of the same type, all at once, and fold what becomes constant."""
    for old, new in replacements.items():
        if (old.kind, old.lanes) != (new.kind, new.lanes):
            raise TypeError(f"{new!r} does not have the type of {old!r}")
    done = dict(replacements)
    for node in walk([value], known=replacements):
        done[node] = rebuild(node, tuple(done[arg] for arg in node.args))
    return done[value]


def simplify(value: Value) -> Value:
    """Return an equal value in which sums of integers are collected and identities applied.

    `(x + 1) + y - x` becomes `y + 1`. Operands keep their order, so `x + y` is not `y + x`.
    """
    done: dict[Value, Value] = {}
    for node in walk([value]):
        done[node] = _simplified(rebuild(node, tuple(done[arg] for arg in node.args)))
    return done[value]


def rebuild(node: Value, args: tuple[Value, ...]) -> Value:
    """Apply a node's operation to other arguments of the same types."""
    if node.op.op_class is OpClass.LEAF or args == node.args:
        return node
    if node.op in FOLDS:
        return values.binary(node.op, *args)
    if node.op in _FOLDING_BUILDERS:
        return _FOLDING_BUILDERS[node.op](node, *args)
    return Value(node.op, node.kind, node.lanes, args, node.attr)


_FOLDING_BUILDERS: Mapping[Op, Callable[..., Value]] = {
    Op.NOT: lambda _, operand: ~operand,
    Op.SIGNED: lambda node, operand: values.signed(operand, node.attr),
    Op.SELECT: lambda _, *args: values.select(*args),
    Op.EITHER: lambda _, *args: values.either(*args),
    Op.SPLAT: lambda node, scalar: values.splat(scalar, node.kind, node.lanes),
    Op.ELEMENT: lambda _, vector, index: values.element(vector, index),
    Op.SLICE: lambda node, vector, start: values.part(vector, start, node.lanes),
}


def linear_form(value: Value) -> tuple[dict[Value, int], int]:
    """Split a scalar integer into the coefficient of each term, and a constant."""
    coefficients: dict[Value, int] = {}
    constant = 0
    pending = [(value, 1)]
    while pending:
        node, factor = pending.pop()
        if node.constant is not None:
            constant += factor * node.attr
        elif node.op is Op.ADD or node.op is Op.SUB:
            sign = 1 if node.op is Op.ADD else -1
            pending += [(node.args[1], sign * factor), (node.args[0], factor)]
        elif node.op is Op.MUL and node.args[1].constant is not None:
            pending.append((node.args[0], factor * node.args[1].attr))
        else:
            coefficients[node] = coefficients.get(node, 0) + factor
    return {term: factor for term, factor in coefficients.items() if factor}, constant


def _simplified(node: Value) -> Value:
    """Simplify a node whose arguments are simplified."""
    op, args = node.op, node.args
    if op in (Op.SELECT, Op.EITHER) and args[1] is args[2] and args[1].lanes == node.lanes:
        return args[1]
    if op is Op.NOT and args[0].op is Op.NOT:
        return args[0].args[0]
    if op is Op.ELEMENT and args[0].op is Op.CONST and args[1].constant in range(args[0].lanes):
        return const(args[0].attr[args[1].attr], node.kind)
    if node.lanes or not args or args[0].kind is not INT:
        return node
    if op in (Op.ADD, Op.SUB, Op.MUL):
        return _sum(*linear_form(node))
    if op in (Op.EQ, Op.LE) and args[0] is args[1]:
        return TRUE
    if op in (Op.NE, Op.LT) and args[0] is args[1]:
        return FALSE
    if op is Op.AND and _is_low_bits(args[1].constant):
        return _modulo(args[0], args[1].attr)
    return node


def _modulo(value: Value, mask: int) -> Value:
    """Build `value & mask`, without the inner masks that this one makes redundant."""
    coefficients, constant = linear_form(value)
    total = const(constant)
    for term, factor in coefficients.items():
        inner_mask = term.args[1].constant if term.op is Op.AND else None
        is_redundant = inner_mask is not None and inner_mask & mask == mask
        total += (term.args[0] if is_redundant else term) * factor
    return _sum(*linear_form(total)) & mask


def _sum(coefficients: Mapping[Value, int], constant: int) -> Value:
    total: Value | None = None
    for term, factor in coefficients.items():
        if total is None:
            total = term * factor
        elif factor > 0:
            total += term * factor
        else:
            total -= term * -factor
    return const(constant) if total is None else total + constant


def _is_low_bits(mask: int | None) -> bool:
    return mask is not None and mask > 0 and mask & (mask + 1) == 0
