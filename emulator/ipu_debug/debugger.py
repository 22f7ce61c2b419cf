"""One run under the debugger, and the ways to move through it."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import count
from typing import Literal, TypeVar

import numpy as np

from ipu_debug.breakpoints import Breakpoint, Breakpoints, Data
from ipu_debug.cells import Array, Cells, plain
from ipu_debug.errors import DebugError
from ipu_debug.expressions import value_of
from ipu_debug.formatting import interpolated, text_of
from ipu_debug.history import Allowance, History
from ipu_debug.names import Names
from ipu_debug.runs import Run
from ipu_debug.source_map import Level, SourceMap
from ipu_debug.traps import NEVER, Trap, stops_for
from ipu_emu.cases import judge
from ipu_emu.faults import Fault
from ipu_emu.stops import Stop

_T = TypeVar("_T")
Work = Generator[None, None, _T]
"""Yields after each slice. If it is dropped there, the run is at some moment of its history."""

Reason = Literal[
    "entry", "step", "pause", "breakpoint", "watch", "break", "write", "fault", "mismatch", "halt"
]

_serials = count()


@dataclass(frozen=True)
class Event:
    """Why a move ended."""

    reason: Reason
    text: str = ""
    breakpoints: tuple[Breakpoint, ...] = ()
    fault: Fault | None = None


STEPPED = Event("step")


class Debugger:
    def __init__(
        self,
        run: Run,
        breakpoints: Breakpoints,
        log: Callable[[str], object],
        source_map: SourceMap | None = None,
        allowance: Allowance | None = None,
    ) -> None:
        self.run, self.machine, self.breakpoints, self.log = run, run.machine, breakpoints, log
        self.source_map = source_map or SourceMap(run.program, run.case)
        self.event: Event | None = None
        """Why it stands here. None once it moves, and after an edit."""
        self.previous: dict[str, Array] = {}
        """The registers at the stop before this one."""
        self._latest: dict[str, Array] = {}
        self._allowance, self._serial = allowance, next(_serials)
        self._limit = self.machine.cycles + run.max_cycles
        self._traps: dict[int, Trap] = {}
        self._examined = -1
        """The cycle whose breakpoints have had their turn."""
        self._mismatch_shown = False
        self._last_bundle: int | None = None
        self._names_at = cache(lambda address: self.names(address=address))

    @cached_property
    def history(self) -> History:
        return History(self.machine, self._allowance)

    def close(self) -> None:
        self.count_hits()
        if "history" in vars(self):
            self.history.close()

    def use(self, source_map: SourceMap) -> None:
        """Show another source for the same machine code."""
        self.source_map, self._traps = source_map, {}
        self._names_at.cache_clear()

    # ---- Looking

    def stack(self) -> list[Level]:
        """At the instruction that faults, or else at the bundle. After a halt, at the last one."""
        fault, listing = self.event and self.event.fault, self.source_map.listing
        address = self.machine.pc
        if fault and listing and listing is self.run.program.listing and fault.origin:
            return self.source_map.stack(address, fault.origin)
        if self.machine.bundle() is None and self._last_bundle is not None:
            address = self._last_bundle
        return self.source_map.stack(address)

    def names(self, level: int = 0, address: int | None = None) -> Names:
        levels = self.stack() if address is None else self.source_map.stack(address)
        return Names(self.run, self.source_map, levels[min(level, len(levels) - 1) :])

    def registers(self) -> dict[str, Cells]:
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

    def assign(self, target: str, value: str, names: Names) -> object:
        """Set `pc` or some state to an expression's value, and give what it then holds."""
        if target.strip() == "pc":
            return self.jump(names.number(value))
        cells = names.evaluate(target)
        if not isinstance(cells, Cells):
            raise DebugError(f"`{target.strip()}` cannot be set: it is no register or memory")
        self.write(cells, cells.encoded(value_of(names.evaluate(value))))
        return cells

    def jump(self, address: int) -> int:
        if not 0 <= address <= (capacity := self.machine.revision.capacity):
            raise DebugError(f"`pc` goes from 0 to {capacity}")
        history, self.machine.pc = self.history, address
        history.edited()
        self._forget_future()
        return address

    def write(self, cells: Cells, data: Array) -> None:
        machine, history = self.machine, self.history
        for index, fixed in machine.revision.fixed_crs.items() if cells.register == "cr" else ():
            if cells.span.start < 4 * index + 4 and 4 * index < cells.span.stop:
                raise DebugError(f"cr{index} is fixed at {fixed} in {machine.revision.name}")
        cells.write(data)
        history.edited(cells.register, cells.span)
        self._forget_future()

    def _forget_future(self) -> None:
        self.event, self._mismatch_shown = None, False
        for trap in self._traps.values():
            trap.forget_future()

    # ---- Moving forwards. None means that the run is over, with its `outcome`.

    def stopped(self, event: Event) -> Event:
        """End a move here. A front calls this itself for a move that it abandons."""
        if event.reason in ("entry", "step", "pause", "watch"):
            self._examine()
        if self.machine.bundle() is None:
            self._last_bundle = finish(self._find_last_bundle())
        self.event, self._examined = event, self.machine.cycles
        latest = {name: cells.read() for name, cells in self.registers().items()}
        self.previous, self._latest = self._latest or latest, latest
        self.count_hits()
        return event

    def resume(self) -> Work[Event | None]:
        if self.event and self.outcome:
            return None
        return (yield from self._conclude((yield from self.advance(self._limit))))

    def step(self, *, over: bool = False) -> Work[Event | None]:
        """Run one bundle. With `over`, also the macro calls that this leads into."""
        if self.event and self.event.reason == "halt":
            return None
        machine, source_map = self.machine, self.source_map
        depth, self._examined = len(source_map.calls(machine.pc)), machine.cycles
        event = yield from self.advance(machine.cycles + 1)
        if event is None and over and len(source_map.calls(machine.pc)) > depth:
            event = yield from self.advance(self._limit, source_map.within(depth))
        elif event is None and machine.bundle() is None:
            event = yield from self.advance(self._limit)
        return (yield from self._conclude(event))

    def step_out(self) -> Work[Event | None]:
        """Run until the present macro call is left; outside any, to the end of the run."""
        calls = self.source_map.calls(self.machine.pc)
        beyond = self.source_map.outside(calls[-1]) if calls else frozenset[int]()
        event = yield from self.advance(self._limit, beyond)
        if event and event.reason == "halt" and not calls:
            return self.stopped(event)
        return (yield from self._conclude(event))

    def advance(self, until: int, goal: frozenset[int] = frozenset()) -> Work[Event | None]:
        """Run to a breakpoint, to one of the bundles in `goal`, or to the end; None at `until`."""
        self.event = None
        resume = self._examined == self.machine.cycles
        return (yield from self._search(until, None, goal, resume=resume, is_new=True))

    def _conclude(self, event: Event | None) -> Work[Event | None]:
        caught = self.breakpoints.caught
        self.event = event = event or STEPPED
        judges = event.reason == "halt" and "mismatch" in caught and not self._mismatch_shown
        if judges and (mismatch := (yield from self._back_to_mismatch())):
            return mismatch
        if event.reason in ("halt", "fault") and event.reason not in caught:
            self.count_hits()
            return None
        return self.stopped(event)

    # ---- Moving backwards

    def step_back(self) -> Work[Event]:
        if self.machine.cycles == self.history.start:
            return self._landed(_AT_START)
        yield from self.history.seek(self.machine.cycles - 1)
        if self.machine.bundle() is None:
            yield from self._back_to_bundle()
        return self._landed(STEPPED)

    def reverse(self) -> Work[Event]:
        """Run back to a breakpoint, to the writer of a watched value, or to the start."""
        return self._landed((yield from self._search_back(None)) or _AT_START)

    def go_to(self, cycle: int) -> Work[Event]:
        """Go to the moment when that many cycles are complete, passing any breakpoint."""
        self.event = None
        yield from self.history.seek(min(cycle, self._limit))
        return self._landed(self._end() or STEPPED)

    def restart(self) -> None:
        self.history.restart()
        self._forget_future()
        self._examined = -1
        for trap in self._traps.values():
            trap.restart()

    def back_to_write(self, text: str, cells: Cells) -> Work[Event]:
        """Run back to the bundle that last wrote some state, or stay if none did."""
        before, value = self.event, text_of(cells)
        if (yield from self._back_to_write(cells)):
            change = f"it goes from {text_of(cells)} to {value}"
            return self._landed(Event("write", f"This bundle wrote {text} last: {change}."))
        self.log(f"No bundle has written {text} since the run began.")
        return self._landed(before or STEPPED)

    def find_mismatch(self) -> Work[Event]:
        """Run to the end, and back to the store that left the first wrong element."""
        if not (self.run.case and self.run.case.expect):
            raise DebugError("the case has no `expect`, so no result can be wrong")
        return self._find_mismatch()

    def _find_mismatch(self) -> Work[Event]:
        yield from self.history.seek(self._limit)
        end = self._end()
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
        element = Cells.run(self.machine, "xmem", span, plain("uint8"))
        found = yield from self._back_to_write(element)
        culprit = "This bundle stored it." if found else "No bundle stored it."
        text = f"{verdict.headline}; the first is {next(verdict.lines())}. {culprit}"
        return self._landed(Event("mismatch", text))

    def _back_to_write(self, cells: Cells) -> Work[bool]:
        now = self.machine.cycles
        if (yield from self._search_back([self._trap(Breakpoint(watched("", cells)))])):
            return True
        yield from self.history.seek(now)
        return False

    def _back_to_bundle(self) -> Work[None]:
        yield from self._search_back([], frozenset(range(len(self.machine.words))))

    def _find_last_bundle(self) -> Work[int]:
        now = self.machine.cycles
        yield from self._back_to_bundle()
        address = self.machine.pc
        yield from self.history.seek(now)
        return address

    def _landed(self, event: Event) -> Event:
        self._examined = self.machine.cycles
        return self.stopped(event)

    def _search_back(
        self, traps: Sequence[Trap] | None, goal: frozenset[int] = frozenset()
    ) -> Work[Event | None]:
        """Go to the last hit before the present, or to the start. A write is hit before it."""
        machine, history = self.machine, self.history
        self.event, end = None, machine.cycles
        last: tuple[int, Event] | None = None
        while last is None and end > history.start:
            low, high = history.checkpoint_before(end), end
            end = low
            # There may be millions of hits between two checkpoints: bisect, rather than visit each.
            while low < high:
                probe = (low + high) // 2 if last else low
                yield from history.seek(probe)
                history.mark()
                event = yield from self._search(high, traps, goal, resume=False, is_new=False)
                if event is None:
                    high = probe
                else:
                    last = machine.cycles - (event.reason == "watch"), event
                    low = last[0] + 1
                yield
        yield from history.seek(last[0] if last else history.start)
        return last[1] if last else None

    # ---- Running with breakpoints

    def _search(
        self,
        until: int,
        only: Sequence[Trap] | None,
        goal: frozenset[int],
        *,
        resume: bool,
        is_new: bool,
    ) -> Work[Event | None]:
        """Run to the first hit of the user's breakpoints, or of `only` these."""
        machine = self.machine
        while True:
            traps, now = self._bound() if only is None else only, machine.cycles
            breaks = only is None and "break" in self.breakpoints.caught
            waking = [(trap.wakes_at(), trap) for trap in traps]
            awake = [trap for cycle, trap in waking if cycle == now]
            end = min(until, self._limit, *(cycle for cycle, _ in waking if cycle > now), NEVER)
            stop = self.history.run(end - now, stops_for(awake, goal, breaks), resume=resume)
            resume &= machine.cycles == now
            if stop.reason in ("address", "break"):
                event = self._arrival(traps, breaks, is_new=is_new)
                if event or machine.pc in goal:
                    return event or STEPPED
                resume = True
            elif stop.writer is not None:
                written = [trap for trap in traps if set(trap.watches) & set(stop.watches)]
                if event := self._hit("watch", written, stop.writer, is_new=is_new):
                    return event
            elif is_new and (event := self._end()):
                return event
            elif machine.cycles >= until or stop.reason in ("halted", "fault"):
                return None
            yield

    def _end(self) -> Event | None:
        machine = self.machine
        if machine.halted:
            return Event("halt", f"The run ended after {machine.cycles} cycles.")
        fault = self.history.fault
        if machine.cycles >= self._limit:
            fault = machine.limit_fault(self.run.max_cycles)
        return Event("fault", fault.message, fault=fault) if fault else None

    def _examine(self) -> None:
        if self._examined != self.machine.cycles:
            self._arrival(self._bound(), breaks=False, is_new=True)

    def _arrival(self, traps: Sequence[Trap], breaks: bool, *, is_new: bool) -> Event | None:
        machine, bundle = self.machine, self.machine.bundle()
        self._examined = machine.cycles
        here = [trap for trap in traps if machine.pc in trap.addresses]
        event = self._hit("breakpoint", here, machine.pc, is_new=is_new)
        if not event and breaks and bundle and machine.evaluate(bundle.pause)[0]:
            return Event("break", "A `break` instruction.")
        return event

    def _hit(
        self,
        reason: Literal["breakpoint", "watch"],
        traps: Iterable[Trap],
        address: int,
        *,
        is_new: bool,
    ) -> Event | None:
        hit, texts = [], []
        for trap in traps:
            breakpoint = trap.breakpoint
            try:
                if not trap.fires(address, is_new=is_new):
                    continue
            except DebugError as error:
                texts.append(f"The breakpoint's condition failed: {error}.")
            else:
                if breakpoint.log is not None:
                    if is_new:
                        self.log(interpolated(breakpoint.log, self._names_at(address)))
                    continue
            if isinstance(breakpoint.target, Data):
                texts.append(self._written_by(address, breakpoint.target, is_new))
            hit.append(breakpoint)
        return Event(reason, " ".join(texts), tuple(hit)) if hit else None

    def _written_by(self, address: int, data: Data, is_past: bool) -> str:
        if not is_past:
            return f"This bundle writes {data.text}."
        span = self.source_map.stack(address)[0].span
        line = f", line {span.line}" if span else ""
        return f"{data.text} was written by bundle {address}{line}."

    def _bound(self) -> list[Trap]:
        known = self._traps
        self._traps = {b.id: known.get(b.id) or self._trap(b) for b in self.breakpoints}
        for trap in self._traps.values():
            if trap.breakpoint.hits:
                counted = trap.breakpoint.counted.items()
                trap.earlier = sum(hits for serial, hits in counted if serial < self._serial)
        return list(self._traps.values())

    def _trap(self, breakpoint: Breakpoint) -> Trap:
        return Trap(breakpoint, self.machine, self.source_map, self._names_at, self._examined + 1)

    def count_hits(self) -> None:
        for trap in self._traps.values():
            if trap.breakpoint.hits:
                trap.breakpoint.counted[self._serial] = max(trap.count(), 0)


_AT_START = Event("entry", "This is the start of the run.")


def watched(text: str, cells: Cells) -> Data:
    return Data(text, cells.register, tuple(watch.bytes for watch in cells.watches()))


def finish(work: Work[_T]) -> _T:
    """Do all of it at once."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: _T = end.value
            return result
