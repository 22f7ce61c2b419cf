"""Outlining: moving a bundle's vector work into routines, which bundles and programs share.

LLVM spends its time on vector operations, and most bundles differ only in their scalars. So the
work is cut at each stored vector, and what a piece reads from outside becomes its parameters.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence

from ipu_emu.engines.invariants import Invariants
from ipu_emu.engines.lowering import LoweredBundle
from ipu_lang.isa.ops import Op, OpClass
from ipu_lang.isa.subroutines import parameter
from ipu_lang.isa.values import MASK, Value, walk
from ipu_lang.records import record

_COSTS = {Op.TABLE: 5, Op.LIBM: 40, Op.CALL: 70}
_LARGE = 60
"""A routine of this many operations takes so long that a call adds nothing."""
_SMALL = 20
_INLINE_BUDGET = 400
"""The operations that one translation may inline."""


@record
class Routine:
    """Nodes are interned, so two routines that compute the same are equal."""

    parameters: tuple[Value, ...]
    results: tuple[Value, ...]


@record
class Call:
    routine: Routine
    arguments: tuple[Value, ...]
    results: tuple[Value, ...]
    cost: int


def plan_calls(
    steps: Mapping[int, LoweredBundle], innermost: Sequence[range]
) -> dict[int, list[Call]]:
    """Decide what each bundle calls. The shortest loops keep their work inline, for speed."""
    calls = {address: _calls(step) for address, step in steps.items()}
    small = {address: sum(c.cost for c in own if c.cost < _LARGE) for address, own in calls.items()}
    rest = [range(address, address + 1) for address in steps if small[address] <= _SMALL]
    inlined, budget = set[int](), _INLINE_BUDGET
    for group in (*innermost, *(rest if sum(small[r[0]] for r in rest) <= budget else ())):
        new = [address for address in group if address in steps and address not in inlined]
        if (cost := sum(small[address] for address in new)) <= budget:
            inlined.update(new)
            budget -= cost
    return {
        address: [call for call in own if call.cost >= _LARGE or address not in inlined]
        for address, own in calls.items()
    }


def _calls(step: LoweredBundle) -> list[Call]:
    """Cut a bundle's work into calls, each after those whose results it reads."""
    roots = [*step.values(), *step.guards]
    cuts = {store.value for store in step.stores if store.value.lanes}
    depths: dict[Value, int] = {}
    """For each node that is work or depends on some, how many stored vectors come before it."""
    invariants = Invariants.of_any_program()
    for node in walk(roots):
        if node.op.op_class is OpClass.REDUCTION and node in invariants:
            continue  # it is hoisted
        below = [depths[arg] + (arg in cuts) for arg in node.args if arg in depths]
        if below or _is_work(node):
            depths[node] = max(below, default=0)
    groups: list[tuple[list[Value], set[Value]]] = []
    for result in dict.fromkeys(_results(roots, depths)):
        results, nodes = [result], set(_own_nodes([result], depths, cuts))
        for other in list(groups):
            if depths[other[0][0]] == depths[result] and not nodes.isdisjoint(other[1]):
                groups.remove(other)
                results, nodes = other[0] + results, nodes | other[1]
        groups.append((results, nodes))
    groups.sort(key=lambda group: depths[group[0][0]])
    return [call_of(results, nodes) for results, nodes in groups]


def _is_work(node: Value) -> bool:
    """A view of a storage is only an address."""
    if node.op.op_class is OpClass.LEAF or (node.lanes and node.op in (Op.SLICE, Op.BITCAST)):
        return False
    reads_lanes = node.op.op_class in (OpClass.REDUCTION, OpClass.COMPOSITE)
    return bool(node.lanes) or node.kind is MASK or node.op is Op.TABLE or reads_lanes


def _results(roots: Sequence[Value], depths: Container[Value]) -> Iterator[Value]:
    """Leave out the scalar arithmetic at the top, which would join unrelated work, as flags do."""
    for node in roots:
        if node in depths:
            if node.lanes or node.op.op_class is not OpClass.LANE_WISE or _is_work(node):
                yield node
            else:
                yield from _results(node.args, depths)


def _own_nodes(results: Sequence[Value], depths: Container[Value], cuts: set[Value]) -> list[Value]:
    nodes = list(results)
    seen = set(results)
    for node in nodes:
        new = [arg for arg in node.args if arg in depths and arg not in cuts and arg not in seen]
        seen.update(new)
        nodes += new
    return nodes


def call_of(results: Sequence[Value], nodes: set[Value]) -> Call:
    """Make a routine of some nodes. Whatever else they read becomes its parameters."""
    copies: dict[Value, Value] = {}
    parameters: dict[Value, Value] = {}

    def copy(node: Value) -> Value:
        if node not in copies:
            if node in nodes:
                copies[node] = Value(
                    node.op, node.kind, node.lanes, tuple(map(copy, node.args)), node.attr
                )
            elif node.op is Op.CONST:
                copies[node] = node
            else:
                copies[node] = parameters[node] = parameter(len(parameters), node.kind, node.lanes)
        return copies[node]

    copied = tuple(map(copy, results))
    cost = sum(_COSTS.get(node.op, 1) for node in nodes if node.lanes)
    return Call(
        Routine(tuple(parameters.values()), copied), tuple(parameters), tuple(results), cost
    )
