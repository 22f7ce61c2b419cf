"""A state's data memory, which the host addresses in bytes."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any, SupportsIndex, overload

import numpy as np

from ipu_emu.binding import Binding

XMEM_SIZE_BYTES = 8 << 20
"""In 2026.08. `XMem.size` has that of a state's own revision."""
XMEM_WIDTH_BYTES = 128
XMEM_DEPTH_WORDS = 16384


class XMem:
    """Indexes and slices as a `bytearray` of fixed size does."""

    def __init__(self, binding: Binding | None = None) -> None:
        self._binding = binding or Binding.to()

    def write_address(self, address: int, data: Any) -> None:
        """Store bytes, or an array in C order. On `ValueError`, nothing is written."""
        if isinstance(data, np.ndarray):
            if data.dtype.name in ("float64", "int64"):  # what NumPy makes unless told otherwise
                problem = f"no mode reads {data.dtype.name}; convert the array with astype()"
                warnings.warn(problem, stacklevel=2)
            data = data.astype(data.dtype.newbyteorder("<"), copy=False).tobytes()
        self._binding.write(int(address), _bytes_of(data))

    def read_address(self, address: int, size: int) -> bytearray:
        return bytearray(self._binding.machine.read(int(address), int(size)))

    def load_array_to(self, array: Any, start_address: int) -> None:
        self.write_address(start_address, array)

    def load_matrix_to(self, matrix: Any, rows: int, cols: int, start_address: int) -> None:
        """Store row `i` of a flat matrix at `start_address + align_addr(i * cols)`."""
        data = matrix.tobytes() if isinstance(matrix, np.ndarray) else bytes(matrix)
        offsets = [align_addr(row * cols) for row in range(rows)]
        if any(offsets[row - 1] + cols > offsets[row] for row in range(1, rows)):
            problem = f"rows of {cols} bytes overwrite each other; pad them to a multiple of 128"
            warnings.warn(problem, stacklevel=2)
        for row, offset in enumerate(offsets):
            self.write_address(start_address + offset, data[row * cols : (row + 1) * cols])

    def clear(self) -> None:
        self._binding.clear()

    @property
    def size(self) -> int:
        return len(self._bytes)

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[int]:
        return iter(self._bytes)

    @overload
    def __getitem__(self, key: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, key: slice) -> bytearray: ...
    def __getitem__(self, key: SupportsIndex | slice) -> int | bytearray:
        return bytearray(self._bytes[key]) if isinstance(key, slice) else self._bytes[key]

    def __setitem__(self, key: SupportsIndex | slice, value: Any) -> None:
        if not isinstance(key, slice):
            self._binding.write(range(self.size)[key], bytes([value]))
            return
        data, addresses = _bytes_of(value), range(self.size)[key]
        if len(data) != len(addresses):
            raise ValueError(f"{len(data)} bytes cannot replace {len(addresses)} of XMEM's")
        if addresses.step == 1:
            self._binding.write(addresses.start, data)
        else:
            for address, byte in zip(addresses, data, strict=True):
                self[address] = byte

    @property
    def _bytes(self) -> memoryview:
        return self._binding.machine.xmem


def _bytes_of(data: Any) -> bytes:
    if isinstance(data, int | np.integer):  # `bytes` would take it for a length
        raise TypeError(f"XMEM takes bytes or an array, not the number {data}")
    if isinstance(data, list | tuple) and any(isinstance(item, float) for item in data):
        raise TypeError("XMEM takes bytes or an array, not floats; give `np.float32(values)`")
    return bytes(data)


def words_needed_for_bytes(n: int) -> int:
    return -(-n // XMEM_WIDTH_BYTES)


def align_addr(addr: int) -> int:
    return words_needed_for_bytes(addr) * XMEM_WIDTH_BYTES
