"""Breakpoints in one run: where the machine must stop for them, and whether a stop is a hit.

Each stop costs as much as thousands of cycles, so a trap tells the machine all that it can: the
cycles in which it cannot fire, and a test on the registers that the engine makes by itself.
"""

from __future__ import annotations

import ast
import operator
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, reduce

from ipu_debug.breakpoints import Breakpoint, Data
from ipu_debug.cells import Cells
from ipu_debug.errors import DebugError
from ipu_debug.expressions import COMPARISONS, Expression, dotted
from ipu_debug.names import Names
from ipu_debug.source_map import SourceMap
from ipu_emu.driver import UNLIMITED
from ipu_emu.engines.step import contents
from ipu_emu.machine import Machine
from ipu_emu.stops import Stops, Watch
from ipu_lang.isa.values import Value, const, element, signed

NEVER = UNLIMITED

_EXACT = 1 << 33
_MIRRORED = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}


class Trap:
    """Hits are counted by the cycle, so a count is the same however the run got there."""

    def __init__(
        self,
        breakpoint: Breakpoint,
        machine: Machine,
        source_map: SourceMap,
        names_at: Callable[[int], Names],
        first_cycle: int,
    ) -> None:
        self.breakpoint, self._machine, self._names_at = breakpoint, machine, names_at
        self.addresses: frozenset[int] = frozenset()
        self.watches: tuple[Watch, ...] = ()
        self.earlier = 0
        """Its hits in the runs before this one."""
        target = breakpoint.target
        if isinstance(target, Data) and target.register in machine.revision.places:
            self.watches = tuple(
                machine.watch(target.register, s.start, len(s)) for s in target.spans
            )
        with suppress(DebugError):
            self.addresses = breakpoint.addresses(source_map)
        # Where every pass is a hit the machine counts them; otherwise each hit's cycle is kept.
        self._is_plain = bool(self.addresses) and not breakpoint.condition
        passed = machine.cycles < first_cycle and machine.pc in self.addresses
        self._passes_before = self._passes() + passed
        self._hit_cycles: list[int] = []

    def fires(self, address: int, *, is_new: bool) -> bool:
        """Whether to act at a stop for the bundle at `address`. Raises `DebugError`.

        A hit is counted only if `is_new`, which a search of the past is not.
        """
        condition, hits, now = self.breakpoint.condition, self.breakpoint.hits, self._machine.cycles
        if condition and not condition.holds(self._names_at(address)):
            return False
        if hits and not self._is_plain:
            at = bisect_left(self._hit_cycles, now)
            if self._hit_cycles[at : at + 1] != [now]:
                if not is_new:
                    return False
                self._hit_cycles.insert(at, now)
        return not hits or hits.accepts(self.earlier + self.count() + 1)

    def count(self) -> int:
        """The hits before the present cycle."""
        if self._is_plain:
            return self._passes() - self._passes_before
        return bisect_left(self._hit_cycles, self._machine.cycles)

    def forget_future(self) -> None:
        del self._hit_cycles[bisect_left(self._hit_cycles, self._machine.cycles + 1) :]

    def restart(self) -> None:
        self._passes_before, self._hit_cycles = self._passes(), []

    def wakes_at(self) -> int:
        """The first cycle, from the present on, at which it may fire."""
        now, hits = self._machine.cycles, self.breakpoint.hits
        if hits and self._is_plain:
            next_hit = self.earlier + self.count() + 1
            first = hits.first_from(next_hit)
            return NEVER if first is None else now + first - next_hit
        return max(now, self._cycles.start) if now < self._cycles.stop else NEVER

    @cached_property
    def guards(self) -> dict[int, Value]:
        """By address, a test that holds whenever the condition does, where one can be made."""
        guards = {}
        for address in self.addresses if self.breakpoint.condition else ():
            if tests := list(self._register_tests(self._names_at(address))):
                guards[address] = reduce(operator.and_, tests)
        return guards

    def _passes(self) -> int:
        return sum(self._machine.runs[address] for address in self.addresses)

    @cached_property
    def _cycles(self) -> range:
        """Those that the condition's comparisons of `cycle` with numbers allow."""
        start, stop, condition = 0, NEVER, self.breakpoint.condition
        for left, op, right in condition.terms() if condition and self.addresses else ():
            relation = type(op)
            if dotted(right) == "cycle":
                left, relation, right = right, _MIRRORED.get(relation, relation), left
            bound = _literal(right, self._names_at(0))
            if dotted(left) == "cycle" and bound is not None:
                if relation in (ast.Eq, ast.GtE, ast.Gt):
                    start = max(start, bound + (relation is ast.Gt))
                if relation in (ast.Eq, ast.LtE, ast.Lt):
                    stop = min(stop, bound + (relation is not ast.Lt))
        return range(start, stop)

    def _register_tests(self, names: Names) -> Iterator[Value]:
        assert self.breakpoint.condition
        for left, op, right in self.breakpoint.condition.terms():
            a, b = _scalar(left, names), _scalar(right, names)
            if a is not None and b is not None and type(op) in COMPARISONS:
                compare = {ast.Eq: Value.eq, ast.NotEq: Value.ne}.get(type(op))
                yield (compare or COMPARISONS[type(op)])(a, b)


def stops_for(traps: Sequence[Trap], goal: frozenset[int], caught: frozenset[str]) -> Stops:
    return Stops(
        addresses=goal.union(*(trap.addresses - trap.guards.keys() for trap in traps)),
        breaks="break" in caught,
        findings="finding" in caught,
        watches=tuple(watch for trap in traps for watch in trap.watches),
        conditions=tuple(guard for trap in traps for guard in trap.guards.items()),
    )


def _scalar(node: ast.expr, names: Names) -> Value | None:
    """A 32-bit register, a constant, or a sum or difference of them, for an engine."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        a, b = _scalar(node.left, names), _scalar(node.right, names)
        if a is not None and b is not None:
            return a + b if isinstance(node.op, ast.Add) else a - b
    name = dotted(node)
    found = names.lookup(name) if name and name not in ("pc", "cycle") else _literal(node, names)
    if isinstance(found, int):
        return const(int(found)) if abs(found) < _EXACT else None
    place = names.place_of(found)
    is_word = isinstance(found, Cells) and found.format.dtype == "int32" and not found.shape
    if is_word and place and place.is_scalar:
        return signed(element(contents(names.machine.storage(place.name)), place.start))
    return None


def _literal(node: ast.expr, names: Names) -> int | None:
    """The value of an integer expression with no name in it."""
    if not any(isinstance(part, ast.Name) for part in ast.walk(node)):
        with suppress(DebugError):
            if isinstance(value := Expression("", node).evaluate(names), int):
                return value
    return None
