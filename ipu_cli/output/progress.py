"""Progress display and Ctrl-C handling for a run."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from ipu_cli.output import report
from ipu_cli.signals import on_termination
from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.interrupts import on_ctrl_c
from ipu_emu.core.machine import Machine
from ipu_emu.core.source_locations import origin_of
from ipu_emu.core.stops import Stop

_PATIENCE = 0.7
"""Seconds before progress is shown, so that a short run never imports rich."""
_REFRESH = 0.2


def _drive(machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
    stop = machine.interrupt
    shown = showing_progress(partial(_progress_text, machine))
    with on_ctrl_c(stop, once=True), on_termination(stop), shown:
        return run_next(machine, max_cycles)


PROGRESS = Driver(Layer.PROGRESS, _drive)


@contextmanager
def showing_progress(text: Callable[[float], str]) -> Iterator[None]:
    """On a terminal, show a spinner with a text, which is made from the seconds so far."""
    if not sys.stderr.isatty():
        yield
        return
    done = threading.Event()
    display = threading.Thread(target=_show_progress, args=(text, done), daemon=True)
    with suppress(RuntimeError):  # the system has no thread to spare, and progress is optional
        display.start()
    try:
        yield
    finally:
        done.set()
        if display.is_alive():
            display.join()


def _show_progress(text: Callable[[float], str], done: threading.Event) -> None:
    started = time.monotonic()
    if done.wait(_PATIENCE):
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("line")
    with Live(spinner, console=Console(stderr=True), auto_refresh=False, transient=True) as live:
        while not done.is_set():
            spinner.update(text=Text(text(time.monotonic() - started)))
            live.refresh()
            done.wait(_REFRESH)


def _progress_text(machine: Machine, seconds: float) -> str:
    cycles, pc = machine.cycles, machine.pc
    origin = origin_of(machine, pc)
    place = report.place(origin.span) if origin else f"bundle {pc}"
    return f"{cycles:,} cycles in {seconds:.0f} s ({cycles / seconds:,.0f} a second), at {place}"
