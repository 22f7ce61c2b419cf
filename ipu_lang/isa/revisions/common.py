"""The state, operands and addressing that the revisions from 2026.08 on have in common."""

from __future__ import annotations

import struct

from ipu_lang.isa.operands import Operand, named
from ipu_lang.isa.registers import Mode, Option, Place, Register, real, register_file
from ipu_lang.isa.revision import Hazard, Revision
from ipu_lang.isa.revisions.datapath import LR
from ipu_lang.isa.semantics import Cycle, NoteKind
from ipu_lang.isa.values import F32, LANES, U8, Value, signed

CR = register_file(
    "cr",
    16,
    "A constant that only the host can write. `cr0` is always 0 and `cr1` always 1.",
    reset=struct.pack("<2I52xI", 0, 1, 128),
    host_only=True,
)
R_MASK = Register(
    "r_mask",
    "Eight masks of 128 bits. A set bit keeps its lane.",
    U8,
    LANES,
    reset=b"\xff" * LANES,
    settled=True,
)
FP32 = Mode("fp32", "Binary32 throughout. Available only in the emulator.", F32, F32)
ELU_ALPHA = Option("elu_alpha", "The factor of `elu` for negative inputs.", 1.0, real)

NOP_DOC = "Occupy the first free slot, of whatever kind, and do nothing."
NOP_OPCODES = {"cond": 6, "lr": 8, "load": 3, "mult": 3, "acc": 6, "aaq": 0, "break": 2}

L = named("L", "an LR (`lr0` to `lr15`)", LR.places)
C = named("C", "a CR (`cr0` to `cr15`)", CR.places)
LC = named("LC", "an LR or a CR", LR.places, CR.places)
OFFSET = Operand("offset", L, "added to the base, unsigned", "row")
BASE = Operand("base", C, "the base address", "row")


def checked_row(m: Cycle, offset: Place, base: Place, rows: int, hazard: Hazard) -> Value:
    return checked_sum(m, m.new(offset), m.old(base), rows, hazard)


def checked_sum(m: Cycle, distance: Value, origin: Value, rows: int, hazard: Hazard) -> Value:
    row = m.note(NoteKind.ROW, distance + origin)
    m.note(NoteKind.ADDRESS, row * (LANES * m.mode.element.size))
    message = (
        "row {row} ({origin} {distance:+}, which does not wrap) is out of bounds: "
        f"XMEM has {rows} rows"
    )
    m.require(row < rows, hazard, message, row=row, origin=origin, distance=signed(distance))
    return row


def ring_quarter(m: Cycle, index: Place, hazard: Hazard) -> Value:
    at = m.new(index)
    message = "the ring index is {at}; it must be 0, 128, 256 or 384"
    m.require((at & ~384).eq(0), hazard, message, at=signed(at))
    return at


def strided_lanes(width: str, across: str, down: str) -> list[int]:
    steps = {"off": slice(None), "on": slice(0, None, 2), "on_inv": slice(1, None, 2)}
    rows, columns = range(0, LANES, int(width)), range(int(width))
    return [row + column for row in rows[steps[down]] for column in columns[steps[across]]]


def branch_shorthands(isa: Revision, suffix: str = "") -> None:
    isa.pseudo("B label", "BEQ cr0 cr0 label", "Branch always.")
    isa.pseudo("BZ reg label", "BEQ reg cr0 label", "Branch if a register is zero.")
    isa.pseudo("BNZ reg label", "BNE reg cr0 label", "Branch if a register is not zero.")
    for name, real_name, relation in (("BGT", "BLT", "greater than"), ("BLE", "BGE", "at most")):
        doc = f"Branch if the first register is {relation} the second, as signed numbers."
        isa.pseudo(f"{name}{suffix} reg1 reg2 label", f"{real_name}{suffix} reg2 reg1 label", doc)
