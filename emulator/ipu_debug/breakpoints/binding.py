"""Binding of breakpoints to the addresses of one run, and deciding whether a stop is a hit.

Each stop costs as much as thousands of cycles, so a trap tells the machine all that it can: the
cycles in which it cannot fire, and a test on the registers that the engine makes by itself.
"""

from __future__ import annotations

import ast
import operator
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, reduce

from ipu_debug.breakpoints.engine_guards import condition_guard, literal, write_guards
from ipu_debug.breakpoints.model import Breakpoint, DataLocation
from ipu_debug.errors import DebugError
from ipu_debug.sources.sites import Site
from ipu_debug.sources.source_map import SourceMap
from ipu_debug.values.expressions import dotted
from ipu_debug.values.names import NameResolver
from ipu_emu.core.driver import UNLIMITED
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stops, Watch
from ipu_lang.isa.values import Value

NEVER = UNLIMITED

_MIRRORED = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}


class BoundBreakpoint:
    """Hits are counted by the cycle, so a count is the same however the run got there."""

    def __init__(
        self,
        breakpoint: Breakpoint,
        machine: Machine,
        source_map: SourceMap,
        names_at: Callable[[Site], NameResolver],
        first_cycle: int,
    ) -> None:
        self.breakpoint, self._machine, self._names_at = breakpoint, machine, names_at
        self.sites: dict[int, list[Site]] = {}
        """By address. A bundle has several if it holds several calls of one macro."""
        self.watches: tuple[Watch, ...] = ()
        self.earlier = 0
        """Its hits in the runs before this one."""
        target = breakpoint.target
        if isinstance(target, DataLocation) and target.register in machine.revision.places:
            self.watches = tuple(
                machine.watch(target.register, s.start, len(s)) for s in target.spans
            )
        with suppress(DebugError):
            for site in breakpoint.sites(source_map):
                self.sites.setdefault(site.address, []).append(site)
        self.addresses = frozenset(self.sites)
        # Where every pass is a hit the machine counts them; otherwise each hit's cycle is kept.
        self._is_plain = bool(self.addresses) and not breakpoint.condition
        passed = machine.cycles < first_cycle and machine.pc in self.addresses
        self._passes_before = self._passes() + passed
        self._hit_cycles: list[int] = []

    def holds_at(self, site: Site) -> bool:
        """Test the condition with the names of an instruction. Raises `DebugError`."""
        condition = self.breakpoint.condition
        return condition is None or condition.holds(self._names_at(site))

    def fires(self, *, is_new: bool) -> bool:
        """Whether to act at a stop where the condition holds.

        A hit is counted only if `is_new`, which a search of the past is not.
        """
        hits, now = self.breakpoint.hits, self._machine.cycles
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
        condition = self.breakpoint.condition
        if condition is None:
            return {}
        guards = {}
        for address, sites in self.sites.items():
            made = (condition_guard(condition.tree, self._names_at(site)) for site in sites)
            known = [guard for guard in made if guard is not None]
            if len(known) == len(sites):
                guards[address] = reduce(operator.or_, known)
        return guards

    @cached_property
    def write_guards(self) -> dict[int, Value]:
        return write_guards(self._machine, self.watches)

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
            bound = literal(right, self._names_at(Site(0)))
            if dotted(left) == "cycle" and bound is not None:
                if relation in (ast.Eq, ast.GtE, ast.Gt):
                    start = max(start, bound + (relation is ast.Gt))
                if relation in (ast.Eq, ast.LtE, ast.Lt):
                    stop = min(stop, bound + (relation is not ast.Lt))
        return range(start, stop)


def stops_for(
    traps: Sequence[BoundBreakpoint], goal: frozenset[int], caught: frozenset[str], *, resume: bool
) -> Stops:
    """A machine watches coarsely, so guards stop it before a write that it would be slow to find.

    With `resume` it watches everything, which is meant for the one bundle that it stopped before.
    """
    in_xmem = sum(watch.storage == "xmem" for trap in traps for watch in trap.watches)
    guarded = [t for t in traps if t.watches and (t.watches[0].storage != "xmem" or in_xmem > 1)]
    watching = traps if resume else [trap for trap in traps if trap not in guarded]
    guards = [*(trap.guards for trap in traps), *(trap.write_guards for trap in guarded)]
    return Stops(
        addresses=goal.union(*(trap.addresses - trap.guards.keys() for trap in traps)),
        breaks="break" in caught,
        findings="finding" in caught,
        watches=tuple(watch for trap in watching for watch in trap.watches),
        conditions=tuple(guard for by_address in guards for guard in by_address.items()),
    )
