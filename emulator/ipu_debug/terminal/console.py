"""Terminal input and output, with `readline` editing where it is available."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import TextIO

import click

from ipu_lang.colour import colour_allowed
from ipu_lang.diagnostics import printable_lines
from ipu_lang.files import write_whole

Completer = Callable[[str], list[str]]
"""From a line up to the cursor, to what its last word could become."""

DELIMITERS = " \t()[]{},+-*%&|^<>=~"

_KEPT = 500


class Console:
    def __init__(self, out: TextIO | None = None, inp: TextIO | None = None) -> None:
        self.out, self.inp = out or sys.stdout, inp or sys.stdin
        is_standard = self.out is sys.stdout and self.inp is sys.stdin
        self._is_attended = is_standard and _is_terminal(self.out) and _is_terminal(self.inp)
        self._has_colour = _is_terminal(self.out) and colour_allowed()
        self._file = _history_file() if self._is_attended else None
        self.history = _lines_of(self._file)
        """Earlier lines. Those typed at a terminal outlive the process."""

    def say(self, text: str, colour: str | None = None) -> None:
        """Sources and names are the user's text, so nothing in them may steer the terminal."""
        encoding = getattr(self.out, "encoding", None) or "utf-8"
        text = printable_lines(text).encode(encoding, "backslashreplace").decode(encoding)
        click.echo(click.style(text, colour) if colour else text, self.out, color=self._has_colour)

    def read(self, prompt: str, complete: Completer) -> str | None:
        """The next line, or None at the end of input."""
        try:
            line = self._typed(prompt, complete) if self._is_attended else self._piped(prompt)
        except EOFError:
            self.say("")
            return None
        except (OSError, ValueError) as error:
            self.say(f"\nCannot read a command: {error}")
            return None
        line = line.strip().removeprefix("\ufeff")
        if line and self.history[-1:] != [line]:
            self.history.append(line)
            self._save_history()
        return line

    def _piped(self, prompt: str) -> str:
        click.echo(prompt, self.out, nl=False)
        if line := self.inp and self.inp.readline():
            return line
        raise EOFError

    def _typed(self, prompt: str, complete: Completer) -> str:
        try:
            import readline
        except ImportError:
            return input(prompt)  # the Windows console edits and recalls lines by itself
        with _editing(readline, self.history, complete):
            return input(prompt)

    def _save_history(self) -> None:
        if self._file:
            with suppress(OSError, UnicodeError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                write_whole(self._file, "\n".join(self.history[-_KEPT:]) + "\n")


@contextmanager
def _editing(readline: ModuleType, history: list[str], complete: Completer) -> Iterator[None]:
    """Borrow `readline`, which the host may be using for a prompt of its own."""
    matches: list[str] = []

    def completer(_word: str, index: int) -> str | None:
        if index == 0:
            matches[:] = complete(readline.get_line_buffer()[: readline.get_endidx()])
        return matches[index] if index < len(matches) else None

    def install(function: object, delimiters: str, lines: list[str]) -> None:
        readline.set_completer(function)
        readline.set_completer_delims(delimiters)
        readline.clear_history()
        for line in lines:
            readline.add_history(line)

    count = readline.get_current_history_length()
    lines = [readline.get_history_item(number + 1) or "" for number in range(count)]
    theirs = readline.get_completer(), readline.get_completer_delims(), lines
    is_libedit = "libedit" in (readline.__doc__ or "")
    readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")
    install(completer, DELIMITERS, [line for line in history if line.isprintable()])
    try:
        yield
    finally:
        install(*theirs)


def _is_terminal(stream: TextIO | None) -> bool:
    with suppress(AttributeError, ValueError):
        return stream is not None and stream.isatty()
    return False


def _history_file() -> Path | None:
    name = os.environ.get("IPU_HISTORY", Path(click.get_app_dir("ipu-tools"), "history"))
    return Path(name) if name else None


def _lines_of(file: Path | None) -> list[str]:
    with suppress(OSError):
        if file and file.is_file():
            return file.read_text("utf-8", "replace").splitlines()[-_KEPT:]
    return []
