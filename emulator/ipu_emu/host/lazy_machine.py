"""The machine of an `IpuState`, whose revision the first loaded program may decide."""

from __future__ import annotations

from collections.abc import Callable, Hashable

import numpy as np
from numpy.typing import NDArray

from ipu_emu.core.machine import Machine
from ipu_emu.core.used_pages import pages_of, used_pages
from ipu_lang.binary.program import Program
from ipu_lang.isa import (
    HOST_DEFAULT,
    Revision,
    revision_from_environment,
    revision_named,
)
from ipu_lang.records import record

Change = Callable[[Machine], None]


@record
class _EncodedData:
    """Data in the stand-in's XMEM whose bytes depend on the revision."""

    address: int
    encode: Callable[[Revision], bytes]
    intact: NDArray[np.bool_]
    """For each byte, whether no later write has replaced it."""

    def exclude(self, address: int, size: int) -> None:
        start = address - self.address
        self.intact[max(start, 0) : max(start + size, 0)] = False

    def rewrite(self, machine: Machine) -> None:
        held = np.frombuffer(machine.read(self.address, len(self.intact)), np.uint8)
        codes = np.frombuffer(self.encode(machine.revision), np.uint8)
        machine.write(self.address, np.where(self.intact, codes, held))


class LazyMachine:
    """Until `settled`, the machine is a stand-in, and the first program may replace it."""

    _encoded: tuple[_EncodedData, ...] = ()

    def __init__(self, machine: Machine, settled: bool = True) -> None:
        self.machine, self.settled = machine, settled
        self.written: set[str] = set()
        """Registers that the host has set, if only to the stand-in's reset value."""
        self._changes: dict[Hashable, Change] = {}
        self._stored: set[tuple[int, int]] = set()
        """The address and size of each write to the stand-in's XMEM."""

    @classmethod
    def to(cls, isa: str | None = None, stand_in: str = HOST_DEFAULT) -> LazyMachine:
        name = isa or revision_from_environment() or stand_in
        return cls(Machine(revision_named(name)), settled=isa is not None)

    @property
    def isa(self) -> str | None:
        return self.machine.revision.name if self.settled else None

    def apply(self, key: Hashable, change: Change) -> None:
        """Make a change whose effect depends on the revision. It supersedes one of the same key."""
        change(self.machine)
        if not self.settled:
            self._changes.pop(key, None)
            self._changes[key] = change

    def write(self, address: int, data: bytes) -> None:
        self.machine.write(address, data)
        if not self.settled:
            self._stored.add((address, len(data)))
            for encoded in self._encoded:
                encoded.exclude(address, len(data))

    def encode_on_load(self, address: int, size: int, encode: Callable[[Revision], bytes]) -> None:
        """Encode the bytes just written again, once the revision is known."""
        if not self.settled:
            self._encoded += (_EncodedData(address, encode, np.ones(size, bool)),)

    def clear(self) -> None:
        pages_of(self.machine.xmem)[used_pages(self.machine.xmem)] = 0
        self._stored.clear()
        self._encoded = ()

    def load(self, program: Program, overlay: bool = True) -> None:
        if not self.settled and program.revision is not self.machine.revision:
            self.machine = self._successor(program)
        self.machine.load(program, overlay=overlay)
        for encoded in self._encoded:
            encoded.rewrite(self.machine)
        self._encoded = ()
        self.settled = True
        self._changes.clear()

    def _successor(self, program: Program) -> Machine:
        old, new = self.machine, Machine(program.revision, engine=self.machine.engine)
        for address, size in self._stored:
            new.write(address, old.read(address, size))
        at_reset = Machine(old.revision).cr
        for index, value in enumerate(old.cr):
            # These are in the stand-in's encoding, and the changes below set them again.
            replayed = ("cr", index) in self._changes or index == old.revision.mode_cr
            if value != at_reset[index] and not replayed:
                new.set_cr(index, value)
        for name, buffer in old.state.registers().items():
            changed = name in self.written or buffer != old.state.at_reset(name, len(buffer))
            if changed and buffer is not old.state.buffers["cr"]:
                # Taking the buffer itself keeps alive the views that the host holds.
                new.state.buffers.setdefault(name, buffer)[:] = buffer
            elif not any(buffer) and not any(new.state.at_reset(name, len(buffer))):
                new.state.buffers.setdefault(name, buffer)
        for change in self._changes.values():
            change(new)
        new.pc = old.pc
        return new
