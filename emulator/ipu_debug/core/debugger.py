"""One run under the debugger: step, continue and their reverse forms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ipu_debug.breakpoints.model import Breakpoint, Breakpoints, watched
from ipu_debug.core.events import AT_START, STEPPED, Event, Work, finish
from ipu_debug.core.history import CheckpointBudget, History
from ipu_debug.core.run_until import Search
from ipu_debug.errors import DebugError
from ipu_debug.run import Run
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
        self._last_bundle: int | None = None
        self._unentered = 0
        """How many calls around the bundle a step has stopped in front of, as if still outside."""

    @property
    def history(self) -> History:
        return self._search.history

    @property
    def source_map(self) -> SourceMap:
        return self._search.source_map

    def use(self, source_map: SourceMap) -> None:
        """Show another source for the same machine code."""
        self._search.use(source_map)
        self._unentered = 0

    def close(self) -> None:
        self._search.close()

    # ---- Looking

    def stack(self) -> list[Level]:
        """At the instruction to blame, or else at the bundle. After a halt, at the last one."""
        problem = self.event and (self.event.fault or self.event.finding)
        address, listing = self.machine.pc, self.source_map.listing
        if problem and listing and listing is self.run.program.listing and problem.origin:
            return self.source_map.stack(address, problem.origin)
        if self.machine.bundle() is None and self._last_bundle is not None:
            address = self._last_bundle
        return self.source_map.stack(address)[self._unentered :]

    def names(self, level: int = 0, address: int | None = None) -> NameResolver:
        levels = self.stack() if address is None else self.source_map.stack(address)
        return NameResolver(self.run, self.source_map, levels[min(level, len(levels) - 1) :])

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
            self.machine.pc, self._unentered = address, 0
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
        was_checked = checks.is_on
        yield self.history
        self.event, self._mismatch_shown = None, False
        self._search.forget_future()
        if was_checked and not checks.is_on:
            self.log(
                "The run-time checks are off for the rest of this run, as its history changed."
            )

    # ---- Moving forwards. None means that the run is over, with its `outcome`.

    def stopped(self, event: Event) -> Event:
        """End a move here. A front calls this itself for a move that it abandons."""
        self._unentered = 0
        if event.reason in ("entry", "step", "pause", "watch", "finding"):
            self._search.examine()
        if self.machine.bundle() is None:
            self._last_bundle = finish(self._find_last_bundle())
        self.event, self._search.examined = event, self.machine.cycles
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

        From there, a step runs the whole call with `over`, and otherwise only enters it.
        """
        if self.event and self.event.reason == "halt":
            return None
        machine, unentered = self.machine, self._unentered
        if unentered and not over:
            entered = self.stopped(STEPPED)
            self._unentered = unentered - 1
            return entered
        calls, self._search.examined = self.source_map.calls(machine.pc), machine.cycles
        depth = len(calls) - unentered
        if unentered:
            event = yield from self.advance(self._limit, self.source_map.outside(calls[depth]))
        else:
            event = yield from self.advance(machine.cycles + 1)
        if event is None and machine.bundle() is None:
            event = yield from self.advance(self._limit)
        event = yield from self._conclude(event)
        return self._staying_in(calls[:depth], event) if over else event

    def step_bundle(self) -> Work[Event | None]:
        """Run one bundle, even from the line of a call."""
        self._unentered = 0
        return self.step()

    def step_out(self) -> Work[Event | None]:
        """Run until the present macro call is left; outside any, to the end of the run."""
        calls = self.source_map.calls(self.machine.pc)[: -self._unentered or None]
        beyond = self.source_map.outside(calls[-1]) if calls else frozenset[int]()
        event = yield from self.advance(self._limit, beyond)
        if event and event.reason == "halt" and not calls:
            return self.stopped(event)
        return self._staying_in(calls, (yield from self._conclude(event)))

    def _staying_in(self, calls: list[Frame], event: Event | None) -> Event | None:
        """A call has no bundle of its own, so its line stands for the first of its body."""
        if event and event.reason == "step":
            self._unentered = sum(c not in calls for c in self.source_map.calls(self.machine.pc))
        return event

    def advance(self, until: int, goal: frozenset[int] = frozenset()) -> Work[Event | None]:
        """Run to a breakpoint, to one of the bundles in `goal`, or to the end; None at `until`."""
        self.event, self._unentered = None, 0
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

    def back_to_write(self, text: str, cells: StateSlice) -> Work[Event]:
        """Run back to the bundle that last wrote some state, or stay if none did."""
        before, value = self.event, text_of(cells)
        if (yield from self._back_to_write(cells)):
            change = f"it goes from {text_of(cells)} to {value}"
            return self._landed(Event("write", f"This bundle wrote {text} last: {change}."))
        self.log(f"No bundle has written {text} since the run began.")
        return self._landed(before if before and before.reason in ("fault", "halt") else STEPPED)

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
        return self._landed(Event("mismatch", text))

    def _back_to_write(self, cells: StateSlice) -> Work[bool]:
        self.event, now = None, self.machine.cycles
        if (yield from self._search.backwards([Breakpoint(watched("", cells))])):
            return True
        yield from self.history.seek(now)
        return False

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
