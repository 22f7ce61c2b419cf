"""The files that `ipu check --changed` checks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from ipu_lang.editor.workspace import Workspace
from ipu_lang.paths import absolute, files_under
from ipu_lang.project.toml_file import KERNEL_FILE, PROJECT_FILE
from ipu_lang.source import Source

_PROGRAM_SUFFIXES = (".asm", ".asm.j2")


def affected_by(changed: Sequence[Path]) -> list[Path]:
    """List the programs and configuration files on which these changes may have an effect."""
    workspace = Workspace([Path.cwd()])
    return list(dict.fromkeys(file for path in changed for file in _affected(path, workspace)))


def _affected(path: Path, workspace: Workspace) -> Iterator[Path]:
    if path.is_dir():
        yield path
    elif path.name in (PROJECT_FILE, KERNEL_FILE):
        yield path
        yield from files_under(path.parent, KERNEL_FILE, *_PROGRAM_SUFFIXES)
    else:
        # Other languages use `.j2` and `.inc` too, so those count only through an includer.
        includers = workspace.includers(Source.read(absolute(path)))
        files = [path, *(includer.path for includer in includers if includer.path)]
        yield from (file for file in files if file.name.lower().endswith(_PROGRAM_SUFFIXES))
