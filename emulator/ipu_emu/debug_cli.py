"""The debug prompt, for an application to pass as its `debug_callback`."""

from __future__ import annotations

from typing import TextIO

from ipu_debug.core.events import Event
from ipu_debug.run import Run
from ipu_debug.terminal.commands.legacy import all_text, disassemble_current
from ipu_debug.terminal.commands.snapshots import save_state_json, state_to_json_dict
from ipu_debug.terminal.console import Console
from ipu_debug.terminal.prompt import Prompt
from ipu_debug.terminal.session import TerminalSession
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_emu.emulator import CallbackRunner, DebugAction
from ipu_emu.ipu_state import IpuState
from ipu_emu.user_code.stacks import callers

__all__ = [
    "DebugAction",
    "DebugCLI",
    "debug_prompt",
    "disassemble_current",
    "print_all_registers",
    "save_state_json",
    "state_to_json_dict",
]


def debug_prompt(
    state: IpuState,
    cycle: int = 0,
    level: int = 0,
    out: TextIO | None = None,
    inp: TextIO | None = None,
) -> DebugAction:
    """Show a banner, and read commands until one resumes. The streams default to the standard ones.

    Level 1 adds the next bundle to the banner, and level 2 also saves the registers. Passed as a
    `debug_callback`, alone or in a `functools.partial`, it is given the whole run: a step is then
    one bundle, it can go back to the start, and it also stops at a fault and on Ctrl-C.
    """
    return DebugCLI(state, out, inp).run(level)


class DebugCLI(Prompt):
    """The prompt at one stop of a run that its host is in charge of."""

    def __init__(
        self, state: IpuState, out: TextIO | None = None, inp: TextIO | None = None
    ) -> None:
        super().__init__(TerminalSession(Console(out, inp)))
        self.state = state
        self.session.enter(state)

    def run(self, level: int = 0) -> DebugAction:
        session = self.session
        session.enter(self.state)
        session.level, session.unseen = level, Event("break")
        try:
            return self.converse()
        finally:
            session.leave()

    def onecmd(self, line: str) -> bool:
        has_resumed = super().onecmd(line)
        if self.session.answer is DebugAction.QUIT:
            _halt(self.state.machine)
        return has_resumed


def print_all_registers(state: IpuState, out: TextIO | None = None) -> str:
    """The text of the command `regs`. It is also written to `out`, if that is given."""
    text = all_text(state)
    if out:
        print(text, file=out)
    return text


def _drive(
    state: IpuState,
    machine: Machine,
    max_cycles: int,
    level: int = 0,
    out: TextIO | None = None,
    inp: TextIO | None = None,
) -> Stop:
    session = TerminalSession(Console(out, inp))
    session.level = level
    stop = Prompt(session).drive(Run(machine, max_cycles, callers=callers()), state)
    if stop.reason != "interrupt":
        return stop  # even after `quit`, a fault must reach the application
    _halt(machine)
    return Stop("break")


def _halt(machine: Machine) -> None:
    machine.pc = machine.revision.capacity


debug_prompt.runner = CallbackRunner(debug_prompt, _drive)  # type: ignore[attr-defined]
