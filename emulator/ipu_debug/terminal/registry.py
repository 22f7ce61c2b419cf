"""The command registry, with help and completion."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from ipu_debug.errors import DebugError
from ipu_debug.terminal.command import Command, CommandGroup
from ipu_debug.terminal.commands.breakpoints import BREAKING
from ipu_debug.terminal.commands.execution import BACKWARDS, FORWARDS
from ipu_debug.terminal.commands.inspection import LOOKING
from ipu_debug.terminal.commands.legacy import REGISTERS, group_named, register_names
from ipu_debug.terminal.commands.snapshots import SAVING
from ipu_debug.terminal.console import DELIMITERS
from ipu_debug.terminal.session import TerminalSession
from ipu_lang.diagnostics import did_you_mean, quoted

_HELP = CommandGroup("Help")
_TOPICS = (FORWARDS, BACKWARDS, BREAKING, LOOKING, REGISTERS, SAVING, _HELP)

_LAST_WORD = re.compile(rf"[^{re.escape(DELIMITERS)}]*$")
_HISTORY_SHOWN = 20
_FROM_GDB = {"run": "continue", "up": "frame", "down": "frame", "tbreak": "until", "exit": "quit"}


@_HELP.command("help [COMMAND]", "?", words=lambda _: _NAMES)
def show_help(session: TerminalSession, word: str) -> None:
    """List the commands, or describe one. An empty line repeats the last."""
    if not word:
        session.say("\n".join(_overview()))
    elif command := COMMANDS.get(word.lower()):
        heading = command.usage + "".join(f"  (or {alias})" for alias in command.aliases)
        session.say(f"{heading}\n{textwrap.indent(command.help, '  ')}")
    elif name := group_named(session.state, word.lower()):
        session.say(f"{word}\n  Show the register {name}.")
    else:
        raise unknown_command(word)


@_HELP.command("history")
def show_history(session: TerminalSession, _: str) -> None:
    """List the latest commands."""
    session.say("\n".join(session.console.history[-_HISTORY_SHOWN:]))


@_HELP.command("complete TEXT")
def show_completions(session: TerminalSession, text: str) -> None:
    """List what Tab would offer after some text, where Tab does not work."""
    session.say("  ".join(completions(session, text)) or "There are none.")


COMMANDS: dict[str, Command] = {
    name: command
    for topic in _TOPICS
    for command in topic.commands
    for name in (command.name, *command.aliases)
}
_NAMES: list[str] = [command.name for topic in _TOPICS for command in topic.commands]


def completions(session: TerminalSession, line: str) -> list[str]:
    """What the last word of a line could become."""
    match = _LAST_WORD.search(line[-200:])
    start = match[0] if match else ""
    before = line[: len(line) - len(start)].split()
    command = COMMANDS.get(before[0].lower()) if before else None
    if not before:
        words = [*_NAMES, *register_names(session.state)]
    elif command and command.words and "if" not in before:
        words = list(command.words(session))
    else:
        words = session.names.completions(start)[1]
    return sorted({word for word in words if word.startswith(start)})


def unknown_command(word: str) -> DebugError:
    longer = (f"did you mean `{name}`?" for name in _NAMES if name.startswith(word))
    remedy = next(longer, "") or did_you_mean(word, _NAMES) or "`help` lists the commands"
    if ours := _FROM_GDB.get(word):
        remedy = f"use `{ours}`"
    return DebugError(f"unknown command {quoted(word)}; {remedy}")


def _overview() -> Iterator[str]:
    for topic in _TOPICS:
        yield f"{topic.title}:"
        for command in topic.commands:
            names = ", ".join([command.name, *command.aliases])
            yield f"  {names:<13}{command.help.splitlines()[0]}"
