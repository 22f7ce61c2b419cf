"""Checking the CRs that a program names against those that its case gives a value."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_emu.core.source_locations import placed
from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa.encoding import Operation, decode_slot
from ipu_lang.isa.operands import Operand
from ipu_lang.isa.registers import Place
from ipu_lang.project import Case


def unset_crs(case: Case, program: Program) -> list[str]:
    """The CRs that the program names, and that neither the case nor a reset gives a value."""
    revision, words = program.revision, set(program.words)
    operations = (decode_slot(revision, slot, word) for word in words for slot in revision.slots)
    named = {index for operation in operations for _, index in _cr_operands(operation)}
    given = {*case.cr, *revision.fixed_crs, revision.mode_cr}
    at_reset = revision.places["cr"].register.reset
    return [f"cr{index}" for index in sorted(named - given) if not any(at_reset[4 * index :][:4])]


def misused_crs(case: Case, program: Program) -> Iterator[Diagnostic]:
    """What a library kernel's `[abi]` does not allow its program to do."""
    if case.allowed_crs is None:
        return
    revision, listing = program.revision, program.listing
    for address, word in enumerate(program.words):
        for slot in revision.slots:
            for operand, index in _cr_operands(decode_slot(revision, slot, word)):
                if misuse := _misuse(case, operand, index):
                    span, related = placed(listing.origin_of(address, slot) if listing else None)
                    yield Diagnostic("config", misuse[0], span, misuse[1], related=related)


def _misuse(case: Case, operand: Operand, index: int) -> tuple[str, str] | None:
    """The problem and the remedy."""
    if index not in (case.allowed_crs or ()) and index not in case.cr:
        is_own_abi = case.kernel and case.kernel.stage and case.kernel.stage.abi is not None
        where = "the stage's `abi`" if is_own_abi else "`[abi]`"
        return f"cr{index} is used, but the kernel gives it no value", f"bind it in {where}"
    if case.table_numbers is None:
        return None
    tensor = next((table.name for table in case.tensor_tables if table.cr == index), None)
    if operand.unit == "row" and tensor is None:
        remedy = "with tables, a base must be the CR of a tensor"
        return f"cr{index} is the base of an XMEM access, but is bound to no tensor", remedy
    if operand.unit != "row" and tensor and index > 1:
        remedy = "it may only be the base of an XMEM access"
        return f"cr{index} holds the table number of `{tensor}`, and not a value", remedy
    return None


def _cr_operands(operation: Operation | None) -> Iterator[tuple[Operand, int]]:
    if operation:
        for operand, meaning in zip(
            operation.instruction.operands, operation.meanings, strict=True
        ):
            if isinstance(meaning, Place) and meaning.register.name == "cr":
                yield operand, meaning.start
