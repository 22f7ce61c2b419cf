"""The format operands and the row metadata that a bundle reads in a scaled mode."""

from __future__ import annotations

from typing import NamedTuple

from ipu_lang.isa.revision import Slot
from ipu_lang.isa.semantics import Semantics, Setup
from ipu_lang.isa.values import Value


class FormatOperand(NamedTuple):
    register: str
    word: Value


def format_operand(setup: Setup, bundle: Semantics, slot: Slot) -> FormatOperand | None:
    """Find the QF of the instruction in a slot."""
    scaling = setup.mode.scaling
    for read in bundle.reads:
        if scaling and read.slot is slot and read.operand and read.operand.name == scaling.operand:
            return FormatOperand(read.place.name, read.value & 0xFFFF)
    return None


def metadata_reads(bundle: Semantics, slot: Slot) -> list[Value]:
    """List the metadata of the register rows that the instruction in a slot decodes."""
    reads = (read for read in bundle.reads if read.slot is slot)
    return [read.window.value for read in reads if read.window and is_metadata(read.place.name)]


def is_metadata(register: str) -> bool:
    return register.endswith("_meta")
