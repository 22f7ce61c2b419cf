"""Large memories on Windows, which does not overcommit.

Anonymous memory counts against the commit limit in full, touched or not. So only the first
`COMMIT_BUDGET` bytes are anonymous, with write tracking. The rest map sparse temporary files,
which take no commit charge.
"""

from __future__ import annotations

import ctypes
import gc
import mmap
import sys
import tempfile
import weakref
from ctypes import byref, c_size_t, c_ulong, c_void_p
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

COMMIT_BUDGET = (4 * 512 + 256) << 20
"""Four of the largest XMEMs, and small memories besides."""

_MEM_COMMIT, _MEM_RESERVE, _MEM_RELEASE, _MEM_WRITE_WATCH = 0x1000, 0x2000, 0x8000, 0x200000
_PAGE_READWRITE = 4
_FSCTL_SET_SPARSE = 0x900C4

_committed: dict[int, int] = {}
"""The size of each live allocation, by address."""
_mapped: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def allocate(size: int) -> mmap.mmap | memoryview:
    if not _fits(size) and not _mapped:
        gc.collect()  # machines that are no longer used may wait in reference cycles
    if _fits(size):
        kind = _MEM_RESERVE | _MEM_COMMIT | _MEM_WRITE_WATCH
        if address := _kernel32().VirtualAlloc(None, c_size_t(size), kind, _PAGE_READWRITE):
            _committed[address] = size
            owner = (ctypes.c_ubyte * size).from_address(address)
            # At exit, other threads and handlers may still use the memory.
            weakref.finalize(owner, _free, address).atexit = False
            return memoryview(owner).cast("B")
    mapping = _map_sparse_file(size)
    _mapped.add(mapping)
    return mapping


def written_pages(address: int, count: int) -> NDArray[Any]:
    """Flag each page that has been written. Raises `OSError` for memory that is not tracked."""
    written, found = np.empty(count, np.uintp), c_size_t(count)
    region = c_void_p(address), c_size_t(count * mmap.PAGESIZE)
    if _kernel32().GetWriteWatch(0, *region, written.ctypes, byref(found), byref(c_ulong())):
        raise OSError("GetWriteWatch failed")
    flags = np.zeros(count, bool)
    flags[(written[: found.value] - address) // mmap.PAGESIZE] = True
    return flags


def _fits(size: int) -> bool:
    return sum(_committed.copy().values()) + size <= COMMIT_BUDGET


def _free(address: int) -> None:
    del _committed[address]
    _kernel32().VirtualFree(c_void_p(address), c_size_t(0), _MEM_RELEASE)


def _map_sparse_file(size: int) -> mmap.mmap:
    """The mapping keeps a handle of its own, and the file is deleted when that closes."""
    with tempfile.TemporaryFile(prefix="ipu-memory-") as file:
        if sys.platform == "win32":
            import msvcrt

            # A file system without sparse files refuses this, which costs only disk space.
            handle = c_void_p(msvcrt.get_osfhandle(file.fileno()))
            no_data = None, 0, None, 0, byref(c_ulong()), None
            _kernel32().DeviceIoControl(handle, _FSCTL_SET_SPARSE, *no_data)
        return mmap.mmap(file.fileno(), size)


@cache
def _kernel32() -> ctypes.CDLL:
    library = ctypes.CDLL("kernel32")
    library.VirtualAlloc.restype = c_void_p
    return library
