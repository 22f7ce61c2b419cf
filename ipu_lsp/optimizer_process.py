"""Running the optimizer in a child process, where it delays nothing and can be stopped."""

from __future__ import annotations

import asyncio
import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass

from ipu_lang.analysis import Analysis, analyse
from ipu_lang.diagnostics import errors
from ipu_lang.editor.optimized_view import OptimizedView, optimized_view, refused_view
from ipu_lang.editor.workspace import Workspace
from ipu_lang.source_tree.directives import find_directives

_log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.4  # before a process starts, so that typing starts none
_MAX_SECONDS = 120
_NICENESS = 10


@dataclass(frozen=True)
class _Job:
    analysis: Analysis
    inputs: Hashable
    task: asyncio.Task[OptimizedView]


class BackgroundOptimizer:
    """Keeps the latest job of each file, by URI, and runs one at a time."""

    def __init__(self, on_new_figures: Callable[[], None]) -> None:
        self._on_new_figures = on_new_figures
        self._jobs: dict[str, _Job] = {}
        self._finished: dict[str, tuple[Hashable, OptimizedView]] = {}
        self._turn = asyncio.Lock()

    def if_ready(self, uri: str, analysis: Analysis, workspace: Workspace) -> OptimizedView | None:
        """Give a result for the same machine code, or else start to work one out."""
        inputs, job = _inputs(analysis), self._jobs.get(uri)
        if uri in self._finished and self._finished[uri][0] == inputs:
            return self._finished[uri][1]
        if job is None or job.inputs != inputs:
            self._start(uri, analysis, workspace, _IDLE_SECONDS)
        return None

    async def wait(
        self, uri: str, analysis: Analysis, workspace: Workspace
    ) -> OptimizedView | None:
        """Give the result for this very text, or for a later one."""
        if errors(analysis.diagnostics):
            return refused_view(analysis, analysis.diagnostics)
        job = self._jobs.get(uri)
        if job is None or job.analysis is not analysis:
            self._start(uri, analysis, workspace, _IDLE_SECONDS if job else 0)
        while job := self._jobs.get(uri):
            await asyncio.wait([job.task])
            if not job.task.cancelled():
                return job.task.result()
        return None

    def forget(self, uri: str) -> None:
        self._finished.pop(uri, None)
        if job := self._jobs.pop(uri, None):
            job.task.cancel()

    def _start(self, uri: str, analysis: Analysis, workspace: Workspace, delay: float) -> None:
        inputs = _inputs(analysis)

        async def run() -> OptimizedView:
            await asyncio.sleep(delay)
            async with self._turn:
                view = await _in_child(analysis, workspace)
            earlier, self._finished[uri] = self._finished.get(uri), (inputs, view)
            if earlier is None or earlier[0] != inputs:
                self._on_new_figures()
            return view

        if job := self._jobs.get(uri):
            job.task.cancel()
        self._jobs[uri] = _Job(analysis, inputs, asyncio.create_task(run()))


def _inputs(analysis: Analysis) -> Hashable:
    """All that the schedule depends on."""
    sources = (analysis.source, *analysis.expansion.included)
    directives = (
        directive.span.text
        for source in sources
        for kind in ("keep", "may-alias")
        for directive in find_directives(source, kind)
    )
    return analysis.revision, *directives, *(bundle.word for bundle in analysis.listing.bundles)


async def _in_child(analysis: Analysis, workspace: Workspace) -> OptimizedView:
    # The child renders again, as a listing may hold template values that cannot be pickled.
    files = [*workspace.buffers.values(), *analysis.expansion.included]
    words = [bundle.word for bundle in analysis.listing.bundles]
    request = pickle.dumps((analysis.source, analysis.revision.name, files, words))
    try:
        # With asyncio's own, a loop that ends while the child starts would wait for ever.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
    except OSError as error:
        _log.error("cannot start the optimizer: %s", error)
        return OptimizedView.failed(f"the optimizer cannot be started: {error}")
    try:
        async with asyncio.timeout(_MAX_SECONDS):
            answer, _ = await asyncio.to_thread(child.communicate, request)
    except TimeoutError:
        return OptimizedView.failed(f"it takes over {_MAX_SECONDS} s, so run `ipu optimize`")
    finally:
        child.kill()
    if child.returncode:
        return OptimizedView.failed("the optimizer failed, and the server's log says why")
    view: OptimizedView = pickle.loads(answer)
    return view


def _answer_parent() -> None:
    source, isa, files, words = pickle.load(sys.stdin.buffer)
    analysis = analyse(source, isa=isa, read=Workspace(buffers=files).read)
    view = OptimizedView.failed("the program's default case does not render this text")
    if words == [bundle.word for bundle in analysis.listing.bundles]:
        view = optimized_view(analysis)
    with suppress(BrokenPipeError), sys.stdout.buffer as parent:
        pickle.dump(view, parent)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    _answer_parent()
