"""Finding the non-zero pages of a large memory."""

from __future__ import annotations

import mmap
from contextlib import suppress
from pathlib import Path

import numpy as np

from ipu_emu.engines.lowering import PAGE_SIZE
from ipu_emu.engines.numpy.ops import Array

_PRESENT_OR_SWAPPED = np.uint64(3 << 62)
_PAGES_AT_ONCE = 1024


def used_pages(memory: memoryview) -> list[int]:
    """Those with a byte that is not zero."""
    pages = pages_of(memory)
    touched = _touched(pages)
    if touched is None:
        return list(np.flatnonzero(pages.max(axis=1)).tolist())
    batches = np.array_split(touched, len(touched) // _PAGES_AT_ONCE + 1)
    return [page for batch in batches for page in batch[pages[batch].max(axis=1) > 0].tolist()]


def pages_of(memory: memoryview) -> Array:
    return np.frombuffer(memory, np.uint64).reshape(-1, PAGE_SIZE // 8)


def _touched(pages: Array) -> Array | None:
    """Where the system tells. Reading all of 512 MiB would add 0.2 s to every run."""
    first, offset = divmod(pages.ctypes.data, PAGE_SIZE)
    if mmap.PAGESIZE == PAGE_SIZE and not offset:
        # A sandbox may give a table of zeros, so one page is touched for certain.
        pages[0, 0] = pages[0, 0]
        with suppress(OSError), Path("/proc/self/pagemap").open("rb") as table:
            table.seek(8 * first)
            flags = np.frombuffer(table.read(8 * len(pages)), np.uint64) & _PRESENT_OR_SWAPPED
            if len(flags) == len(pages) and flags[0]:
                return np.flatnonzero(flags)
    return None
