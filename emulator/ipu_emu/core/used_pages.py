"""Finding the non-zero pages of a large memory."""

from __future__ import annotations

import mmap

import numpy as np

from ipu_emu.engines.lowering import PAGE_SIZE
from ipu_emu.engines.numpy.ops import Array
from ipu_emu.engines.virtual_memory import touched_pages

_PAGES_AT_ONCE = 1024


def used_pages(memory: memoryview) -> list[int]:
    """Those with a byte that is not zero."""
    pages = pages_of(memory)
    flags = touched_pages(memory)
    if flags is None:  # for 512 MiB this takes 0.2 s
        return list(np.flatnonzero(pages.max(axis=1)).tolist())
    touched = np.flatnonzero(flags.repeat(mmap.PAGESIZE // PAGE_SIZE))
    batches = np.array_split(touched, len(touched) // _PAGES_AT_ONCE + 1)
    return [page for batch in batches for page in batch[pages[batch].max(axis=1) > 0].tolist()]


def pages_of(memory: memoryview) -> Array:
    return np.frombuffer(memory, np.uint64).reshape(-1, PAGE_SIZE // 8)
