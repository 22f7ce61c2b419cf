"""A state's data memory, which the host addresses in bytes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, SupportsIndex, overload

import numpy as np

from ipu_emu.core import data_checks
from ipu_emu.core.data_checks import warn
from ipu_emu.core.machine_state import refuse_objects
from ipu_emu.host.lazy_machine import LazyMachine

XMEM_SIZE_BYTES = 8 << 20
"""In 2026.08. `XMem.size` has that of a state's own revision."""
XMEM_WIDTH_BYTES = 128
XMEM_DEPTH_WORDS = 16384


class XMem:
    """Indexes and slices as a `bytearray` of fixed size does."""

    _inputs: Mapping[str, tuple[int, int]] = {}
    """The address and size of the largest write of each element type since the last run."""

    def __init__(self, binding: LazyMachine | None = None) -> None:
        self._binding = binding or LazyMachine.to()

    def write_address(self, address: int, data: Any) -> None:
        """Store bytes, or an array in C order. On `ValueError`, nothing is written."""
        stored = data
        if isinstance(data, np.ndarray):
            refuse_objects(data)
            data = data.astype(data.dtype.newbyteorder("<"), copy=False)
            stored = data.tobytes()
        stored = _bytes_of(stored)
        self._check_type(int(address), data, len(stored))
        self._binding.write(int(address), stored)

    def _check_type(self, address: int, data: object, size: int) -> None:
        """Warn about a type that no mode reads, and record any other for `_check_mode`."""
        dtype = data_checks.element_type(data)
        if problem := data_checks.unreadable_type(dtype, size):
            warn("; ".join(problem))
        elif dtype.byteorder == ">":
            warn(f"the array is big-endian; convert it with astype('<{dtype.str[1:]}')")
        else:
            name = "uint8" if dtype.name.startswith("void") else dtype.name
            if size > self._inputs.get(name, (0, 0))[1]:
                self._inputs = {**self._inputs, name: (address, size)}

    def _check_mode(self) -> None:
        """Warn about arrays that do not suit the mode, which is certain only when a run starts."""
        machine = self._binding.machine
        inputs, self._inputs = self._inputs, {}
        for dtype, (address, size) in inputs.items():
            if data_checks.misread_input(machine, dtype, size, inputs):
                other = data_checks.mode_reading(machine, dtype)
                choice = f"use the mode `{other}`, or " if other else ""
                warn(
                    f"the array at {address:#x} holds {dtype}, but the mode is "
                    f"`{machine.mode.name}`; {choice}convert it to the mode's type, "
                    "or keep its bits with tobytes()"
                )

    def read_address(self, address: int, size: int) -> bytearray:
        return bytearray(self._binding.machine.read(int(address), int(size)))

    def load_array_to(self, array: Any, start_address: int) -> None:
        self.write_address(start_address, array)

    def load_matrix_to(self, matrix: Any, rows: int, cols: int, start_address: int) -> None:
        """Store row `i` of a flat matrix at `start_address + align_addr(i * cols)`."""
        data = matrix.tobytes() if isinstance(matrix, np.ndarray) else _bytes_of(matrix)
        refuse_objects(matrix)
        self._check_type(start_address, matrix, len(data))
        if data_checks.element_type(matrix).itemsize > 1 and np.size(matrix) == rows * cols:
            warn("`cols` counts bytes, not elements, so only a part of the matrix is stored")
        offsets = [align_addr(row * cols) for row in range(rows)]
        if any(offsets[row - 1] + cols > offsets[row] for row in range(1, rows)):
            problem = f"rows of {cols} bytes overwrite each other; pad them to a multiple of 128"
            warn(problem)
        for row, offset in enumerate(offsets):
            self._binding.write(int(start_address + offset), data[row * cols : (row + 1) * cols])

    def clear(self) -> None:
        self._binding.clear()
        self._inputs = {}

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
        self._check_type(addresses.start, value, len(data))
        if addresses.step == 1:
            self._binding.write(addresses.start, data)
        else:
            for address, byte in zip(addresses, data, strict=True):
                self[address] = byte

    @property
    def _bytes(self) -> memoryview:
        return self._binding.machine.xmem


def _bytes_of(data: Any) -> bytes:
    refuse_objects(data)
    if isinstance(data, int | np.integer):  # `bytes` would take it for a length
        raise TypeError(f"XMEM takes bytes or an array, not the number {data}")
    if isinstance(data, list | tuple) and any(isinstance(item, float) for item in data):
        raise TypeError("XMEM takes bytes or an array, not floats; give `np.float32(values)`")
    return bytes(data)


def words_needed_for_bytes(n: int) -> int:
    return -(-n // XMEM_WIDTH_BYTES)


def align_addr(addr: int) -> int:
    return words_needed_for_bytes(addr) * XMEM_WIDTH_BYTES
