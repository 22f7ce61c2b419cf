"""A state's registers, as the host reads and writes them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ipu_emu.core.machine import Machine
from ipu_emu.core.machine_state import refuse_objects
from ipu_emu.host.dtypes import cr_code
from ipu_emu.host.lazy_machine import LazyMachine
from ipu_emu.ipu_config import LR_CR_SCALAR_VALUE_MASK
from ipu_lang.isa import REGFILE_DEFAULT, REVISIONS, Revision
from ipu_lang.isa.registers import Storage

__all__ = ["RegFile"]

Bytes = bytes | bytearray | memoryview

ALIASES = {"r0": "r", "r1": "r", "rcyclic": "r_cyclic", "rmask": "r_mask", "acc": "r_acc"}


def _scalars(name: str) -> tuple[Callable[[Any, int], int], Callable[[Any, int, int], None]]:
    def getter(self: RegFile, index: int) -> int:
        return self.get_scalar(name, index)

    def setter(self: RegFile, index: int, value: int) -> None:
        self.set_scalar(name, index, value)

    return getter, setter


def _parts(name: str) -> tuple[Callable[[Any, int], bytearray], Callable[[Any, int, Bytes], None]]:
    def getter(self: RegFile, index: int) -> bytearray:
        return self.get_register_bytes(name, index)

    def setter(self: RegFile, index: int, data: Bytes) -> None:
        self.set_register_bytes(name, index, data)

    return getter, setter


def _whole(name: str) -> tuple[Callable[[Any], bytearray], Callable[[Any, Bytes], None]]:
    def getter(self: RegFile) -> bytearray:
        return self.get_register_bytes(name)

    def setter(self: RegFile, data: Bytes) -> None:
        self.set_register_bytes(name, 0, data)

    return getter, setter


def _ring(name: str) -> tuple[Callable[..., bytearray], Callable[[Any, int, Bytes], None]]:
    def getter(self: RegFile, start_idx: int, length: int = 128) -> bytearray:
        ring = self.raw(name)
        return bytearray(ring[(start_idx + i) % len(ring)] for i in range(length))

    def setter(self: RegFile, start_idx: int, data: Bytes) -> None:
        ring = self.raw(name)
        refuse_objects(data)
        for i, byte in enumerate(bytes(data)):
            ring[(start_idx + i) % len(ring)] = byte

    return getter, setter


def _words(name: str) -> Callable[[Any], NDArray[np.uint32]]:
    def view(self: RegFile) -> NDArray[np.uint32]:
        return np.frombuffer(self.raw(name), np.uint32)

    return view


class RegFile:
    """Every revision's registers are here. One that the state's revision lacks only keeps bytes.

    A bad index or length raises `AssertionError`, and an unknown name `KeyError`.
    """

    def __init__(self, binding: LazyMachine | None = None) -> None:
        self._binding = binding or LazyMachine.to(stand_in=REGFILE_DEFAULT)

    get_lr, set_lr = _scalars("lr")
    get_cr, set_cr = _scalars("cr")
    get_aaq, set_aaq = _scalars("aaq")
    get_r_acc_word, set_r_acc_word = _scalars("r_acc")
    get_mult_res_word, set_mult_res_word = _scalars("mult_res")
    get_r, set_r = _parts("r")
    get_r_wide_debug, set_r_wide_debug = _parts("r_wide_debug")
    get_r_cyclic, set_r_cyclic = _whole("r_cyclic")
    get_r_cyclic_wide_debug, set_r_cyclic_wide_debug = _whole("r_cyclic_wide_debug")
    get_r_mask, set_r_mask = _whole("r_mask")
    get_r_acc_bytes, set_r_acc_bytes = _whole("r_acc")
    get_mult_res_bytes, set_mult_res_bytes = _whole("mult_res")
    get_post_aaq_reg, set_post_aaq_reg = _whole("post_aaq_reg")
    get_aaq_result, set_aaq_result = _whole("aaq_result")
    get_mem_bypass, set_mem_bypass = _whole("mem_bypass")
    get_r_cyclic_at, set_r_cyclic_at = _ring("r_cyclic")
    get_r_cyclic_wide_debug_at, set_r_cyclic_wide_debug_at = _ring("r_cyclic_wide_debug")
    get_r_acc_words = _words("r_acc")
    get_mult_res_words = _words("mult_res")

    def raw(self, name: str) -> bytearray:
        """The live bytes of all of a register."""
        buffer = self._binding.machine.state.buffer(self._layout(name)[0])
        assert isinstance(buffer, bytearray)
        return buffer

    def get_scalar(self, name: str, index: int) -> int:
        return int.from_bytes(self.raw(name)[self._span(name, index, 4)], "little")

    def set_scalar(self, name: str, index: int, value: int) -> None:
        span, word = self._span(name, index, 4), int(value) & LR_CR_SCALAR_VALUE_MASK
        if name != "cr":
            self._write(name, span, word.to_bytes(4, "little"))
            return

        def set_cr(machine: Machine) -> None:
            machine.set_cr(index, cr_code(word) if index == machine.revision.mode_cr else word)

        self._binding.apply((name, index), set_cr)

    def get_register_bytes(self, name: str, index: int = 0) -> bytearray:
        return self.raw(name)[self._span(name, index)]

    def set_register_bytes(self, name: str, index: int, data: Bytes) -> None:
        refuse_objects(data)
        span, data = self._span(name, index), bytes(data)
        if len(data) != span.stop - span.start:
            raise AssertionError(f"{name} takes {span.stop - span.start} bytes, not {len(data)}")
        if name == "cr":
            self.set_scalar(name, index, int.from_bytes(data, "little"))
        else:
            self._write(name, span, data)

    @property
    def register_names(self) -> list[str]:
        """The revision's own, and while that is open, the oldest revision's too."""
        revisions = [self._binding.machine.revision]
        if not self._binding.settled:
            revisions.insert(0, REVISIONS[REGFILE_DEFAULT])
        return list({name: None for revision in revisions for name in _layouts(revision)})

    def snapshot(self) -> RegFile:
        """An independent copy."""
        source = self._binding.machine
        copy = Machine(source.revision)
        for name, buffer in source.state.registers().items():
            copy.state.buffers.setdefault(name, buffer.copy())[:] = buffer
        return RegFile(LazyMachine(copy, self._binding.settled))

    def to_dict(self) -> dict[str, Any]:
        """Scalars as integers and all else as hex, in a list where a register has several parts."""
        return {name: self._plain(name) for name in self.register_names}

    def _plain(self, name: str) -> str | list[str] | list[int]:
        storage, parts = self._layout(name)
        if parts == 1:
            return self.raw(name).hex()
        if parts == storage.count:
            return [self.get_scalar(name, index) for index in range(parts)]
        return [self.get_register_bytes(name, index).hex() for index in range(parts)]

    def _write(self, name: str, span: slice, data: bytes) -> None:
        self.raw(name)[span] = data
        self._binding.written.add(self._layout(name)[0].name)

    def _span(self, name: str, index: int, size: int | None = None) -> slice:
        """The bytes of one of a register's parts, or of one of its pieces of `size` bytes."""
        storage, parts = self._layout(name)
        size = size or storage.size // parts
        if not 0 <= index < storage.size // size:
            raise AssertionError(
                f"{name} has no element {index}: they go from 0 to {storage.size // size - 1}"
            )
        return slice(int(index) * size, (int(index) + 1) * size)

    def _layout(self, name: str) -> tuple[Storage, int]:
        name = ALIASES.get(name, name)
        if layout := _layouts(self._binding.machine.revision).get(name):
            return layout
        for revision in REVISIONS.values():
            if layout := _layouts(revision).get(name):
                return layout
        raise KeyError(f"there is no register {name!r}; choose {', '.join(self.register_names)}")


@cache
def _layouts(revision: Revision) -> dict[str, tuple[Storage, int]]:
    """The storage of each register, in its narrow and its wide form, and its number of parts."""
    layouts: dict[str, tuple[Storage, int]] = {}
    for register in revision.registers:
        for mode in () if register.memory else revision.modes.values():
            storage = register.storage(mode)
            layouts.setdefault(storage.name, (storage, len(register.places)))
    return layouts
