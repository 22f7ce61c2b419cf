"""The machine behind a host's state, which may have to wait for a program to know its revision."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable

import numpy as np

from ipu_emu.machine import Machine
from ipu_lang.isa import REVISIONS, revision_named
from ipu_lang.program import Program

Change = Callable[[Machine], None]

_PAGE_WORDS = 512


class Binding:
    """Until `settled`, the machine is a stand-in, and the first program may replace it."""

    def __init__(self, machine: Machine, settled: bool = True) -> None:
        self.machine, self.settled = machine, settled
        self.written: set[str] = set()
        """Registers that the host has set, if only to the stand-in's reset value."""
        self._changes: dict[Hashable, Change] = {}

    @classmethod
    def to(cls, isa: str | None = None) -> Binding:
        name = isa or os.environ.get("IPU_ISA") or next(iter(REVISIONS))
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

    def load(self, program: Program, overlay: bool = True) -> None:
        if not self.settled and program.revision is not self.machine.revision:
            self.machine = self._successor(program)
        self.machine.load(program, overlay=overlay)
        self.settled = True

    def _successor(self, program: Program) -> Machine:
        old, new = self.machine, Machine(program.revision, engine=self.machine.engine)
        for start, end in used_pages(old.xmem):
            new.write(start, old.xmem[start:end])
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


def used_pages(memory: memoryview) -> list[tuple[int, int]]:
    """The byte ranges of the pages that hold anything but zeros. It commits no memory."""
    pages = np.frombuffer(memory, np.uint64).reshape(-1, _PAGE_WORDS)
    size = 8 * _PAGE_WORDS
    return [(page * size, (page + 1) * size) for page in np.flatnonzero(pages.max(1)).tolist()]
