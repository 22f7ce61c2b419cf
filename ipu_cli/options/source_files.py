"""The files that `ipu check` and `ipu fmt` are given."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from ipu_cli import errors
from ipu_cli.output import report
from ipu_lang.analysis import analyse
from ipu_lang.editor.workspace import SOURCE_SUFFIXES, Workspace
from ipu_lang.loader import is_machine_code
from ipu_lang.paths import absolute, file_key, files_under
from ipu_lang.source import Source

paths_argument = click.argument(
    "paths", nargs=-1, metavar="[PATH]...", type=click.Path(exists=True, path_type=Path)
)


class SourceFiles:
    """Files, and what matches in folders. One that cannot be used does not stop the others."""

    def __init__(self, paths: Sequence[Path], *kinds: str) -> None:
        files: dict[str, Path] = {}
        for path in paths or [Path()]:
            if is_machine_code(path) and not path.is_dir():
                name = report.short_path(path)
                raise click.UsageError(f"{name} is machine code; `ipu disassemble` gives a source")
            found = filter(Path.is_file, files_under(path, *kinds)) if path.is_dir() else [path]
            for file in found:
                files.setdefault(file_key(file), file)
        self.given = {absolute(file): file for file in files.values()}
        """Each as the user would name it, by its absolute path."""
        self._paths = [absolute(path) for path in paths or [Path()]]
        self._has_failed = False
        self._unreadable: set[Path] = set()

    def __iter__(self) -> Iterator[Source]:
        for path in [path for path in self.given if path not in self._unreadable]:
            try:
                yield Source.read(path)
            except OSError as error:
                self._unreadable.add(path)
                self.failed(error)

    def workspace(self, settings: Mapping[str, Any]) -> Workspace:
        """Make a workspace in which any of the files may be the one that includes another."""
        inside = (file for path in self._paths for file in files_under(path, *SOURCE_SUFFIXES))
        given = list(dict.fromkeys([*self.given, *inside]))
        return Workspace(analyse=partial(analyse, **settings), given=given)

    def failed(self, error: OSError) -> None:
        report.echo(errors.describe(error), err=True)
        self._has_failed = True

    def status(self, *, is_wrong: bool) -> int:
        return errors.WRONG_CALL if self._has_failed else errors.WRONG_PROGRAM * is_wrong
