"""Running forwards or backwards to the next breakpoint hit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import count
from typing import Literal

from ipu_debug.breakpoints.binding import BoundBreakpoint, stops_for
from ipu_debug.breakpoints.model import Breakpoint, Breakpoints, DataLocation
from ipu_debug.core.events import STEPPED, Event, Work, finish
from ipu_debug.core.focus import actual_writes, possible_writes
from ipu_debug.core.history import CheckpointBudget, History
from ipu_debug.errors import DebugError
from ipu_debug.run import Run
from ipu_debug.sources.sites import Site
from ipu_debug.sources.source_map import SourceMap
from ipu_debug.values.formatting import interpolated
from ipu_debug.values.names import NameResolver

_NAMES_KEPT = 4096
_serials = count()


class Search:
    """Only a search forwards acts on what it passes: it counts hits, and prints logpoints."""

    def __init__(
        self,
        run: Run,
        breakpoints: Breakpoints,
        log: Callable[[str], object],
        source_map: SourceMap,
        allowance: CheckpointBudget | None,
    ) -> None:
        self._run, self._machine, self._breakpoints, self._log = run, run.machine, breakpoints, log
        self._allowance, self._serial = allowance, next(_serials)
        self.limit = run.machine.cycles + run.max_cycles
        self.examined = -1
        """The cycle whose breakpoints have had their turn."""
        self.use(source_map)

    def use(self, source_map: SourceMap) -> None:
        self.source_map, self._traps = source_map, dict[int, BoundBreakpoint]()
        run = self._run  # a cycle through `self` would keep the machine's memory after its run
        self._names_at = lru_cache(_NAMES_KEPT)(lambda site: NameResolver(run, source_map, site))

    @cached_property
    def history(self) -> History:
        return History(self._machine, self._allowance)

    def close(self) -> None:
        self.count_hits()
        if "history" in vars(self):
            self.history.close()

    def forwards(self, until: int, goal: frozenset[int]) -> Work[Event | None]:
        """Run to a hit, to one of the bundles in `goal`, or to the end; None at `until`."""
        resume = self.examined == self._machine.cycles
        return self._first_hit(until, None, goal, resume=resume, is_new=True)

    def backwards(
        self, only: Sequence[Breakpoint] | None = None, goal: frozenset[int] = frozenset()
    ) -> Work[Event | None]:
        """Go to the last hit before the present, or to the start. A write is hit before it."""
        machine, history = self._machine, self.history
        traps = None if only is None else list(map(self._trap, only))
        end = machine.cycles
        last: tuple[int, Event] | None = None
        while last is None and end > history.start:
            low, high = history.checkpoint_before(end), end
            end = low
            # There may be millions of hits between two checkpoints: bisect, rather than visit each.
            while low < high:
                probe = (low + high) // 2 if last else low
                yield from history.seek(probe)
                history.mark()
                event = yield from self._first_hit(high, traps, goal, resume=False, is_new=False)
                if event is None:
                    high = probe
                else:
                    last = machine.cycles - (event.reason == "watch"), event
                    low = last[0] + 1
                yield
        yield from history.seek(last[0] if last else history.start)
        if last and last[1].site:
            return replace(last[1], site=replace(last[1].site, has_run=False))
        return last[1] if last else None

    def end(self) -> Event | None:
        """Why the run can go no further, if so."""
        machine = self._machine
        if machine.halted:
            return Event("halt", f"The run ended after {machine.cycles} cycles.")
        fault = self.history.fault
        if machine.cycles >= self.limit:
            fault = machine.limit_fault(self._run.max_cycles)
        return Event("fault", fault.message, fault=fault) if fault else None

    def examine(self) -> None:
        """Give the next bundle's breakpoints their turn, at a stop that is not for them."""
        if self.examined != self._machine.cycles:
            self._arrival(self._bound(), breaks=False, is_new=True)

    def count_hits(self) -> None:
        """Tell the breakpoints, so that the next run counts on from there."""
        for trap in self._traps.values():
            if trap.breakpoint.hits:
                trap.breakpoint.counted[self._serial] = max(trap.count(), 0)

    def forget_future(self) -> None:
        for trap in self._traps.values():
            trap.forget_future()

    def restart(self) -> None:
        self.history.restart()
        self.examined = -1
        for trap in self._traps.values():
            trap.restart()

    def _first_hit(
        self,
        until: int,
        only: Sequence[BoundBreakpoint] | None,
        goal: frozenset[int],
        *,
        resume: bool,
        is_new: bool,
    ) -> Work[Event | None]:
        """Of the user's breakpoints, or of `only` these."""
        machine, checks = self._machine, self.history.checks
        while True:
            traps, now = self._bound() if only is None else only, machine.cycles
            caught = self._breakpoints.caught if only is None else frozenset()
            if "finding" in caught and not resume and (event := checks.event()):
                return event
            waking = [(trap.wakes_at(), trap) for trap in traps]
            awake = [trap for cycle, trap in waking if cycle == now]
            end = min(until, self.limit, checks.next_cycle(), *(c for c, _ in waking if c > now))
            stops = stops_for(awake, goal, caught, resume=resume)
            cycles = min(end - now, 1) if resume and stops.watches else end - now
            stop = self.history.run(cycles, stops, resume=resume)
            resume &= machine.cycles == now
            if stop.reason == "finding":
                return checks.event()
            if stop.reason in ("address", "break"):
                event = self._arrival(traps, "break" in caught, is_new=is_new)
                if event or machine.pc in goal:
                    return event or STEPPED
                resume = True
            elif stop.writer is not None:
                written = [trap for trap in traps if set(trap.watches) & set(stop.watches)]
                if event := self._hit("watch", written, stop.writer, is_new=is_new):
                    return event
            elif is_new and (event := self.end()):
                return event
            elif machine.cycles >= until or stop.reason in ("halted", "fault"):
                return None
            yield

    def _arrival(
        self, traps: Sequence[BoundBreakpoint], breaks: bool, *, is_new: bool
    ) -> Event | None:
        machine, bundle = self._machine, self._machine.bundle()
        self.examined = machine.cycles
        here = [trap for trap in traps if machine.pc in trap.addresses]
        event = self._hit("breakpoint", here, machine.pc, is_new=is_new)
        if not event and breaks and bundle and machine.evaluate(bundle.pause)[0]:
            return Event("break", "A `break` instruction.")
        return event

    def _hit(
        self,
        reason: Literal["breakpoint", "watch"],
        traps: Iterable[BoundBreakpoint],
        address: int,
        *,
        is_new: bool,
    ) -> Event | None:
        hit, texts, stop = [], [], None
        for trap in traps:
            breakpoint, sites = trap.breakpoint, trap.sites.get(address)
            sites = sites or [self._writer(address, trap)]
            try:
                holding = [site for site in sites if trap.holds_at(site)]
                if not (holding and trap.fires(is_new=is_new)):
                    continue
            except DebugError as error:
                holding = sites
                texts.append(f"The breakpoint's condition failed: {error}.")
            else:
                if breakpoint.log is not None:
                    for site in holding if is_new else ():
                        self._log(interpolated(breakpoint.log, self._names_at(site)))
                    continue
            site = holding[0]
            if isinstance(breakpoint.target, DataLocation):
                site = self._writer(address, trap, is_exact=True)
                texts.append(_written_by(site, breakpoint.target, is_new))
            stop = stop or site
            hit.append(breakpoint)
        return Event(reason, " ".join(texts), tuple(hit), site=stop) if hit else None

    def _writer(self, address: int, trap: BoundBreakpoint, *, is_exact: bool = False) -> Site:
        """Find the instruction that has just written what a breakpoint watches.

        Only the state before a bundle tells two stores apart, and going back costs a replay.
        """
        machine, now = self._machine, self._machine.cycles
        writes = possible_writes(machine, address, trap.watches)
        if is_exact and len({write.slot for write in writes}) > 1:
            finish(self.history.back())
            writes = actual_writes(machine, trap.watches)
            finish(self.history.seek(now))
        site = self.source_map.site(address, writes[-1].slot if writes else None)
        return replace(site, has_run=True)

    def _bound(self) -> list[BoundBreakpoint]:
        known = self._traps
        self._traps = {b.id: known.get(b.id) or self._trap(b) for b in self._breakpoints}
        for trap in self._traps.values():
            if trap.breakpoint.hits:
                counted = trap.breakpoint.counted.items()
                trap.earlier = sum(hits for serial, hits in counted if serial < self._serial)
        return list(self._traps.values())

    def _trap(self, breakpoint: Breakpoint) -> BoundBreakpoint:
        return BoundBreakpoint(
            breakpoint, self._machine, self.source_map, self._names_at, self.examined + 1
        )


def _written_by(site: Site, data: DataLocation, is_past: bool) -> str:
    if not is_past:
        return f"This bundle writes {data.text}."
    line = f", line {site.origin.span.line}" if site.origin else ""
    return f"{data.text} was written by bundle {site.address}{line}."
