"""The files of a project's folders, without those that tools keep there."""

from __future__ import annotations

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path


def files_under(top: Path, *patterns: str, max_folders: int | None = None) -> Iterator[Path]:
    """By name, a folder's own files first. Hidden folders and environments are passed over."""
    for folder, folders, files in islice(os.walk(top), max_folders):
        skipped = {"node_modules", *(folders if "pyvenv.cfg" in files else ())}
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in skipped)
        wanted = (name for name in files if any(fnmatch(name, pattern) for pattern in patterns))
        yield from (Path(folder, name) for name in sorted(wanted))
