"""A cache of parsed configuration files, keyed by their text."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from ipu_lang.project.toml_file import Reader, TomlDocument
from ipu_lang.source import Source

_T = TypeVar("_T")


def cached_loader(
    convert: Callable[[TomlDocument], _T], code: str = "config"
) -> Callable[[Path, Reader], _T]:
    """Make a loader that reads its file on each call, but parses and converts each text once.

    Callers share the result, so they must not change it, and it must depend on no other file.
    """

    @lru_cache(maxsize=8)
    def parse(source: Source, path: Path) -> _T:
        return convert(TomlDocument.load(path, lambda _: source, code))

    def load(path: Path, read: Reader) -> _T:
        try:
            source = read(path)
        except (OSError, ValueError):
            return convert(TomlDocument.load(path, read, code))
        return parse(source, path)

    return load
