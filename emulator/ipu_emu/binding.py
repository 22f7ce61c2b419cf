"""The machine behind a host's state, which may have to wait for a program to know its revision."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable

from ipu_emu.machine import Machine
from ipu_emu.pages import pages_of, used_pages
from ipu_lang.isa import REVISIONS, revision_named
from ipu_lang.program import Program

Change = Callable[[Machine], None]


class Binding:
    """Until `settled`, the machine is a stand-in, and the first program may replace it."""

    def __init__(self, machine: Machine, settled: bool = True) -> None:
        self.machine, self.settled = machine, settled
        self.written: set[str] = set()
        """Registers that the host has set, if only to the stand-in's reset value."""
        self._changes: dict[Hashable, Change] = {}
        self._stored: set[tuple[int, int]] = set()
        """The address and size of each write to the stand-in's XMEM."""

    @classmethod
    def to(cls, isa: str | None = None, stand_in: str = next(iter(REVISIONS))) -> Binding:
        name = isa or os.environ.get("IPU_ISA") or stand_in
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

    def clear(self) -> None:
        pages_of(self.machine.xmem)[used_pages(self.machine.xmem)] = 0
        self._stored.clear()

    def load(self, program: Program, overlay: bool = True) -> None:
        if not self.settled and program.revision is not self.machine.revision:
            self.machine = self._successor(program)
        self.machine.load(program, overlay=overlay)
        self.settled = True
        self._changes.clear()

    def _successor(self, program: Program) -> Machine:
        old, new = self.machine, Machine(program.revision, engine=self.machine.engine)
        for address, size in self._stored:
            new.write(address, old.read(address, size))
        at_reset = Machine(old.revision).cr
        for index, value in enumerate(old.cr):
            if value != at_reset[index]:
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
