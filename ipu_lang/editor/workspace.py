"""`Workspace`: a snapshot of the files that an editor works on."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ipu_lang.analysis import Analysis, analyse
from ipu_lang.editor.document import Document
from ipu_lang.editor.includers import IncludeIndex, direct_includers
from ipu_lang.paths import file_key, files_under
from ipu_lang.project import Case, load_project, settings_for
from ipu_lang.project.case_lookup import declared_cases, rendering_groups
from ipu_lang.project.toml_file import KERNEL_FILE, PROJECT_FILE
from ipu_lang.source import Source

Stamp = tuple[int, int] | None
"""When a file on disk was changed, and its size; None if there is no such file."""

SOURCE_SUFFIXES = (".asm", ".j2", ".inc")
_MAX_FOLDERS = 10_000
_MAX_FOLDERS_NEARBY = 200  # a lone file may lie in a home folder
_MAX_INCLUDERS = 4
_LEVELS_ABOVE = 3  # how far above a file with no project its includer is looked for


class Workspace:
    """Buffers over the disk. A file is read once, so that all answers are about the same text."""

    def __init__(
        self,
        roots: Sequence[Path] = (),
        buffers: Iterable[Source] = (),
        analyse: Callable[..., Analysis] = analyse,
        given: Sequence[Path] = (),
    ) -> None:
        """A command passes an `analyse` that holds its options, and the files it was `given`."""
        self.roots, self._analyse, self._given = roots, analyse, given
        self.buffers: Mapping[str, Source] = {file_key(b.path): b for b in buffers if b.path}
        self.consulted: dict[str, Stamp] = {}
        """By `file_key`, each file whose text or absence went into a document."""
        self._files: dict[Path, Source] = {}
        self._stamps: dict[Path, Stamp] = {}
        self._found: dict[tuple[Path, int], dict[str, Path]] = {}
        self._indexes: dict[tuple[Path, int] | None, IncludeIndex] = {}

    def with_buffers(self, *buffers: Source) -> Workspace:
        """A later moment, when files may have changed but no file or include has come or gone."""
        later = Workspace(self.roots, buffers, self._analyse, self._given)
        later._found, later._indexes = self._found, self._indexes
        return later

    def agrees_with(self, later: Workspace) -> bool:
        """Whether each file that has been consulted is open with the same text, or still closed."""
        return all(self.buffers.get(key) == later.buffers.get(key) for key in self.consulted.copy())

    def open(self, source: Source, previous: Document | None = None) -> Document:
        """Analyse a file. One that a program includes is seen as part of that program."""
        for includer in islice(self._likely_includers(source, previous), _MAX_INCLUDERS):
            assert includer.path
            for program in self._renderings(self.read(includer.path), previous):
                if source in program.analysis.expansion.included:
                    return replace(program, source=source)
        return self.program(source, previous)

    def _renderings(self, includer: Source, previous: Document | None) -> Iterator[Document]:
        """Render the default case and then the others, as only some may include a file."""
        default = self.program(includer, previous)
        yield default
        if previous and not previous.is_included:
            return  # too slow for every keystroke
        groups = rendering_groups(declared_cases(includer, self.read, []), default.revision)
        others = [group[0] for group in groups[1:]]
        if last := previous and previous.analysis.settings.case:
            others.sort(key=lambda case: case.name != last.name)
        yield from (self.program(includer, previous, case) for case in others)

    def program(
        self, source: Source, previous: Document | None = None, case: Case | None = None
    ) -> Document:
        if source.path:
            folders = source.path.parents
            for path in (folders[0] / KERNEL_FILE, *(f / PROJECT_FILE for f in folders)):
                self._consult(path)
        isa = previous.settled_isa if previous else None
        analysis = self._analyse(source, case=case, read=self.read, previous_isa=isa)
        # A file with no instructions yet, or a template that fails, says nothing of its revision.
        if any(bundle.is_complete for bundle in analysis.listing.bundles):
            isa = analysis.revision.name
        return Document(source, analysis, self.read, isa)

    def sketch(self, source: Source, previous: Document | None) -> Document:
        """What can be known without rendering, for when there is no time to."""
        if previous and previous.is_included:
            return replace(previous, source=source, read=self.read)
        settings = settings_for(source, read=self.read)
        isa = settings.isa or (previous.settled_isa if previous else None)
        blank = replace(analyse(Source(""), isa=isa), settings=settings)
        return Document(source, blank, self.read, isa)

    def read(self, path: Path) -> Source:
        self._consult(path)
        return self._peek(path)

    def sources(self, near: Path | None = None) -> Iterator[Source]:
        """Open files, then those under the roots. `near` adds its project or folder to them."""
        paths = {file_key(buffer.path): buffer.path for buffer in self._programs() if buffer.path}
        for area in self._areas(near):
            paths |= self._files_in(area)
        return self._readable(paths.values())

    def includers(self, source: Source, among: Iterable[Source] | None = None) -> list[Source]:
        """The files that seem to include a source, even through others. The outermost are first."""
        if source.path is None:
            return []
        indexes = [IncludeIndex(self._programs() if among is None else among)]
        if among is None:
            areas = [*self._areas(source.path), *self._above(source.path)]
            indexes += [*map(self._index, areas), self._index(None)]
        found, known = [source.path], {source.path}
        for included in found:
            new = [p for p in dict.fromkeys(direct_includers(included, indexes)) if p not in known]
            known.update(new)
            found += new
        includers = dict.fromkeys(self._readable(found[:0:-1]))
        return [includer for includer in includers if includer != source]

    def _areas(self, near: Path | None) -> list[tuple[Path, int]]:
        """List the folders to search, each with the most folders to visit in it."""
        areas = [(root, _MAX_FOLDERS) for root in self.roots]
        if near and not any(near.is_relative_to(root) for root in self.roots):
            project = load_project(near, self._peek).path
            limit = _MAX_FOLDERS if project else _MAX_FOLDERS_NEARBY
            areas.append(((project or near).parent, limit))
        return areas

    def _above(self, path: Path) -> list[tuple[Path, int]]:
        """List the folders whose own files may include this one with no configuration."""
        if load_project(path, self._peek).path:
            return []
        return [(folder, 1) for folder in path.parents[1 : 1 + _LEVELS_ABOVE]]

    def _files_in(self, area: tuple[Path, int]) -> dict[str, Path]:
        if area not in self._found:
            files = files_under(area[0], *SOURCE_SUFFIXES, max_folders=area[1])
            self._found[area] = {file_key(path): path for path in files}
        return self._found[area]

    def _index(self, area: tuple[Path, int] | None) -> IncludeIndex:
        """Index the files of an area, or else the given ones."""
        if area not in self._indexes:
            paths = self._files_in(area).values() if area else self._given
            self._indexes[area] = IncludeIndex(self._readable(paths))
        return self._indexes[area]

    def _readable(self, paths: Iterable[Path]) -> Iterator[Source]:
        for path in paths:
            with suppress(OSError):
                yield self._peek(path)

    def _likely_includers(self, source: Source, previous: Document | None) -> list[Source]:
        if previous is None:
            return self.includers(source)
        # Searching the disk is too slow for every keystroke.
        known = previous.analysis.source.path if previous.is_included else None
        found = self.includers(source, self._programs())
        with suppress(OSError):
            found = [self._peek(known), *found] if known else found
        return list(dict.fromkeys(found))

    def _consult(self, path: Path) -> None:
        self.consulted.setdefault(file_key(path), self._stamp(path))

    def _stamp(self, path: Path) -> Stamp:
        """From before the file is first read, so that no later change is missed."""
        return self._stamps.setdefault(path, stamp(path))

    def _programs(self) -> list[Source]:
        return [buffer for buffer in self.buffers.values() if not is_configuration(buffer)]

    def _peek(self, path: Path) -> Source:
        if path not in self._files:
            self._stamp(path)
            self._files[path] = self.buffers.get(file_key(path)) or _read_regular(path)
        return self._files[path]


def is_configuration(source: Source) -> bool:
    return source.path is not None and source.path.suffix == ".toml"


def stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


def _read_regular(path: Path) -> Source:
    if not path.is_file():  # reading a pipe would never end
        raise FileNotFoundError(errno.ENOENT, "No such file", os.fspath(path))
    return Source.read(path)
