"""The loads and stores of XMEM rows in a bundle."""

from __future__ import annotations

from typing import NamedTuple

from ipu_lang.isa.encoding import Operation
from ipu_lang.isa.semantics import Note, NoteKind, Read, Semantics
from ipu_lang.isa.values import Value


class RowAccess(NamedTuple):
    operation: Operation
    base: Read
    offset: Read
    row: Value
    is_store: bool
    size: int
    """In bytes."""


def row_accesses(bundle: Semantics) -> list[RowAccess]:
    """In the order in which they run. Their values can be evaluated even if the bundle faults."""
    return [_access(bundle, note) for note in bundle.notes if note.kind is NoteKind.ROW]


def _access(bundle: Semantics, row: Note) -> RowAccess:
    operation = next(o for o in bundle.operations if o.slot is row.slot)
    reads = [read for read in bundle.reads if read.slot is row.slot]
    terms = {r.place.register.name: r for r in reads if r.operand and r.operand.unit == "row"}
    loaded = [r.value for r in reads if r.place.name == "xmem"]
    stored = [w.value for w in bundle.writes if w.slot is row.slot and w.place.name == "xmem"]
    (data,) = loaded + stored
    size = data.lanes * data.kind.size
    return RowAccess(operation, terms["cr"], terms["lr"], row.value, bool(stored), size)
