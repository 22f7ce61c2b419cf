"""Temporaries: storage that generated code uses for the duration of one call.

One of integers starts each call as zeros, and one of floats with any contents.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from ipu_emu.engines.lowering import Store
from ipu_emu.engines.numpy.ops import Array
from ipu_emu.engines.virtual_memory import allocate
from ipu_lang.isa.ops import Kind
from ipu_lang.isa.registers import Storage
from ipu_lang.isa.values import Value
from ipu_lang.records import record

_PREFIX = "temporary:"


def temporary(name: str, kind: Kind, count: int) -> Storage:
    return Storage(_PREFIX + name, kind, count)


def is_temporary(storage: Storage) -> bool:
    return storage.name.startswith(_PREFIX)


@record(eq=False)
class RowTransfer:
    """Copying or decoding a row, unless a temporary says that it is done."""

    is_done: Value
    copies: tuple[Store, ...]
    """All of one value."""
    mark: Store
    """Makes `is_done` true."""


@contextmanager
def borrowed(temporaries: tuple[Storage, ...]) -> Iterator[list[int]]:
    """Lend the address of a buffer for each. Buffers are reused, as touching a new page is slow."""
    pool = _pool(temporaries)
    try:
        buffers = pool.pop()
    except IndexError:
        buffers = [np.frombuffer(allocate(storage.size), np.uint8) for storage in temporaries]
    try:
        yield [buffer.ctypes.data for buffer in buffers]
    finally:
        pool.append(buffers)


@cache
def _pool(temporaries: tuple[Storage, ...]) -> list[list[Array]]:
    return []
