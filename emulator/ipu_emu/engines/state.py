"""The buffers of one machine, which the engines and the host access directly."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ipu_emu.engines.virtual_memory import allocate
from ipu_lang.isa import Revision
from ipu_lang.isa.registers import Storage

Buffer = bytearray | mmap.mmap | memoryview

_MEMORY_SIZE = 1 << 15
"""No register is as large, and no memory is smaller."""


class State:
    """Buffers by storage name. Each is made when it is first used, and never moves."""

    def __init__(self, revision: Revision) -> None:
        self.buffers: dict[str, Buffer] = {}
        self._resets = {register.name: register.reset for register in revision.registers}
        self._arrays: dict[Storage, NDArray[Any]] = {}
        self._scalars: dict[Storage, memoryview] = {}
        self.runs = memoryview(bytearray(8 * revision.capacity)).cast("q")
        """How often each bundle has run."""
        self.lr, self.cr = (
            self.scalars(revision.places[name].register.storage(revision.default_mode))
            for name in ("lr", "cr")
        )

    def buffer(self, storage: Storage) -> Buffer:
        if storage.name not in self.buffers:
            self.buffers[storage.name] = (
                allocate(storage.size)
                if storage.size >= _MEMORY_SIZE
                else bytearray(self.at_reset(storage.name, storage.size))
            )
        return self.buffers[storage.name]

    def array(self, storage: Storage) -> NDArray[Any]:
        if (array := self._arrays.get(storage)) is None:
            array = self._arrays[storage] = np.frombuffer(self.buffer(storage), storage.kind.value)
        return array

    def scalars(self, storage: Storage) -> memoryview:
        if (scalars := self._scalars.get(storage)) is None:
            scalars = self._scalars[storage] = self.array(storage).data
        return scalars

    def at_reset(self, name: str, size: int) -> bytes:
        return self._resets.get(name, b"").ljust(size, b"\0")

    def registers(self) -> dict[str, bytearray]:
        """The buffers of all registers that have been used."""
        return {
            name: buffer
            for name, buffer in self.buffers.items()
            if isinstance(buffer, bytearray) and not name.startswith("hook:")
        }
