"""The files of a project's folders, without those that tools keep there."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path


def files_under(top: Path, *kinds: str, max_folders: int | None = None) -> Iterator[Path]:
    """Those with one of these names or suffixes, in order.

    Hidden folders and environments are passed over.
    """
    for folder, folders, files in islice(os.walk(top), max_folders):
        skipped = {"node_modules", *(folders if "pyvenv.cfg" in files else ())}
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in skipped)
        suffixes = tuple(kind for kind in kinds if kind.startswith("."))
        wanted = (name for name in files if name in kinds or name.lower().endswith(suffixes))
        yield from (Path(folder, name) for name in sorted(wanted))
