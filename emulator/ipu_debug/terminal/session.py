"""The state that commands share: the current run, breakpoints and displays."""

from __future__ import annotations

from functools import lru_cache
from itertools import count
from pathlib import Path

from ipu_debug.breakpoints.model import Breakpoint, Breakpoints
from ipu_debug.core.debugger import Debugger
from ipu_debug.core.events import Event, Work
from ipu_debug.run import Run
from ipu_debug.sources.find_source import SourceFinder
from ipu_debug.terminal.console import Console
from ipu_debug.values.names import NameResolver
from ipu_emu.core.interrupts import on_ctrl_c
from ipu_emu.core.machine import Machine
from ipu_emu.emulator import DebugAction
from ipu_emu.ipu_state import IpuState
from ipu_emu.user_code.stacks import callers
from ipu_lang.isa.operands import parse_number
from ipu_lang.source import Source


class TerminalSession:
    """It outlives runs. Between `enter` and `leave` it has one."""

    state: IpuState

    def __init__(self, console: Console, finder: SourceFinder | None = None) -> None:
        self.console, self.say, self._finder = console, console.say, finder
        self.breakpoints = Breakpoints()
        self.numbered: dict[int, Breakpoint] = {}
        self.displays: dict[int, str] = {}
        self.numbers = count(1)
        """For breakpoints and displays alike, so that one command deletes both."""
        self.frame = 0
        self.listed: tuple[Source, int] | None = None
        """The line at which `list` goes on."""
        self.level: int | None = None
        """Of the banner that heads a stop, if one does."""
        self.answer: DebugAction | None = None
        """Set once the run is to go back to its host."""
        self.unseen: Event | None = None
        """A stop that the prompt has yet to show."""
        self._run: Run | None = None
        self._debugger: Debugger | None = None
        self._seen: dict[str, bytes] = {}

    def enter(self, state: IpuState, run: Run | None = None) -> None:
        """Without a `run`, the host is in charge of it, and has only called back."""
        self.state, self._run, self.answer = state, run, None
        self.frame, self.listed, self._seen = 0, None, {}

    def leave(self) -> None:
        if self._debugger:
            self._debugger.close()
        self._debugger = None

    @property
    def is_guest(self) -> bool:
        return self._run is None

    @property
    def machine(self) -> Machine:
        return self.state.machine

    @property
    def debugger(self) -> Debugger:
        if self._debugger is None or self._debugger.machine is not self.machine:
            run = self._run or Run(self.machine, callers=callers())
            source_map = self.finder(run).source_map(run)
            self._debugger = Debugger(run, self.breakpoints, self.say, source_map)
            if self.is_guest:
                self._debugger.stopped(Event("break"))
        return self._debugger

    def finder(self, run: Run) -> SourceFinder:
        return self._finder or _finder_near(_folders(run))

    @property
    def names(self) -> NameResolver:
        return self.debugger.names(self.frame)

    def number(self, text: str) -> int:
        """As assembly writes one, or else the value of an expression."""
        literal = parse_number(text)
        return self.names.number(text) if literal is None else literal

    def changes(self) -> list[str]:
        """The registers that differ from the last call."""
        before = self._seen
        self._seen = {name: bytes(self.machine.view(name)) for name in self.debugger.registers()}
        return [name for name, old in before.items() if old != self._seen[name]]

    def move(
        self,
        work: Work[Event | None],
        answer: DebugAction = DebugAction.CONTINUE,
        *extra: Breakpoint,
    ) -> None:
        """Do the work, until Ctrl-C. If the run is then over, its host gets `answer`."""
        self.breakpoints.all = (*self.numbered.values(), *extra)
        self.frame, self.listed = 0, None
        presses: list[None] = []
        with on_ctrl_c(lambda: presses.append(None)):
            try:
                while not presses:
                    next(work)
                self.unseen = self.debugger.stopped(Event("pause", "Paused."))
            except StopIteration as end:
                self.unseen = end.value
        if self.unseen is None:
            self.answer = answer


def _folders(run: Run) -> tuple[Path, ...]:
    """Where the source of a binary may be. Bazel runs a script through a link to its own folder."""
    scripts = (caller.path.resolve().parent for caller in run.callers)
    return tuple(dict.fromkeys([*scripts, Path.cwd()]))


@lru_cache(maxsize=1)
def _finder_near(folders: tuple[Path, ...]) -> SourceFinder:
    """A callback has a new session at every stop, and should not search again."""
    return SourceFinder(folders)
