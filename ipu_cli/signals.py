"""Clean shutdown on SIGTERM and SIGHUP, so that no temporary file remains."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

_stops: list[Callable[[], object]] = []


class Terminated(BaseException):
    """Unlike `KeyboardInterrupt`, this is not caught by a prompt or by a user's script."""


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Turn a signal into `Terminated`, and die of that signal once the block has ended."""
    process, received = os.getpid(), list[int]()

    def handle(number: int, _: object) -> None:
        if os.getpid() != process:  # a forked child inherits the handler
            _die_of(number)
        received.append(number)
        # A signal to a process group often arrives twice, and must not cut the cleaning short.
        if _stops:
            _stops[-1]()
        elif len(received) != 2:
            raise Terminated

    is_main = threading.current_thread() is threading.main_thread()
    handled = [n for n in _SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            with suppress(OSError, ValueError):
                sys.stdout.flush()
            _die_of(received[0])


@contextmanager
def on_termination(stop: Callable[[], object]) -> Iterator[None]:
    """Call `stop` in place of raising `Terminated`."""
    _stops.append(stop)
    try:
        yield
    finally:
        _stops.remove(stop)


def _die_of(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
