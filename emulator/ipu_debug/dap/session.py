"""A debug session: the debuggee's runs as DAP threads, of which one runs at a time."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from itertools import count
from queue import Empty, SimpleQueue
from typing import NoReturn

from ipu_debug.core.debugger import Debugger
from ipu_debug.core.events import Event, Reason, Work
from ipu_debug.dap.breakpoint_sync import BreakpointSync
from ipu_debug.dap.launch import LaunchConfig
from ipu_debug.dap.main_thread import MainThread
from ipu_debug.dap.output_capture import OutputCapture
from ipu_debug.dap.positions import ClientPositions
from ipu_debug.dap.protocol import Arguments, Client
from ipu_debug.dap.stop_events import stopped_body
from ipu_debug.dap.threads import ThreadList
from ipu_debug.errors import MISTAKES, DebugError, message_of
from ipu_debug.run import Run
from ipu_debug.values.names import NameResolver
from ipu_debug.values.tree import Item
from ipu_emu.core.stops import Stop

FRAMES = 256
"""A frame's id is its level, plus this many for each of its thread's id."""

_ABANDONED = Stop("interrupt")
_SECONDS_TO_CLEAN_UP = 1.0


@dataclass(frozen=True, eq=False)
class Thread:
    id: int
    debugger: Debugger
    ending: Future[Stop]

    @property
    def frame_count(self) -> int:
        run = self.debugger.run
        return len(self.debugger.stack()) + len(run.callers) + bool(run.test)


@dataclass(frozen=True)
class _Move:
    thread: Thread
    work: Work[Event | None]
    is_step: bool


class DapSession:
    """Other threads may call only `post`. While one run is stopped, all are."""

    def __init__(self, client: Client, console: OutputCapture, host: MainThread) -> None:
        self.client, self.console, self._host = client, console, host
        self.capabilities = Arguments({})
        """What the client said of itself in `initialize`."""
        self.positions = ClientPositions(self.capabilities)
        self.breakpoint_sync = BreakpointSync(client)
        self.attributes: Arguments | None = None
        self.launch: LaunchConfig | None = None
        self.threads: dict[int, Thread] = {}
        self.stopped: Thread | None = None
        self.items: dict[int, tuple[Item, NameResolver]] = {}
        """By `variablesReference`, until the next move."""
        self.references = count(1)
        self._tasks: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._follow_ups: list[Callable[[], object]] = []
        self._move: _Move | None = None
        self._is_configured = self._is_alive = self._is_abandoned = False
        self._sequel: Callable[[], object] | None = None
        """What follows the end of an abandoned debuggee, in place of `terminated`."""
        self._next_entry: Reason | None = None
        """Why to stop at the start of the next run."""
        self.thread_list = ThreadList(client)
        self.selected: int | None = None
        """The thread for requests that name none, if the user chose one at this stop."""
        self.memory_read: dict[str, range] = {}
        """By reference, the bytes that the client may be showing."""

    def post(self, task: Callable[[], object]) -> None:
        self._tasks.put(task)
        if move := self._move:
            move.thread.debugger.machine.interrupt()  # it may be waiting for a translation

    def afterwards(self, task: Callable[[], object]) -> None:
        """Do it once the present request has its response, and before any other."""
        self._follow_ups.append(task)

    def serve(self) -> NoReturn:
        while True:
            try:
                self._next_task()()
                while self._follow_ups:
                    self._follow_ups.pop(0)()
                self._advance()
            except Exception:
                self.client.print(traceback.format_exc(), "stderr")

    def _next_task(self) -> Callable[[], object]:
        try:
            return self._tasks.get(block=self._move is None)
        except Empty:
            return lambda: None

    # ---- The debuggee's life

    def configured(self) -> None:
        if not self._is_configured:
            self._is_configured = True
            self._start()

    def relaunch(self, launch: LaunchConfig) -> None:
        """Start it once the client is ready, and any earlier one has ended."""
        self.launch = launch
        self.breakpoint_sync.launched(launch, self.positions)
        if self.stopped:
            self.client.event("continued", threadId=self.stopped.id, allThreadsContinued=True)
        self._abandon(self._start)

    def terminate(self) -> None:
        self._abandon(partial(self.client.event, "terminated"))

    def _abandon(self, sequel: Callable[[], object]) -> None:
        if not self._is_alive:
            sequel()
            return
        self._sequel, self._move, self.stopped = sequel, None, None
        if not self.threads:
            self._host.interrupt()
        self._is_abandoned = True
        for thread in list(self.threads.values()):
            self._release(thread, _ABANDONED)

    def leave(self) -> None:
        timer = threading.Timer(_SECONDS_TO_CLEAN_UP, self._host.leave)
        timer.name = "ipu-leave"
        timer.start()
        if self._is_alive and self._is_abandoned:
            self._sequel = self._host.leave  # a second interrupt would cut its shutdown short
        else:
            self._abandon(self._host.leave)

    def _start(self) -> None:
        if launch := self._is_configured and self.launch:
            self._is_alive, self._is_abandoned = True, False
            self._next_entry = "entry" if launch.stop_on_entry else None
            self.breakpoint_sync.forget_hits()
            self.thread_list.reset()
            front = partial(self._take, launch)
            self._host.start(launch, front, lambda status: self.post(partial(self._ended, status)))

    def _ended(self, status: int) -> None:
        sequel, self._is_alive = self._sequel, False
        self._sequel, self._move, self.stopped = None, None, None
        for thread in list(self.threads.values()):
            self._release(thread, _ABANDONED)
        self.console.catch_up()
        if sequel:
            sequel()
        else:
            self.client.event("exited", exitCode=status % 256)
            self.client.event("terminated")

    # ---- Runs

    def _take(self, launch: LaunchConfig, runs: Sequence[Run]) -> list[Stop]:
        """On the debuggee's thread."""
        breakpoints, files = self.breakpoint_sync.breakpoints, self.breakpoint_sync.files
        arrivals = []
        for run in runs:
            debugger = Debugger(run, breakpoints, self._log, launch.finder.source_map(run, files))
            arrivals.append((debugger, Future[Stop]()))
        self._tasks.put(partial(self._arrived, arrivals))
        return [ending.result() for _, ending in arrivals]

    def _arrived(self, arrivals: Sequence[tuple[Debugger, Future[Stop]]]) -> None:
        for debugger, ending in arrivals:
            if self._is_abandoned or not self._is_alive:
                ending.set_result(_ABANDONED)
            else:
                id = self.thread_list.add(debugger.run, self.threads)
                self.threads[id] = Thread(id, debugger, ending)
                self.breakpoint_sync.met(debugger.source_map, self.positions)
        self._go_on()

    def _release(self, thread: Thread, stop: Stop) -> None:
        del self.threads[thread.id]
        self.items.clear()
        thread.debugger.close()
        thread.ending.set_result(stop)

    def _go_on(self) -> None:
        """Give a waiting run its turn, unless one has it."""
        thread = next(iter(self.threads.values()), None)
        if thread is None or self._move or self.stopped:
            return
        if self._next_entry:
            self._show(thread, thread.debugger.stopped(Event(self._next_entry)))
        else:
            self.move(thread, thread.debugger.resume())

    def _log(self, line: str) -> None:
        self.console.catch_up()
        self.client.print(line)

    # ---- Moving

    def move(self, thread: Thread, work: Work[Event | None], *, is_step: bool = False) -> None:
        """A step past the end of a run leads to the start of the next."""
        self.items.clear()
        self._move, self.stopped = _Move(thread, work, is_step), None

    def pause(self) -> None:
        if move := self._move:
            self._show(move.thread, move.thread.debugger.stopped(Event("pause")))
        elif not self.stopped:
            self._next_entry = "pause"

    def _advance(self) -> None:
        if (move := self._move) is None:
            return
        try:
            next(move.work)
        except StopIteration as end:
            self._move = None
            if end.value:
                self._show(move.thread, end.value)
            else:
                self._next_entry = "step" if move.is_step else None
                self._release(move.thread, move.thread.debugger.outcome or _ABANDONED)
                self._go_on()
        except Exception as error:
            self._move = None
            text = message_of(error) if isinstance(error, MISTAKES) else traceback.format_exc()
            self._show(move.thread, move.thread.debugger.stopped(Event("pause", text)))

    def _show(self, thread: Thread, event: Event) -> None:
        self._move, self.stopped, self._next_entry = None, thread, None
        self.console.catch_up()
        if event.text:
            self.client.print(event.text, "stderr" if event.fault or event.finding else "console")
        self.breakpoint_sync.check_sources(thread.debugger.source_map, self.positions)
        self.announce(thread, event)

    def announce(self, thread: Thread, event: Event) -> None:
        self.selected = thread.id
        self.thread_list.keep_only(self.threads)
        body = stopped_body(event, thread.debugger.machine.cycles)
        self.client.event("stopped", threadId=thread.id, **body)
        self._invalidate_memory()

    def invalidate(self) -> None:
        """After an edit, on which other values may depend."""
        if self.capabilities.entries.get("supportsInvalidatedEvent"):
            self.client.event("invalidated", areas=["variables"])
        self._invalidate_memory()

    def _invalidate_memory(self) -> None:
        if self.capabilities.entries.get("supportsMemoryEvent"):
            for reference, span in self.memory_read.items():
                self.client.event(
                    "memory", memoryReference=reference, offset=span.start, count=len(span)
                )

    # ---- What a request is about

    def thread(self, id: int = 0, *, or_current: bool = False) -> Thread:
        """By default, the one that is selected, stopped or moving."""
        names, current = self.thread_list.names, self.stopped or (self._move and self._move.thread)
        if id and id not in names:
            raise DebugError(f"there is no thread {id}")
        chosen = self.threads.get(id or (self.stopped and self.selected) or 0)
        if thread := chosen or (current if or_current or not id else None):
            return thread
        raise DebugError(f"{names[id]} is idle" if current else "no program is running")

    def stopped_thread(self, id: int = 0) -> Thread:
        thread = self.thread(id)
        if not self.stopped:
            raise DebugError("the program is running; pause it first")
        return thread

    def frame(self, arguments: Arguments) -> tuple[Thread, NameResolver]:
        id, level = divmod(frame := arguments.get("frameId", 0), FRAMES)
        thread = self.threads.get(id) if frame else self.thread()
        if not thread or level >= thread.frame_count:
            raise DebugError(f"there is no frame {frame}")
        return thread, thread.debugger.names(level)

    def owner(self, names: NameResolver) -> Thread:
        return next(t for t in self.threads.values() if t.debugger.run is names.run)
