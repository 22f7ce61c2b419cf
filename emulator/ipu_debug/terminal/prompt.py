"""The command loop."""

from __future__ import annotations

import cmd
import re
import threading
from functools import partial

from ipu_debug.core.events import Event
from ipu_debug.errors import MISTAKES, DebugError, message_of
from ipu_debug.run import Run
from ipu_debug.terminal.commands import legacy
from ipu_debug.terminal.commands.inspection import show_value
from ipu_debug.terminal.registry import COMMANDS, completions, unknown_command
from ipu_debug.terminal.session import TerminalSession
from ipu_debug.terminal.stop_report import show_stop
from ipu_emu.core.stops import Stop
from ipu_emu.emulator import DebugAction
from ipu_emu.ipu_state import IpuState

_ABANDONED = Stop("interrupt")


class Prompt(cmd.Cmd):
    """A `do_` method of a subclass adds a command, as in any `cmd.Cmd`."""

    prompt = "debug >>> "

    def __init__(self, session: TerminalSession, *, stops_on_entry: bool = False) -> None:
        super().__init__(stdin=session.console.inp, stdout=session.console.out)
        self.session, self._stops_on_entry = session, stops_on_entry
        self.has_quit = False
        self._lock = threading.Lock()

    def drive(self, run: Run, state: IpuState | None = None) -> Stop:
        """A `Front`. The runs of several threads take turns, and none starts after `quit`."""
        session = self.session
        with self._lock:
            if self.has_quit:
                return _ABANDONED
            session.enter(state or IpuState.of(run.machine), run)
            try:
                if self._stops_on_entry:
                    session.unseen = session.debugger.stopped(Event("entry"))
                else:
                    session.move(session.debugger.resume())
                answer = self.converse()
                self._stops_on_entry = answer is DebugAction.STEP
                self.has_quit = answer is DebugAction.QUIT
                return session.debugger.outcome or _ABANDONED
            finally:
                session.leave()

    def converse(self) -> DebugAction:
        session = self.session
        self._show_any_stop()
        while session.answer is None:
            try:
                line = session.console.read(self.prompt, partial(completions, session))
                self.onecmd("quit" if line is None else self.precmd(line))
            except KeyboardInterrupt:
                session.say("")
        return session.answer

    def cmdloop(self, intro: object = None) -> None:
        self.converse()

    def onecmd(self, line: str) -> bool:
        """Run one command, and tell whether it has resumed or ended the run."""
        session, line = self.session, " ".join(line.splitlines()).strip() or self.lastcmd
        self.lastcmd, session.answer = line, None
        try:
            if line:
                self._dispatch(line)
                self._show_any_stop()
        except BrokenPipeError:
            raise
        except MISTAKES as error:
            message = message_of(error)
            is_sentence = isinstance(error, DebugError) and re.match(r"[a-z]+:? ", message)
            session.say(message[0].upper() + message[1:] if is_sentence else message, "red")
        return session.answer is not None

    def _dispatch(self, line: str) -> None:
        session = self.session
        word, *rest = (f"help {line[1:]}" if line.startswith("?") else line).split(None, 1)
        argument = "".join(rest)
        if word.lower() != "help" and (method := getattr(self, f"do_{word}", None)):
            method(argument)
        elif command := COMMANDS.get(word.lower()):
            command.run(session, argument)
            if command.name == "list":
                self.lastcmd = "list"
        elif not argument and (name := legacy.group_named(session.state, word.lower())):
            session.say(legacy.group_text(session.state, name))
        elif word.isidentifier() and session.names.lookup(word) is None:
            raise unknown_command(word)
        else:
            show_value(session, line)

    def _show_any_stop(self) -> None:
        event, self.session.unseen = self.session.unseen, None
        if event:
            show_stop(self.session, event)
            if event.reason in ("halt", "fault"):
                self.lastcmd = ""  # one Enter too many should not throw the run away
