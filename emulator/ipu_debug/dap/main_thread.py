"""The main thread, which runs the debuggee, and process shutdown."""

from __future__ import annotations

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import NoReturn

from ipu_debug.core.debuggee import Script, Together, debug_case, debug_script
from ipu_debug.dap.launch import LaunchConfig
from ipu_debug.dap.process_group import join_a_job, lead_a_group
from ipu_debug.errors import MISTAKES, message_of
from ipu_debug.run import Run
from ipu_emu.cases import summary
from ipu_emu.core.stops import Stop
from ipu_emu.user_code.shutdown import prepare_hard_exit

INTERRUPTED = 130


class MainThread:
    """Make it, and call `serve`, on the main thread. The rest is for any other."""

    def __init__(self, *, may_leave_group: bool) -> None:
        """A process that leaves its group can no longer read from a terminal."""
        self._queue: SimpleQueue[tuple[LaunchConfig, Together, Callable[[int], object]]] = (
            SimpleQueue()
        )
        self._is_busy = self._is_unwanted = self._has_started = self._is_leaving = False
        self._owns_group = may_leave_group and lead_a_group()
        join_a_job()
        signal.signal(signal.SIGINT, self._on_interrupt)
        signal.signal(signal.SIGTERM, self._on_terminate)
        self._pid = os.getpid()

    def serve(self) -> NoReturn:
        while True:
            launch, front, report = self._queue.get()
            try:
                self._is_busy = True
                status = INTERRUPTED if self._is_unwanted else _run(launch, front)
                self._is_busy = False
            except KeyboardInterrupt:
                status = INTERRUPTED
            except BaseException:
                traceback.print_exc()
                status = 1
            self._is_busy = False
            report(status)

    def start(self, launch: LaunchConfig, front: Together, report: Callable[[int], object]) -> None:
        """Run the debuggee, and report its exit status."""
        self._is_unwanted, self._has_started = False, True
        self._queue.put((launch, front, report))

    def interrupt(self) -> None:
        """As Ctrl-C would, so that the debuggee can clean up."""
        self._is_unwanted = True
        # Unlike `_thread.interrupt_main`, both of these also end a sleep.
        if hasattr(signal, "pthread_kill"):
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        else:
            signal.raise_signal(signal.SIGINT)

    def leave(self) -> NoReturn:
        """End the process and those that the debuggee started, whatever its threads are doing."""
        if multiprocessing := sys.modules.get("multiprocessing"):
            for child in multiprocessing.active_children():
                child.kill()
        if not self._is_leaving:
            prepare_hard_exit(seconds=1)
        if self._owns_group:
            self._owns_group, self._is_leaving = False, True
            os.killpg(0, signal.SIGTERM)
        os._exit(0)

    def _on_interrupt(self, *_: object) -> None:
        if self._is_busy:
            self._is_busy = False
            raise KeyboardInterrupt
        if not self._has_started:  # else it may be our own, for a debuggee that has just ended
            self.leave()

    def _on_terminate(self, *_: object) -> None:
        if os.getpid() == self._pid:
            self.leave()
        os._exit(128 + signal.SIGTERM)  # a forked child has inherited this handler


def _run(launch: LaunchConfig, front: Together) -> int:
    debuggee, front = launch.debuggee, _undisturbed if launch.no_debug else front

    def alone(run: Run) -> Stop:
        return front([run])[0]

    if isinstance(debuggee, Script):
        status = debug_script(debuggee, alone, front)
        _join_child_processes()
        return status
    try:
        outcome = debug_case(debuggee, alone, launch.engine)
    except MISTAKES as error:
        print(message_of(error), file=sys.stderr)
        return 1
    if outcome.interrupted:
        return INTERRUPTED
    # `print` sends a text and its line end apart, and the other stream could come between them.
    if fault := outcome.fault:
        sys.stderr.write(f"error[{fault.kind}]: {fault.message}\n")
    for finding in outcome.findings:
        sys.stderr.write(f"{finding.diagnostic}\n")
    for verdict in outcome.verdicts:
        if not verdict.passed:
            sys.stderr.write(f"{verdict.describe()}\n")
    sys.stdout.write(f"{summary(outcome)}\n")
    return int(outcome.status == "failed")


def _join_child_processes() -> None:
    """Call the exit handler of `multiprocessing`, and leave that usable for a restart."""
    if util := sys.modules.get("multiprocessing.util"):
        try:
            util._exit_function()
        finally:
            vars(util)["_exiting"] = False


def _undisturbed(runs: Sequence[Run]) -> list[Stop]:
    return [run.machine.run(run.max_cycles) for run in runs]
