"""The reverse include index: the files that include or import each file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from ipu_lang.paths import is_file, real_path
from ipu_lang.source import Source

_TAG = re.compile(r"\{%[^%]*")
_STRING = re.compile(r"(?<=[\"'])[^\"'\n\0]+(?=[\"'])")


class IncludeIndex:
    """Built without rendering, so each answer is a candidate that only a rendering confirms."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._by_file: dict[Path, list[Path]] = defaultdict(list)
        self._unresolved: dict[str, list[Path]] = defaultdict(list)
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for source in sources:
            names = (name for tag in _TAG.findall(source.text) for name in _STRING.findall(tag))
            for name in dict.fromkeys(names):
                if source.path:
                    self._add(source.path, name)

    def _add(self, includer: Path, written: str) -> None:
        name = PurePosixPath(written).name
        self._by_name[name].append(includer)
        # Many kernels may each have a `common.inc` of their own.
        if "." in name and is_file(beside := includer.parent / written):
            self._by_file[real_path(beside)].append(includer)
        else:
            self._unresolved[name].append(includer)

    def likely(self, path: Path) -> list[Path]:
        """Return the files that name this one from their own folder, or from an unknown one."""
        return [*self._by_file.get(real_path(path), ()), *self._unresolved.get(path.name, ())]

    def possible(self, path: Path) -> Sequence[Path]:
        """Return the files that name any file of this name."""
        return self._by_name.get(path.name, ())


def direct_includers(path: Path, indexes: Sequence[IncludeIndex]) -> list[Path]:
    likely = [includer for index in indexes for includer in index.likely(path)]
    return likely or [includer for index in indexes for includer in index.possible(path)]
