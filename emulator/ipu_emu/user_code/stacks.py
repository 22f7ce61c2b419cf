"""The user's own lines in a stack or a traceback."""

from __future__ import annotations

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from types import FrameType

from ipu_lang.diagnostics import Diagnostic, Related
from ipu_lang.records import record
from ipu_lang.source import Source, Span

_OURS = frozenset({"ipu_lang", "ipu_emu", "ipu_graph", "ipu_debug", "ipu_cli", "ipu_as"})
_BLAMELESS = frozenset({"numpy", *sys.stdlib_module_names})
_MAX_CALLERS = 20
_CALLS_SHOWN = 12


@record
class Caller:
    """A line of Python that led to a run, or to a step of a graph."""

    name: str
    path: Path
    line: int
    is_step: bool = False
    """Whether it stands for the step itself, and has its name."""

    @classmethod
    def at(cls, frame: FrameType, line: int) -> Caller:
        return cls(frame.f_code.co_qualname, Path(frame.f_code.co_filename).absolute(), line)


def callers() -> tuple[Caller, ...]:
    """The user's own lines on this thread's stack, innermost first."""
    found = (
        Caller.at(frame, line)
        for frame, line in traceback.walk_stack(sys._getframe())
        if is_the_users(_module_of(frame), frame.f_code.co_filename)
    )
    return tuple(islice(found, _MAX_CALLERS))


def is_the_users(module: str, file: str) -> bool:
    """Whether it is a source file that is neither ours nor installed."""
    is_installed = file.startswith(_library_folders()) or f"{os.sep}site-packages{os.sep}" in file
    return file.endswith(".py") and not (is_installed or is_ours(module))


def blamed(
    code: str, error: BaseException, fallback: Span, *, installed: bool = True
) -> Diagnostic:
    """The exception, at the last line of the user's own code that it passed.

    A harness may be `installed`, so that a file's folder tells nothing.
    """
    remedy = ""
    if isinstance(error, AttributeError) and hasattr(error.obj, "inst_path"):
        remedy = f"if `{error.name}` is an argument, give it with `--arg` or in the case's `args`"
    span, *callers = list(islice(_own_lines(error, installed), _CALLS_SHOWN)) or [fallback]
    related = tuple(Related(caller, "called", expansion=True) for caller in callers)
    return Diagnostic(code, f"{type(error).__name__}: {error}", span, remedy, related=related)


def line_of(file: str, number: int) -> Span | None:
    """A line of a file, without its indentation."""
    with suppress(OSError):
        line = Source.read(file).line_span(number)
        return line.source.span(line.end - len(line.text.lstrip()), line.end)
    return None


def _own_lines(error: BaseException, installed: bool) -> Iterator[Span]:
    """Innermost first."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not (is_ours(name := _module_of(frame)) or name.partition(".")[0] in _BLAMELESS)
        if installed or is_the_users(name, frame.f_code.co_filename)
    ]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
    return filter(None, (line_of(file, number) for file, number in reversed(places)))


def _module_of(frame: FrameType) -> str:
    """Under `python -m`, its real name rather than `__main__`."""
    names = frame.f_globals
    return getattr(names.get("__spec__"), "name", None) or names.get("__name__") or ""


def is_ours(module: str) -> bool:
    return module.partition(".")[0] in _OURS or module == "ipu_apps.base"


@cache
def _library_folders() -> tuple[str, ...]:
    return tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
