"""Finding the source of a binary, for a harness that loads only a temporary `.bin`."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from time import thread_time

from ipu_debug.run import Run
from ipu_debug.sources.source_map import SourceMap
from ipu_lang.analysis import analyse
from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import DiagnosticError
from ipu_lang.editor.workspace import Workspace
from ipu_lang.project import Case, cases_for
from ipu_lang.source import Source

_MAX_SECONDS = 10
"""For one search of the workspace."""


class SourceFinder:
    """Assembles each file once for each revision. Any thread may ask."""

    def __init__(
        self,
        roots: Sequence[Path] = (),
        define: Mapping[str, object] | None = None,
        include: Sequence[Path] = (),
    ) -> None:
        """`define` is tried on each file, besides the file's own cases."""
        self._workspace, self._define, self._include = Workspace(roots), define, include
        self._assembled: dict[tuple[Source, str | None], list[SourceMap]] = {}
        self._found: dict[tuple[Program, int], SourceMap] = {}
        self._lock = threading.RLock()

    def source_map(self, run: Run, preferred: Iterable[Path] = ()) -> SourceMap:
        """Of the files that give the same bytes, a `preferred` one wins."""
        program, loaded = run.program, run.machine.program
        key = program, id(program.listing)
        with self._lock:
            if key not in self._found:
                source = program.listing.expansion.source if program.listing else None
                found = None
                if loaded and not (source and source.path):
                    found = self._search(run, self._candidates(preferred))
                self._found[key] = found or SourceMap(program)
            return self._found[key]

    def through(self, path: Path, run: Run) -> SourceMap | None:
        """The run's program as one that comes of this file, if it does."""
        program = run.program
        if program.listing and program.listing.expansion.source.path:
            return None
        with self._lock:
            if found := self._search(run, self._programs_with(path)):
                self._found[program, id(program.listing)] = found
            return found

    def guess(self, path: Path) -> SourceMap | None:
        """A program that the file is part of, for placing breakpoints before any has run."""
        with self._lock:
            programs = self._programs_with(path)
            return next((m for source in programs for m in self._assemblies(source, None)), None)

    def _search(self, run: Run, candidates: Iterable[Source]) -> SourceMap | None:
        program, deadline = run.program, thread_time() + _MAX_SECONDS
        words = (run.machine.program or program).words
        text = program.listing.expansion.source.text if program.listing else None
        for source in candidates:
            if text is not None:
                if source.text == text:
                    return SourceMap(program, home=source.path)
                continue
            for known in self._assemblies(source, program.isa):
                if known.program.words == words:
                    listed = Program(program.revision, program.words, known.program.listing)
                    return SourceMap(listed)
            if thread_time() > deadline:
                break
        return None

    def _candidates(self, preferred: Iterable[Path]) -> Iterator[Source]:
        for path in preferred:
            yield from self._programs_with(path)
        yield from self._workspace.sources()

    def _programs_with(self, path: Path) -> Iterator[Source]:
        with suppress(OSError, ValueError):
            yield (source := self._workspace.read(path))
            yield from self._workspace.includers(source)

    def _assemblies(self, source: Source, isa: str | None) -> list[SourceMap]:
        if (source, isa) not in self._assembled:
            found = self._assembled[source, isa] = []
            for case, define in self._settings(source):
                analysis = analyse(source, isa=isa, define=define, include=self._include, case=case)
                with suppress(DiagnosticError):
                    found.append(SourceMap(analysis.program()))
        return self._assembled[source, isa]

    def _settings(
        self, source: Source
    ) -> Iterator[tuple[Case | None, Mapping[str, object] | None]]:
        assert source.path
        if self._define:
            yield None, self._define
        with suppress(DiagnosticError):
            distinct = {repr(case.define): case for case in reversed(cases_for(source.path))}
            yield from ((case, None) for case in distinct.values() if case.define)
        yield None, None
