"""`HostAccess`: the registers, XMEM and tables of the reference model."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ipu_emu.core.machine import Machine
from ipu_emu.core.tables import Tables
from ipu_emu.errors import ConfigurationError
from ipu_emu.ipu_state import IpuState
from ipu_lang.isa.values import LANES

_SCALARS = ("lr", "cr")
_COUNTS = {
    **dict.fromkeys(_SCALARS, 16),
    **dict.fromkeys(("r", "r_wide_debug", "r_meta"), 2),
    "r_cyclic_meta": 4,
    **dict.fromkeys(("r_cyclic", "r_cyclic_wide_debug", "r_mask", "mult_res", "r_acc"), 1),
    **dict.fromkeys(("aaq_lut", "mem_bypass"), 1),
}
"""How many registers the API has under each name, in either mode."""


@contextmanager
def refusing() -> Iterator[None]:
    """Turn what the machine says of a bad argument into a `ConfigurationError`."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ConfigurationError(str(error)) from None


class HostAccess(ABC):
    """The part of `ReferenceModel` that sets a machine up and reads its results."""

    _state: IpuState

    @property
    def _machine(self) -> Machine:
        return self._state.machine

    @abstractmethod
    def _require_halted(self, action: str) -> None:
        """Refuse a write while the model is running or has faulted."""

    @refusing()
    def read_register(self, name: str, index: int = 0) -> Any:
        """An unsigned integer for `lr` and `cr`, else the register's bytes."""
        data = self._register(name, index)
        return int.from_bytes(data, "little") if name in _SCALARS else bytes(data)

    @refusing()
    def write_register(self, name: str, value: Any, index: int = 0) -> None:
        self._require_halted("write a register")
        held = self._register(name, index)
        if name in _SCALARS:
            setter = self._machine.set_cr if name == "cr" else self._machine.set_lr
            setter(index, _unsigned(value, 32, f"{name}{index}"))
            return
        data = memoryview(value).tobytes()
        if len(data) != len(held):
            raise ValueError(f"`{name}` takes {len(held)} bytes, not {len(data)}")
        held[:] = data

    @refusing()
    def read_xmem(self, address: int, size: int) -> bytes:
        return self._machine.read(address, size)

    @refusing()
    def write_xmem(self, address: int, data: Any) -> None:
        self._require_halted("write XMEM")
        self._machine.write(address, data)

    @refusing()
    def read_xmem_metadata(self, address: int) -> int:
        """The metadata of the row that starts at a byte address."""
        return self._state.row_meta(_row_at(address))

    @refusing()
    def write_xmem_metadata(self, address: int, word: int) -> None:
        self._require_halted("write metadata")
        self._state.set_row_meta(_row_at(address), _unsigned(word, 16, "a row's metadata"))

    @refusing()
    def bind_tables(self, tables: Tables | None) -> None:
        """Bind `{number: (first row, rows)}`, or None for flat rows."""
        self._require_halted("bind tables")
        self._machine.bind_tables(tables)

    def tables(self) -> dict[int, tuple[int, int]] | None:
        return self._machine.tables

    def _register(self, name: str, index: int) -> memoryview:
        if name not in _COUNTS:
            raise ValueError(f"there is no register {name!r}; choose {', '.join(_COUNTS)}")
        count = _COUNTS[name]
        if not 0 <= operator.index(index) < count:
            raise ValueError(f"`{name}` has no index {index}: they go from 0 to {count - 1}")
        data = memoryview(self._state.regfile.raw(name))
        size = len(data) // count
        return data[index * size : (index + 1) * size]


def _unsigned(value: Any, bits: int, what: str) -> int:
    if isinstance(value, bool) or not 0 <= operator.index(value) < 1 << bits:
        raise ValueError(f"{what} takes an unsigned integer of {bits} bits, not {value!r}")
    return int(value)


def _row_at(address: int) -> int:
    row, rest = divmod(operator.index(address), LANES)
    if rest:
        raise ValueError(f"address {address} is not the start of a row, a multiple of {LANES}")
    return row
