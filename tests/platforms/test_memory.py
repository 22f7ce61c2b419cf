"""A large XMEM costs only the pages in use."""

import gc
import mmap
import sys

import numpy as np
import pytest

from ipu_emu.core.used_pages import used_pages
from ipu_emu.engines import windows_memory
from ipu_emu.engines.lowering import PAGE_SIZE
from ipu_emu.engines.virtual_memory import allocate, touched_pages

SIZE = 512 << 20

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="others overcommit")


def test_the_pages_in_use_are_found_without_reading_the_rest(monkeypatch):
    monkeypatch.setattr(windows_memory, "COMMIT_BUDGET", 1 << 40)
    memory = memoryview(allocate(SIZE))
    memory[5 * PAGE_SIZE] = memory[-1] = 1
    assert used_pages(memory) == [5, SIZE // PAGE_SIZE - 1]
    touched = touched_pages(memory)
    if touched is None and sys.platform == "linux":
        pytest.skip("this sandbox has no page map")
    assert touched.sum() * mmap.PAGESIZE < SIZE // 32


@on_windows
def test_memories_beyond_the_budget_are_backed_by_files():
    memories = [allocate(SIZE) for _ in range(8)]
    assert sum(isinstance(memory, mmap.mmap) for memory in memories) >= 4
    for number, memory in enumerate(memories, 1):
        memory[number * PAGE_SIZE] = number
    assert [memory[8 * PAGE_SIZE] for memory in memories] == [0] * 7 + [8]
    assert used_pages(memoryview(memories[-1])[: 16 * PAGE_SIZE]) == [8]


@on_windows
def test_committed_memory_is_freed_with_its_last_view(monkeypatch):
    gc.collect()
    in_use = sum(windows_memory._committed.values())
    monkeypatch.setattr(windows_memory, "COMMIT_BUDGET", in_use + SIZE)
    view = np.frombuffer(allocate(SIZE), np.uint8)[-8:]
    gc.collect()
    view[:] = 1
    assert isinstance(allocate(SIZE), mmap.mmap)
    del view
    assert isinstance(allocate(SIZE), memoryview)
