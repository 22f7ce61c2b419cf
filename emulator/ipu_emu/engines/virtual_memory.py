"""Zeroed memory that is paged in on demand, and the system's record of the pages touched."""

from __future__ import annotations

import ctypes
import mmap
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ipu_emu.engines import windows_memory

_PAGEMAP_PRESENT_OR_SWAPPED = np.uint64(3 << 62)
_MINCORE_RESIDENT_OR_PAGED_OUT = 0x3F


def allocate(size: int) -> mmap.mmap | memoryview:
    if sys.platform == "win32":
        return windows_memory.allocate(size)
    return mmap.mmap(-1, size, access=mmap.ACCESS_COPY)


def touched_pages(memory: memoryview) -> NDArray[np.bool_] | None:
    """Flag each page, of the system's size, that may have been written. None if it is unknown."""
    data = np.frombuffer(memory, np.uint8)
    address, count = data.ctypes.data, len(data) // mmap.PAGESIZE
    if address % mmap.PAGESIZE or len(data) % mmap.PAGESIZE:
        return None
    # A sandbox may report no page at all, so one is touched for certain.
    data[0] = data[0]
    query = {"win32": windows_memory.written_pages, "darwin": _mincore}.get(sys.platform, _pagemap)
    with suppress(OSError):
        flags = query(address, count)
        if len(flags) == count and flags[0]:
            return flags != 0  # type: ignore[no-any-return]
    return None


def _pagemap(address: int, count: int) -> NDArray[Any]:
    with Path("/proc/self/pagemap").open("rb") as table:
        table.seek(8 * (address // mmap.PAGESIZE))
        return np.frombuffer(table.read(8 * count), np.uint64) & _PAGEMAP_PRESENT_OR_SWAPPED


def _mincore(address: int, count: int) -> NDArray[Any]:
    """Only for macOS: elsewhere a page that was swapped out looks untouched."""
    flags, size = np.zeros(count, np.uint8), ctypes.c_size_t(count * mmap.PAGESIZE)
    if ctypes.CDLL(None).mincore(ctypes.c_void_p(address), size, flags.ctypes):
        raise OSError("mincore failed")
    return flags & _MINCORE_RESIDENT_OR_PAGED_OUT
