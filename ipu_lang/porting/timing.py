"""Finding the reads whose timing differs, by comparing the `Semantics` of two tables."""

from __future__ import annotations

from functools import cache

from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import Operation, encode
from ipu_lang.isa.revision import Instruction
from ipu_lang.isa.semantics import Read, Semantics, Setup, Timing, semantics


@cache
def semantics_of(revision: Revision, instruction: Instruction) -> Semantics:
    """The semantics of an instruction alone, with the first legal value of each operand."""
    slot = next(slot for slot in revision.slots if slot.kind == instruction.slot)
    operation = Operation(slot, instruction, (0,) * len(instruction.operands))
    return semantics(Setup(revision, revision.default_mode), encode(revision, [operation], 0))


def read_key(read: Read) -> str:
    return read.operand.name if read.operand else read.place.register.name


@cache
def changed_reads(
    old: Revision, before: Instruction, new: Revision, after: Instruction
) -> dict[str, Timing]:
    """Find the operands and registers that are read at another time, each with its old timing."""
    timings = {read_key(read): read.timing for read in semantics_of(new, after).reads}
    reads = (read for read in semantics_of(old, before).reads if not read.place.register.host_only)
    return {read_key(r): r.timing for r in reads if timings.get(read_key(r), r.timing) != r.timing}
