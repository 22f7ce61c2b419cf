"""Seeded XMEM images, on which two programs are compared by running them."""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np

from ipu_emu.core.machine import Machine
from ipu_emu.core.used_pages import pages_of
from ipu_emu.engines.lowering import PAGE_SIZE
from ipu_emu.engines.numpy.ops import Array

# Each sign has an image of its own, as `exp2` and `rsqrt` fault on the other.
_FLOATS: tuple[Callable[[Array], Array], ...] = (
    lambda uniform: 4 * uniform - 2,
    lambda uniform: uniform + 0.125,
    lambda uniform: -uniform,
)
# Without bit 6 a byte is a small FP8 number, and no NaN that would hide every difference.
_BYTE_MASKS = (0xFF, 0xBF, 0x3F)
_SCALES = (124, 129)

IMAGES = len(_FLOATS)
LOW_PAGES = range((8 << 20) // PAGE_SIZE)
"""These are always filled. Of a larger XMEM, only the pages that the runs are known to use are."""


def fill(machine: Machine, image: int, pages: Collection[int]) -> None:
    """Write one of the `IMAGES` to some pages of XMEM, and to all row metadata."""
    rng = np.random.default_rng(image)
    memory = pages_of(machine.xmem)
    indices = sorted(page for page in pages if page < len(memory))
    size = len(indices) * PAGE_SIZE
    if machine.mode.element.is_float:
        data = _FLOATS[image](rng.random(size // 4, np.float32))
    else:
        data = np.frombuffer(rng.bytes(size), np.uint8) & np.uint8(_BYTE_MASKS[image])
    memory[indices] = data.view(memory.dtype).reshape(len(indices), -1)
    if machine.mode.scaled:
        metadata = np.frombuffer(machine.view("xmem_meta"), np.uint16)
        metadata[:] = rng.integers(*_SCALES, len(metadata))
