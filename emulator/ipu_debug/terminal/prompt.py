"""Reading commands until a run goes back to its host."""

from __future__ import annotations

import cmd
import re
import textwrap
import threading
from collections.abc import Iterator

from ipu_debug.debugger import Event
from ipu_debug.errors import MISTAKES, DebugError, message_of
from ipu_debug.runs import Run
from ipu_debug.terminal import registers
from ipu_debug.terminal.breaking import BREAKING
from ipu_debug.terminal.command import Command, Topic
from ipu_debug.terminal.console import DELIMITERS
from ipu_debug.terminal.looking import LOOKING, show_value
from ipu_debug.terminal.moving import BACKWARDS, FORWARDS
from ipu_debug.terminal.saving import SAVING
from ipu_debug.terminal.session import Session
from ipu_debug.terminal.stops import show_stop
from ipu_emu.emulator import DebugAction
from ipu_emu.ipu_state import IpuState
from ipu_emu.stops import Stop
from ipu_lang.diagnostics import did_you_mean, quoted

_ABANDONED = Stop("interrupt")
_LAST_WORD = re.compile(rf"[^{re.escape(DELIMITERS)}]*$")
_HISTORY_SHOWN = 20


class Prompt(cmd.Cmd):
    """A `do_` method of a subclass adds a command, as in any `cmd.Cmd`."""

    prompt = "debug >>> "

    def __init__(self, session: Session, *, stops_on_entry: bool = False) -> None:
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
                line = session.console.read(self.prompt, self.completions)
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
        elif not argument and (name := registers.group_named(session.state, word.lower())):
            session.say(registers.group_text(session.state, name))
        elif word.isidentifier() and session.names.lookup(word) is None:
            remedy = did_you_mean(word, _names_like(word)) or "`help` lists the commands"
            raise DebugError(f"unknown command {quoted(word)}; {remedy}")
        else:
            show_value(session, line)

    def _show_any_stop(self) -> None:
        event, self.session.unseen = self.session.unseen, None
        if event:
            show_stop(self.session, event)
            if event.reason in ("halt", "fault"):
                self.lastcmd = ""  # one Enter too many should not throw the run away

    def completions(self, line: str) -> list[str]:
        return completions(self.session, line)


def completions(session: Session, line: str) -> list[str]:
    """What the last word of a line could become."""
    match = _LAST_WORD.search(line[-200:])
    start = match[0] if match else ""
    before = line[: len(line) - len(start)].split()
    command = COMMANDS.get(before[0].lower()) if before else None
    if not before:
        words = [command.name for command in COMMANDS.values()]
        words += registers.register_names(session.state)
    elif command and command.words and "if" not in before:
        words = list(command.words(session))
    else:
        words = session.names.completions(start)[1]
    return sorted({word for word in words if word.startswith(start)})


def _names_like(word: str) -> list[str]:
    names = [command.name for command in COMMANDS.values()]
    return [name for name in names if name.startswith(word)][:1] or names


_HELP = Topic("Help")


@_HELP.command("help [COMMAND]", "?", words=lambda _: (c.name for c in COMMANDS.values()))
def show_help(session: Session, word: str) -> None:
    """List the commands, or describe one. An empty line repeats the last."""
    if not word:
        session.say("\n".join(overview()))
    elif command := COMMANDS.get(word.lower()):
        session.say(f"{_heading(command)}\n{textwrap.indent(command.help, '  ')}")
    elif name := registers.group_named(session.state, word):
        session.say(f"{word}\n  Show the register {name}.")
    else:
        remedy = did_you_mean(word, _names_like(word)) or "`help` lists the commands"
        raise DebugError(f"unknown command {quoted(word)}; {remedy}")


@_HELP.command("history")
def show_history(session: Session, _: str) -> None:
    """List the latest commands."""
    session.say("\n".join(session.console.history[-_HISTORY_SHOWN:]))


@_HELP.command("complete TEXT")
def show_completions(session: Session, text: str) -> None:
    """List what Tab would offer after some text, where Tab does not work."""
    session.say("  ".join(completions(session, text)) or "There are none.")


def overview() -> Iterator[str]:
    for topic in TOPICS:
        yield f"{topic.title}:"
        for command in topic.commands:
            names = ", ".join([command.name, *command.aliases])
            yield f"  {names:<13}{command.help.splitlines()[0]}"


def _heading(command: Command) -> str:
    return command.usage + "".join(f"  (or {alias})" for alias in command.aliases)


TOPICS = (FORWARDS, BACKWARDS, BREAKING, LOOKING, registers.REGISTERS, SAVING, _HELP)
COMMANDS: dict[str, Command] = {
    name: command
    for topic in TOPICS
    for command in topic.commands
    for name in (command.name, *command.aliases)
}
