"""Running cases in worker processes, as a harness needs a process to itself."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from ipu_cli.output import report
from ipu_cli.testing.runner import CaseResult, Trial
from ipu_lang.project import Case

_WINDOWS_LIMIT = 61

_cases: list[Case] = []
"""In a worker, the cases that its parent collected."""


def in_parallel(trial: Trial, cases: Sequence[Case], jobs: int) -> Iterator[CaseResult]:
    """Yield the results in order."""
    waiting = dict(enumerate(cases))
    while waiting:
        try:
            for index, result in _results(trial, cases, list(waiting), jobs):
                del waiting[index]
                yield result
        except BrokenProcessPool:
            # Any running case may be the cause. With one process, it is the first that is left.
            if jobs == 1:
                message = report.heading("error", "the process that ran this case ended abruptly")
                yield CaseResult.of(waiting.pop(next(iter(waiting))), "error", message)
            jobs = 1


def _results(
    trial: Trial, cases: Sequence[Case], indices: Sequence[int], jobs: int
) -> Iterator[tuple[int, CaseResult]]:
    others, count = set(multiprocessing.active_children()), min(jobs, _WINDOWS_LIMIT)
    context = multiprocessing.get_context("spawn")
    # Cases share their parsed file, so they are sent together, and then named by index.
    with ProcessPoolExecutor(count, context, _start_worker, (cases,)) as pool:
        try:
            futures = {index: pool.submit(_try, trial, index) for index in indices}
            yield from ((index, future.result()) for index, future in futures.items())
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _start_worker(cases: Sequence[Case]) -> None:
    """A worker leaves Ctrl-C to its parent, and never outlives it."""

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        from ipu_emu.user_code.shutdown import prepare_hard_exit

        prepare_hard_exit(seconds=1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # what a harness's own child processes print must stay out of the report
    threading.Thread(target=follow_parent, daemon=True).start()
    _cases.extend(cases)


def _try(trial: Trial, index: int) -> CaseResult:
    return trial(_cases[index])
