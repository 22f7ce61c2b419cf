"""Stop conditions of a run, and the reason why it stopped."""

from __future__ import annotations

from typing import Literal

from ipu_emu.core.faults import Fault
from ipu_emu.core.machine_state import MachineState
from ipu_emu.engines.lowering import CONTROL, stop_table
from ipu_lang.isa.semantics import Semantics, Write
from ipu_lang.isa.values import Value
from ipu_lang.records import record


@record
class Watch:
    """Bytes of a register or a memory, by its storage's name. `Machine.watch` makes one."""

    storage: str
    bytes: range

    def is_hit(self, write: Write, start: int | None) -> bool:
        """Whether a write from element `start` touches it; with None, whether it could."""
        if write.storage.name != self.storage or not self.bytes:
            return False
        size = write.storage.kind.size
        return start is None or (
            start * size < self.bytes.stop and (start + write.count) * size > self.bytes.start
        )


@record
class Stops:
    addresses: frozenset[int] = frozenset()
    """Stop before any of these bundles."""
    breaks: bool = False
    """Stop before a bundle whose `break` instruction fires."""
    watches: tuple[Watch, ...] = ()
    """Stop after a bundle that writes any of these, even with the value that it had."""
    findings: bool = False
    """Stop before a bundle in which the machine's checker finds something."""
    conditions: tuple[tuple[int, Value], ...] = ()
    """Stop before the bundle at an address if a truth about the state holds.

    These are built into the engines' code, so a new one costs a translation.
    """

    def __bool__(self) -> bool:
        return bool(self.addresses or self.breaks or self.watches or self.conditions)

    def before(self, machine: MachineState) -> bool:
        """Whether an address or a condition stops a machine where it is."""
        truths = [truth for address, truth in self.conditions if address == machine.pc]
        return machine.pc in self.addresses or bool(truths and any(machine.evaluate(*truths)))


NO_STOPS = Stops()


@record
class Stop:
    reason: Literal["halted", "limit", "fault", "address", "break", "watch", "finding", "interrupt"]
    fault: Fault | None = None
    watches: tuple[Watch, ...] = ()
    """Those that were written."""
    writer: int | None = None
    """The address of the bundle that wrote them."""


def arm(machine: MachineState, stops: Stops) -> None:
    """Make the engines give up wherever one of `stops` might apply."""
    in_xmem = [watch.bytes for watch in stops.watches if watch.storage == "xmem" and watch.bytes]
    first = min((watched[0] for watched in in_xmem), default=len(machine.xmem))
    last = max((watched[-1] for watched in in_xmem), default=-1)
    machine.state.array(CONTROL)[:] = stops.breaks, first, last

    def may_write_a_register(address: int) -> bool:
        others = [watch for watch in stops.watches if watch.storage != "xmem"]
        bundle = machine.bundle(address) if others else None
        writes = bundle.writes if bundle else ()
        return any(watch.is_hit(w, w.start.constant) for watch in others for w in writes)

    addresses = range(len(machine.words))
    table = machine.state.array(stop_table(machine.setup))
    table[addresses] = [a in stops.addresses or may_write_a_register(a) for a in addresses]


def written_by(
    machine: MachineState, bundle: Semantics, watches: tuple[Watch, ...]
) -> tuple[Watch, ...]:
    """The watches that a bundle would write if it ran now."""
    candidates = [w for w in bundle.writes if any(watch.is_hit(w, None) for watch in watches)]
    outcomes = {write: machine.evaluate(write.when, write.start) for write in candidates}.items()
    return tuple(
        watch
        for watch in watches
        if any(happens and watch.is_hit(write, start) for write, (happens, start) in outcomes)
    )
