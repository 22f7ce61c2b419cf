"""The analysis scheduler: runs after each change, off the event loop, and drops stale results."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from ipu_lang.diagnostics import Diagnostic, errors
from ipu_lang.editor.diagnostics import FADED, configuration_problems, problems, unused
from ipu_lang.editor.document import Document
from ipu_lang.editor.renderings import DEAD_CODE, combined, renderings
from ipu_lang.editor.workspace import Workspace, is_configuration, stamp
from ipu_lang.paths import file_key
from ipu_lsp.garbage import Collector
from ipu_lsp.positions import OpenBuffer
from ipu_lsp.views import Views

_T = TypeVar("_T")
_log = logging.getLogger(__name__)

_PATIENCE = 0.25  # seconds for which a newer text waits for an analysis that is out of date
_MAX_RUNNING = 3  # for one file; a template's own time limit ends each
_POLL_SECONDS = 1.0
_IDLE_SECONDS = 0.3  # without an edit, before the other cases are checked
_SLOW_TO_LINT = 50  # bundles. With fewer, publishing the errors first would only flicker
_QUICK_LINTS = 0.025  # seconds. Slower ones are published before the index for hovers is built


@dataclass(frozen=True)
class AnalysisResult:
    buffer: OpenBuffer
    document: Document | None
    """None for a configuration file."""
    diagnostics: list[Diagnostic]
    workspace: Workspace
    """As the analysis saw it."""


@dataclass(eq=False)
class OpenFile:
    buffer: OpenBuffer
    outcome: asyncio.Future[AnalysisResult | None] = field(default_factory=asyncio.Future)
    """The result for `buffer`, or None if an edit comes first."""
    latest: AnalysisResult | None = None
    """May be of an older text."""
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    workspace: Workspace | None = None
    """That of the latest analysis to have started."""
    task: asyncio.Task[None] | None = None
    other_cases: asyncio.Task[None] | None = None
    refuted: frozenset[tuple[str, str]] = frozenset()
    """The code and text of the lints that other cases disproved, lest they flicker on each edit."""
    is_reported: bool = False
    """Whether its errors, at least, have been reported since the latest change."""
    errors: frozenset[str] = frozenset()
    """The messages of the errors that the latest text to be assembled had."""

    @property
    def document(self) -> Document | None:
        return self.latest.document if self.latest else None

    def abandon(self) -> None:
        if not self.outcome.done():
            self.outcome.set_result(None)
        if self.other_cases:
            self.other_cases.cancel()

    def refresh(self) -> None:
        if self.other_cases:
            self.other_cases.cancel()
        if self.outcome.done():
            self.outcome = asyncio.Future()
        self.is_reported = False
        self.changed.set()


class Scheduler:
    """Used from the event loop only. Threads change nothing in it."""

    def __init__(
        self,
        report: Callable[[AnalysisResult, bool], None],
        report_errors: Callable[[OpenBuffer, list[Diagnostic]], None],
        view_changed: Callable[[str], None],
    ) -> None:
        """`report` is also told whether the file itself has changed since its last result."""
        self.roots: Sequence[Path] = ()
        self.files: dict[str, OpenFile] = {}
        self.views = Views()
        self._report, self._report_errors, self._view_changed = report, report_errors, view_changed
        self._collector = Collector()

    def workspace(self) -> Workspace:
        return Workspace(self.roots, [file.buffer.source for file in self.files.values()])

    def update(self, buffer: OpenBuffer) -> None:
        if buffer.uri not in self.files:
            self.files[buffer.uri] = opened = OpenFile(buffer)
            opened.task = asyncio.create_task(self._follow(opened))
        file = self.files[buffer.uri]
        file.abandon()
        file.buffer = buffer
        file.refresh()
        self.touched([buffer.source.path])

    def close(self, uri: str) -> None:
        if file := self.files.pop(uri, None):
            assert file.task
            file.task.cancel()
            file.abandon()
            file.task = file.other_cases = None  # their tracebacks would keep the analysis alive
            self.touched([file.buffer.source.path])

    def touched(self, paths: Iterable[Path | None]) -> None:
        """Analyse again whatever depends on these files."""
        changed = {file_key(path) for path in paths if path}
        for file in self.files.values():
            if file.workspace and not changed.isdisjoint(file.workspace.consulted.copy()):
                file.refresh()
        for uri in self.views.take_stale(changed, self.files):
            self._view_changed(uri)

    async def watch_disk(self) -> None:
        """Not every client can watch files, and none watches outside its workspace."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            workspaces = [file.workspace for file in self.files.values() if file.workspace]
            workspaces += (seen for uri, seen in self.views.shown.items() if uri not in self.files)
            known = {
                pair for workspace in workspaces for pair in workspace.consulted.copy().items()
            }
            self.touched(await in_thread(_changed_on_disk, known))

    async def _follow(self, file: OpenFile) -> None:
        running: set[asyncio.Task[None]] = set()
        while await file.changed.wait():
            if running:
                await asyncio.wait(running, timeout=_PATIENCE)
            if len(running) >= _MAX_RUNNING:
                await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            file.changed.clear()
            file.workspace = workspace = self.workspace()
            running.add(job := asyncio.create_task(self._analyse(file, file.buffer, workspace)))
            job.add_done_callback(running.discard)

    async def _analyse(self, file: OpenFile, buffer: OpenBuffer, workspace: Workspace) -> None:
        source, document = buffer.source, None
        self._collector.before_analysis()
        try:
            if is_configuration(source):
                found = await in_thread(configuration_problems, source, workspace)
            else:
                document = await in_thread(workspace.open, source, file.document)
                found = await self._lint(file, document, workspace)
        except Exception as error:  # a bug of ours, which must not leave old diagnostics standing
            _log.exception("cannot analyse %s", buffer.uri)
            problem = f"the language server failed on this file: {type(error).__name__}: {error}"
            found = [Diagnostic("internal", problem, source.span(0), severity="warning")]
        if self._is_current(file, workspace):
            self._finish(file, AnalysisResult(buffer, document, found, workspace))
        self._collector.after_analysis()

    async def _lint(
        self, file: OpenFile, document: Document, workspace: Workspace
    ) -> list[Diagnostic]:
        """Report the errors, then run each later stage unless the text has changed."""
        if not self._is_current(file, workspace):
            return []
        found = errors(document.analysis.diagnostics)
        earlier, file.errors = file.errors, frozenset(error.message for error in found)
        if file.errors != earlier and len(document.listing.bundles) >= _SLOW_TO_LINT:
            file.is_reported = True
            self._report_errors(file.buffer, problems(document.with_diagnostics(found)))

        def is_wanted() -> bool:
            return file.workspace is workspace and not file.changed.is_set()

        def remaining_stages() -> list[Diagnostic]:
            started = time.thread_time()
            found = problems(document) if is_wanted() else []
            was_quick = time.thread_time() - started < _QUICK_LINTS
            found += unused(document) if is_wanted() else []
            if was_quick and is_wanted():
                document.prepare()
            return found

        return await in_thread(remaining_stages)

    def _is_current(self, file: OpenFile, workspace: Workspace) -> bool:
        is_open = self.files.get(file.buffer.uri) is file
        if not is_open or workspace is not file.workspace or file.changed.is_set():
            return False
        if not workspace.agrees_with(self.workspace()):
            file.refresh()  # `touched` cannot know of a file that the analysis has yet to reach
            return False
        return True

    def _finish(self, file: OpenFile, result: AnalysisResult) -> None:
        shown = [d for d in result.diagnostics if _identity(d) not in file.refuted]
        first, result = result, replace(result, diagnostics=shown)
        earlier, file.latest = file.latest, result
        file.outcome.set_result(result)
        file.is_reported = True
        self._report(result, earlier is None or earlier.buffer is not result.buffer)
        file.other_cases = asyncio.create_task(self._check_other_cases(file, first))
        # A library that is open is seen through the program that now includes it.
        newly = _included(result) - _included(earlier)
        for other in self.files.values():
            seen = other.document
            if seen and not seen.is_included and seen.source.path in newly and other is not file:
                other.refresh()

    async def _check_other_cases(self, file: OpenFile, first: AnalysisResult) -> None:
        """Replace a result with that of all cases. Any change cancels this between two of them."""
        if first.document is None:
            return
        coming, every = renderings(first.document, first.workspace), []
        try:
            await asyncio.sleep(_IDLE_SECONDS)
            await in_thread(first.document.prepare)
            while rendering := await in_thread(next, coming, None):
                every.append(rendering)
            document = first.document.with_diagnostics(await in_thread(combined, every))
        except Exception:  # a bug of ours; the first result stands
            _log.exception("cannot check the cases of %s", first.buffer.uri)
            return
        if not first.workspace.agrees_with(self.workspace()):
            file.refresh()
            return
        faded = [d for d in first.diagnostics if d.code in FADED or d.code == "internal"]
        result = replace(first, document=document, diagnostics=[*problems(document), *faded])
        dead = {_identity(d) for d in first.diagnostics if d.code in DEAD_CODE}
        file.refuted = frozenset(dead - set(map(_identity, result.diagnostics)))
        if file.latest and set(file.latest.diagnostics) != set(result.diagnostics):
            file.latest, file.outcome = result, asyncio.Future()
            file.outcome.set_result(result)
            self._report(result, True)


def _identity(found: Diagnostic) -> tuple[str, str]:
    return found.code, found.span.text


def in_thread(function: Callable[..., _T], *arguments: object) -> asyncio.Future[_T]:
    """Not in a pool, which slow templates could fill and which the exit would wait for."""
    future: Future[_T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*arguments))
            except Exception as error:
                future.set_exception(error)

    try:
        threading.Thread(target=run, daemon=True).start()
    except RuntimeError:  # the system has no thread to spare; blocking is better than no answer
        run()
    return asyncio.wrap_future(future)


def _included(result: AnalysisResult | None) -> set[Path | None]:
    document = result.document if result else None
    return {source.path for source in document.analysis.expansion.included} if document else set()


def _changed_on_disk(known: Iterable[tuple[str, object]]) -> list[Path]:
    return [Path(key) for key, old in known if stamp(Path(key)) != old]
