"""One run under the debugger: step, continue and their reverse forms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ipu_debug.breakpoints.model import Breakpoint, Breakpoints, watched
from ipu_debug.core.events import AT_START, STEPPED, Event, Work, finish
from ipu_debug.core.focus import site_of
from ipu_debug.core.history import CheckpointBudget, History
from ipu_debug.core.run_until import Search
from ipu_debug.errors import DebugError
from ipu_debug.run import Run
from ipu_debug.sources.sites import Site
from ipu_debug.sources.source_map import Level, SourceMap
from ipu_debug.state_slice import Array, StateSlice, plain
from ipu_debug.values.expressions import value_of
from ipu_debug.values.formatting import text_of
from ipu_debug.values.names import NameResolver
from ipu_emu.cases import judge
from ipu_emu.core.stops import Stop
from ipu_lang.templates import Frame


class Debugger:
    def __init__(
        self,
        run: Run,
        breakpoints: Breakpoints,
        log: Callable[[str], object],
        source_map: SourceMap | None = None,
        allowance: CheckpointBudget | None = None,
    ) -> None:
        self.run, self.machine, self.breakpoints, self.log = run, run.machine, breakpoints, log
        source_map = source_map or SourceMap(run.program)
        self._search = Search(run, breakpoints, log, source_map, allowance)
        self.event: Event | None = None
        """Why it stands here. None once it moves, and after an edit."""
        self.previous: dict[str, Array] = {}
        """The registers at the stop before this one."""
        self._latest: dict[str, Array] = {}
        self._limit = self._search.limit
        self._mismatch_shown = False
        self._site: Site | None = None

    @property
    def history(self) -> History:
        return self._search.history

    @property
    def source_map(self) -> SourceMap:
        return self._search.source_map

    def use(self, source_map: SourceMap) -> None:
        """Show another source for the same machine code."""
        self._search.use(source_map)
        self._site = None

    def close(self) -> None:
        self._search.close()

    # ---- Looking

    @property
    def site(self) -> Site:
        """The instruction that the stop is about, which the stack and the names follow."""
        return self._site or self.source_map.site(self.machine.pc)

    def stack(self) -> list[Level]:
        return self.source_map.stack(self.site)

    def names(self, level: int = 0) -> NameResolver:
        return NameResolver(self.run, self.source_map, self.site, level)

    def registers(self) -> dict[str, StateSlice]:
        names, registers = self.names(), self.machine.revision.registers
        return {p.name: names.cells(p) for r in registers if not r.memory for p in r.places}

    def changed(self, register: str) -> list[int]:
        """The lanes that differ from the stop before. A scalar has the one lane 0."""
        now = self.names().cells(self.machine.place(register)).read()
        before = self.previous.get(register, now)
        differs = (now != before) & ((now == now) | (before == before))
        return list(np.flatnonzero(differs).tolist())

    @property
    def outcome(self) -> Stop | None:
        """What to tell the host, if the run can go no further."""
        if self.machine.halted:
            return Stop("halted")
        if self.machine.cycles >= self._limit:
            return Stop("limit")
        return Stop("fault", self.event.fault) if self.event and self.event.fault else None

    # ---- Editing

    def assign(self, target: str, value: str, names: NameResolver) -> object:
        """Set `pc` or some state to an expression's value, and give what it then holds."""
        if target.strip() == "pc":
            return self.jump(names.number(value))
        cells = names.evaluate(target)
        if not isinstance(cells, StateSlice):
            raise DebugError(f"`{target.strip()}` cannot be set: it is not a register or memory")
        self.write(cells, cells.encoded(value_of(names.evaluate(value))))
        return cells

    def jump(self, address: int) -> int:
        capacity = self.machine.revision.capacity
        if not 0 <= address <= capacity:
            raise DebugError(f"`pc` must be from 0 to {capacity}")
        with self.changing_course() as history:
            self.machine.pc, self._site = address, None
            history.edited()
        return address

    def write(self, cells: StateSlice, data: Array) -> None:
        machine = self.machine
        for index, fixed in machine.revision.fixed_crs.items() if cells.register == "cr" else ():
            if cells.span.start < 4 * index + 4 and 4 * index < cells.span.stop:
                raise DebugError(f"cr{index} is fixed at {fixed} in {machine.revision.name}")
        with self.changing_course() as history:
            cells.write(data)
            history.edited(cells.register, cells.span)

    @contextmanager
    def changing_course(self) -> Iterator[History]:
        """Around an edit of the machine, of which the block tells the history."""
        checks = self.history.checks
        was_checked, pc = checks.is_on, self.machine.pc
        yield self.history
        if self.machine.pc != pc:
            self._site = None
        self.event, self._mismatch_shown = None, False
        self._search.forget_future()
        if was_checked and not checks.is_on:
            self.log(
                "The run-time checks are off for the rest of this run, as its history changed."
            )

    # ---- Moving forwards. None means that the run is over, with its `outcome`.

    def stopped(self, event: Event) -> Event:
        """End a move here. A front calls this itself for a move that it abandons."""
        is_past = event.site is not None and event.site.has_run
        if not is_past:  # or else the next bundle is not shown yet, and its breakpoints must wait
            if event.reason in ("entry", "step", "pause", "watch", "finding"):
                self._search.examine()
            self._search.examined = self.machine.cycles
        if self.machine.bundle() is None and not is_past:
            self._site = self.source_map.site(finish(self._find_last_bundle()))
        else:
            self._site = site_of(event, self.machine, self.source_map)
        self.event = event
        latest = {name: cells.read() for name, cells in self.registers().items()}
        self.previous, self._latest = self._latest or latest, latest
        self._search.count_hits()
        return event

    def resume(self) -> Work[Event | None]:
        if self.event and self.outcome:
            return None
        return (yield from self._conclude((yield from self.advance(self._limit))))

    def step(self, *, over: bool = False) -> Work[Event | None]:
        """Run one bundle, and with `over` stop in front of any call that this leads into.

        From there, a step runs the whole call with `over`, and otherwise only enters it. Without
        `over` it also enters each later call in the bundle, before that runs.
        """
        if self.event and self.event.reason == "halt":
            return None
        machine, source_map, site = self.machine, self.source_map, self.site
        if not over and (inner := self._next_call(site)):
            return self.select(inner)
        if site.has_run and machine.bundle() and not self.outcome:
            event = yield from self._conclude(None)
        elif source_map.is_optimized:  # its calls are interleaved, so none can be stepped over
            authored = frozenset(other.address for other in source_map.authored)
            return (yield from self._run_bundles(authored))
        elif site.unentered:
            event = yield from self._run_bundles(source_map.outside(site.calls[-site.unentered]))
        else:
            event = yield from self._run_bundles()
        return self._staying_in(site.entered, event) if over else event

    def step_bundle(self) -> Work[Event | None]:
        """Run one bundle, whichever of its instructions or calls is shown."""
        if self.event and self.event.reason == "halt":
            return None
        return (yield from self._run_bundles())

    def step_out(self) -> Work[Event | None]:
        """Run until the present macro call is left; outside any, to the end of the run."""
        calls = self.site.entered
        beyond = self.source_map.outside(calls[-1]) if calls else frozenset[int]()
        if self.site.has_run and self.machine.pc in beyond:
            return (yield from self.step(over=True))
        event = yield from self.advance(self._limit, beyond)
        if event and event.reason == "halt" and not calls:
            return self.stopped(event)
        return self._staying_in(calls, (yield from self._conclude(event)))

    def select(self, site: Site) -> Event:
        """Show another instruction of the next bundle. A fault or a finding there still stands."""
        event = self.event if self.event and self.event.cause != self.event.reason else STEPPED
        self._search.examine()
        self.event, self._site = event, site
        return event

    def _next_call(self, site: Site) -> Site | None:
        """Find where Step Into leads without running the bundle."""
        if site.unentered:
            return replace(site, unentered=site.unentered - 1)
        sites = self.source_map.sites(site.address)
        if site.has_run or site.address != self.machine.pc or self.outcome:
            return None
        at = next((at for at, other in enumerate(sites) if other.entry is site.entry), len(sites))
        later = (other for other in sites[at + 1 :] if not other.is_added)
        return next((other for other in later if not set(other.calls) <= set(site.calls)), None)

    def _run_bundles(self, goal: frozenset[int] | None = None) -> Work[Event | None]:
        """Run one bundle, or at least one up to a `goal`, and pass any empty cells."""
        machine = self.machine
        self._search.examined = machine.cycles
        until = machine.cycles + 1 if goal is None else self._limit
        event = yield from self.advance(until, goal or frozenset())
        if event is None and machine.bundle() is None:
            event = yield from self.advance(self._limit)
        return (yield from self._conclude(event))

    def _staying_in(self, calls: list[Frame], event: Event | None) -> Event | None:
        """A call has no bundle of its own, so its line stands for the first of its body."""
        if event and event.reason == "step":
            unentered = sum(call not in calls for call in self.site.calls)
            self._site = replace(self.site, unentered=unentered)
        return event

    def advance(self, until: int, goal: frozenset[int] = frozenset()) -> Work[Event | None]:
        """Run to a breakpoint, to one of the bundles in `goal`, or to the end; None at `until`."""
        self.event = self._site = None
        return (yield from self._search.forwards(until, goal))

    def _conclude(self, event: Event | None) -> Work[Event | None]:
        caught = self.breakpoints.caught
        self.event = event = event or STEPPED
        judges = event.reason == "halt" and "mismatch" in caught and not self._mismatch_shown
        if judges and (mismatch := (yield from self._back_to_mismatch())):
            return mismatch
        if event.reason in ("halt", "fault") and event.reason not in caught:
            self._search.count_hits()
            return None
        return self.stopped(event)

    # ---- Moving backwards

    def step_back(self) -> Work[Event]:
        if self.machine.cycles == self.history.start:
            return self._landed(AT_START)
        yield from self.history.back()
        if self.machine.bundle() is None:
            yield from self._back_to_bundle()
        return self._landed(STEPPED)

    def reverse(self) -> Work[Event]:
        """Run back to a breakpoint, to the writer of a watched value, or to the start."""
        self.event = None
        return self._landed((yield from self._search.backwards()) or AT_START)

    def go_to(self, cycle: int) -> Work[Event]:
        """Go to the moment when that many cycles are complete, passing any breakpoint."""
        self.event = None
        yield from self.history.seek(min(cycle, self._limit))
        return self._landed(self._search.end() or STEPPED)

    def restart(self) -> None:
        with self.changing_course():
            self._search.restart()
            self._site = None

    def back_to_write(self, text: str, cells: StateSlice) -> Work[Event]:
        """Run back to the bundle that last wrote some state, or stay if none did."""
        before, site, value = self.event, self._site, text_of(cells)
        if writer := (yield from self._back_to_write(cells)):
            change = f"it goes from {text_of(cells)} to {value}"
            answer = f"This bundle wrote {text} last: {change}."
            return self._landed(Event("write", answer, site=writer))
        answer = f"No bundle has written {text} since the run began."
        kept = before if before and before.reason in ("fault", "halt") else Event("write")
        self.stopped(replace(kept, site=site))
        return replace(kept, text=answer)

    def find_mismatch(self) -> Work[Event]:
        """Run to the end, and back to the store that left the first wrong element."""
        if not (self.run.case and self.run.case.expect):
            raise DebugError("the case has no `expect`, so there is nothing to compare")
        return self._find_mismatch()

    def _find_mismatch(self) -> Work[Event]:
        yield from self.history.seek(self._limit)
        end = self._search.end()
        assert end
        if end.reason == "halt":
            end = replace(end, text=f"{end.text} Every result is as expected.")
            return (yield from self._back_to_mismatch()) or self._landed(end)
        return self._landed(end)

    def _back_to_mismatch(self) -> Work[Event | None]:
        verdicts = judge(self.machine, self.run.case) if self.run.case else ()
        verdict = next((verdict for verdict in verdicts if not verdict.passed), None)
        if verdict is None:
            return None
        self._mismatch_shown, address = True, verdict.first[0].address
        array = self.run.arrays.get(verdict.region.name)
        span = range(address, address + (array.format.size if array else 1))
        element = StateSlice.run(self.machine, "xmem", span, plain("uint8"))
        found = yield from self._back_to_write(element)
        culprit = "This bundle stored it." if found else "No bundle stored it."
        text = f"{verdict.headline}; the first is {next(verdict.lines())}. {culprit}"
        return self._landed(Event("mismatch", text, site=found))

    def _back_to_write(self, cells: StateSlice) -> Work[Site | None]:
        self.event, now = None, self.machine.cycles
        if write := (yield from self._search.backwards([Breakpoint(watched("", cells))])):
            return write.site
        yield from self.history.seek(now)
        return None

    def _back_to_bundle(self) -> Work[None]:
        yield from self._search.backwards([], frozenset(range(len(self.machine.words))))

    def _find_last_bundle(self) -> Work[int]:
        now = self.machine.cycles
        yield from self._back_to_bundle()
        address = self.machine.pc
        yield from self.history.seek(now)
        return address

    def _landed(self, event: Event) -> Event:
        self._search.examined = self.machine.cycles
        return self.stopped(event)
