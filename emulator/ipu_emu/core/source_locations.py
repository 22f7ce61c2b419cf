"""The source locations of a machine's bundles."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ipu_emu.core.machine_state import MachineState
from ipu_lang.binary.program import Program
from ipu_lang.source import NOWHERE, Span

if TYPE_CHECKING:
    from ipu_lang.assembler.listing import Listing
    from ipu_lang.diagnostics import Related
    from ipu_lang.isa.revision import Slot
    from ipu_lang.isa.semantics import Write
    from ipu_lang.templates import Origin


def program_in(machine: MachineState) -> Program:
    """All that is in instruction memory, with the source of what was loaded last."""
    return Program(machine.revision, machine.words, _listing(machine))


def origin_of(machine: MachineState, address: int, slot: Slot | None = None) -> Origin | None:
    """That of a bundle's first instruction, or of the one in `slot`. None without a source."""
    listing = _listing(machine)
    return listing.origin_of(address, slot) if listing else None


def origin_of_store(machine: MachineState, address: int) -> Origin | None:
    """That of a bundle's last write to XMEM."""
    stores = stores_at(machine, address)
    return origin_of(machine, address, stores[-1].slot if stores else None)


def stores_at(machine: MachineState, address: int) -> list[Write]:
    bundle = machine.bundle(address)
    return [write for write in bundle.writes if write.storage.name == "xmem"] if bundle else []


def placed(origin: Origin | None, fallback: Span = NOWHERE) -> tuple[Span, tuple[Related, ...]]:
    """The `span` and `related` of a diagnostic about an instruction."""
    return (origin.span, origin.related) if origin else (fallback, ())


def _listing(machine: MachineState) -> Listing | None:
    return machine.program.listing if machine.program else None
