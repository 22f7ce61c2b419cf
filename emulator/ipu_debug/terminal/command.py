"""Command declarations: a function of the session and its arguments, with its help."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ipu_debug.errors import DebugError
from ipu_debug.terminal.session import TerminalSession

Action = Callable[[TerminalSession, str], None]
Words = Callable[[TerminalSession], Iterable[str]]


class UsageError(DebugError):
    """The prompt answers it with the command's usage."""


@dataclass(frozen=True)
class Command:
    usage: str
    """Its name, then its arguments. Those in brackets may be left out."""
    aliases: tuple[str, ...]
    action: Action
    words: Words | None
    """What completes an argument, if that is no expression."""

    @property
    def name(self) -> str:
        return self.usage.partition(" ")[0]

    @property
    def help(self) -> str:
        return inspect.getdoc(self.action) or ""

    def run(self, session: TerminalSession, argument: str) -> None:
        arguments = self.usage.partition(" ")[2]
        is_extra = argument and not arguments
        is_missing = not argument and arguments and not arguments.startswith("[")
        try:
            if is_extra or is_missing:
                raise UsageError
            self.action(session, argument)
        except UsageError:
            raise DebugError(f"usage: {self.usage}") from None


@dataclass(frozen=True)
class CommandGroup:
    title: str
    commands: list[Command] = field(default_factory=list)

    def command(
        self, usage: str, *aliases: str, words: Words | None = None
    ) -> Callable[[Action], Action]:
        def add(action: Action) -> Action:
            self.commands.append(Command(usage, aliases, action, words))
            return action

        return add
