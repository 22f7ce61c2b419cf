"""`XmemAccess`: a load or a store, as an observer of the model sees it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ipu_emu.core.faults import failed_check
from ipu_emu.core.machine import Machine
from ipu_emu.core.row_accesses import row_accesses
from ipu_lang.isa.values import signed


@dataclass(frozen=True)
class XmemAccess:
    cycle: int
    pc: int
    mnemonic: str
    kind: Literal["read", "write"]
    cr: int
    lr: int
    base: int
    """The CR's value, signed."""
    offset: int
    """The LR's value, signed."""
    row: int
    table_id: int | None = None
    storage_row: int | None = None
    """The first row of the table, if it is bound."""


class Attempt(NamedTuple):
    access: XmemAccess
    size: int
    """The bytes that it moves: none if its bundle faults."""


def next_accesses(machine: Machine) -> Iterator[Attempt]:
    """Those of the next bundle. If it faults, only those up to one that is out of range."""
    bundle, failed, tables = machine.bundle(), failed_check(machine), machine.tables
    if bundle is None or (failed and failed.hazard.kind != "xmem-range"):
        return
    for found in row_accesses(bundle):
        values = signed(found.base.value), signed(found.offset.value), found.row
        base, offset, row = machine.evaluate(*values)
        access = XmemAccess(
            cycle=machine.cycles,
            pc=machine.pc,
            mnemonic=found.operation.instruction.mnemonic,
            kind="write" if found.is_store else "read",
            cr=found.base.place.start,
            lr=found.offset.place.start,
            base=base,
            offset=offset,
            row=row,
            table_id=None if tables is None else base,
            storage_row=tables[base][0] if tables and base in tables else None,
        )
        yield Attempt(access, 0 if failed else found.size)
        if failed and failed.slot is found.operation.slot:
            return
