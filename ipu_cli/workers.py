"""Trying cases in several processes. Threads would not do: a harness has the whole process."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path

from ipu_cli import report
from ipu_cli.testing import Result, Trial, collect
from ipu_lang.project import Case

_WINDOWS_LIMIT = 61


def in_parallel(
    trial: Trial, paths: Sequence[Path], chosen: Mapping[int, Case], jobs: int
) -> Iterator[Result]:
    """The results in order. A case cannot be pickled, so it goes by its index in `collect`."""
    waiting = dict(chosen)
    while waiting:
        try:
            for index, result in _results(trial, tuple(paths), list(waiting), jobs):
                del waiting[index]
                yield result
        except BrokenProcessPool:
            # Any running case may be the cause. With one process, it is the first that is left.
            if jobs == 1:
                message = report.heading("error", "the process that ran this case ended abruptly")
                yield Result.of(waiting.pop(next(iter(waiting))), "error", message)
            jobs = 1


def _results(
    trial: Trial, paths: tuple[Path, ...], indices: Sequence[int], jobs: int
) -> Iterator[tuple[int, Result]]:
    others, count = set(multiprocessing.active_children()), min(jobs, _WINDOWS_LIMIT)
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker) as pool:
        try:
            futures = {index: pool.submit(_try, trial, paths, index) for index in indices}
            yield from ((index, future.result()) for index, future in futures.items())
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _start_worker() -> None:
    """A worker leaves Ctrl-C to its parent, and never outlives it."""

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # what a harness's own child processes print must stay out of the report
    threading.Thread(target=follow_parent, daemon=True).start()


_collected = cache(collect)


def _try(trial: Trial, paths: tuple[Path, ...], index: int) -> Result:
    return trial(_collected(paths).cases[index])
