"""File lookup and comparison that tolerate invalid names and unreadable folders."""

from __future__ import annotations

import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator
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


def absolute(path: Path) -> Path:
    """Without `..`, but with links kept: an editor knows a file by the name it was opened by."""
    return Path(os.path.normpath(path.absolute()))


def real_path(path: Path) -> Path:
    # Unlike `Path.resolve`, this does not raise on a loop of links.
    return Path(os.path.realpath(path))


def file_key(path: Path) -> str:
    """Return a key that is the same for every name of one file."""
    real = os.path.realpath(path)
    # `normcase` leaves a path as it is on macOS, where each volume may or may not ignore case.
    if sys.platform == "darwin" and _ignores_case(Path(real)):
        return unicodedata.normalize("NFC", real.lower())
    return os.path.normcase(real)


def _ignores_case(path: Path) -> bool:
    existing = next(filter(os.path.exists, (path, *path.parents)), path)
    swapped = "".join(c.swapcase() if c.isascii() else c for c in str(existing))
    return same_file(existing, Path(swapped))


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    """Tell whether a path lies in one of the folders, once all links are followed."""
    target = Path(file_key(path))
    return any(target.is_relative_to(file_key(folder)) for folder in folders)


def link_targets(file: Path, folders: Iterable[Path]) -> list[Path]:
    """Return the folders that lie around a link's target as `folders` lie around the link.

    In a tree of per-file links, such as Bazel's runfiles, that is where the other links lead.
    """
    if not os.path.islink(file):  # noqa: PTH114
        return []
    home = real_path(file).parent
    on_same_drive = (folder for folder in folders if folder.anchor == file.anchor)
    mirrors = (absolute(home / os.path.relpath(folder, file.parent)) for folder in on_same_drive)
    return list(filter(os.path.isdir, mirrors))


def is_file(path: Path) -> bool:
    # Unlike `Path.is_file`, this does not raise for a folder that may not be entered.
    return os.path.isfile(path)  # noqa: PTH113


def same_file(first: Path, second: Path) -> bool:
    try:
        return absolute(first) == absolute(second) or first.samefile(second)
    except (OSError, ValueError):
        return False
