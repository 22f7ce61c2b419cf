"""Finding the package `ipu_kernels` in the checkout that holds a kernel."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ipu_lang.paths import is_file
from ipu_lang.source import Source

PACKAGE = "ipu_kernels"

_SOURCE_ROOTS = (".", "src", "ipu-kernels/src", "src/ipu-kernels/src")


def package_folders(kernel_folder: Path) -> Iterator[Path]:
    """Each `ipu_kernels` above a kernel, nearest first, and in the submodules of its checkout."""
    for above in kernel_folder.parents:
        for top in (above, *_submodules(above)):
            yield from filter(os.path.isdir, (top / root / PACKAGE for root in _SOURCE_ROOTS))


def _submodules(folder: Path) -> list[Path]:
    listing = folder / ".gitmodules"
    try:
        text = Source.read(listing).text if is_file(listing) else ""
    except OSError:
        return []
    return [folder / path for path in re.findall(r"^\s*path\s*=\s*(.*\S)", text, re.MULTILINE)]
