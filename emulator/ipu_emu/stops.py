"""Where a run should stop, and where it did."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ipu_emu.faults import Fault


@dataclass(frozen=True)
class Watch:
    """Bytes of a register or a memory, by its storage's name. `Machine.watch` makes one."""

    storage: str
    bytes: range

    def overlaps(self, storage: str, start: int, end: int) -> bool:
        return storage == self.storage and start < self.bytes.stop and self.bytes.start < end


@dataclass(frozen=True)
class Stops:
    addresses: frozenset[int] = frozenset()
    """Stop before any of these bundles."""
    breaks: bool = False
    """Stop before a bundle whose `break` instruction fires."""
    watches: tuple[Watch, ...] = ()
    """Stop after a bundle that writes any of these, even with the value that it had."""

    def __bool__(self) -> bool:
        return bool(self.addresses or self.breaks or self.watches)


NO_STOPS = Stops()


@dataclass(frozen=True)
class Stop:
    reason: Literal["halted", "limit", "fault", "address", "break", "watch", "interrupt"]
    fault: Fault | None = None
    watches: tuple[Watch, ...] = ()
    """Those that were written."""
    writer: int | None = None
    """The address of the bundle that wrote them."""
