"""The effects of one instruction in all modes, read from its `Semantics`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from ipu_lang.isa import Revision
from ipu_lang.isa.constant_folding import fold
from ipu_lang.isa.encoding import Operation, encode
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Place, Register, Storage
from ipu_lang.isa.rewriting import linear_form
from ipu_lang.isa.semantics import Jump, Read, Semantics, Setup, Timing, Write, semantics
from ipu_lang.isa.values import Value
from ipu_lang.optimizer.ir.terms import LRS, ZERO, Term
from ipu_lang.records import record

_WORD = 0xFFFF_FFFF
_FIRST_PAIR = 8


class UnsupportedError(Exception):
    """The optimizer must leave a program or a loop as it is. The message says why."""

    def __init__(self, reason: str, address: int | None = None) -> None:
        super().__init__(reason)
        self.address = address


class LrOperand(NamedTuple):
    position: int
    part: int = 0
    """1 for the second register of a pair."""


@record
class LrInput:
    operand: LrOperand
    timing: Timing
    choices: Sequence[int] | None
    """The LRs that the operand can name. None for a pair or an update in place, which stay."""


@record
class LrOutput:
    operand: LrOperand
    term: Term | None
    """In terms of the inputs, by their index. None if it is not affine."""


@record
class RegisterAccess:
    """A read or write of `count` elements of a register other than an LR, or of all if 0."""

    register: Register
    is_write: bool
    timing: Timing
    start: Value | int
    count: int


@record
class MemoryAccess:
    """A load or a store at a base CR plus an LR. Without a base it may be anywhere."""

    is_write: bool
    base: Term | None = None
    offset: int = 0
    """The index of the input."""
    size: int = 1
    """In the unit of addresses, and the greatest of all modes."""


@record(eq=False)
class Effects:
    """Shared by the instructions that differ only in which LRs they name."""

    operation: Operation
    inputs: tuple[LrInput, ...]
    outputs: tuple[LrOutput, ...]
    registers: tuple[RegisterAccess, ...]
    memory: MemoryAccess | None
    reads: int
    writes: int
    kills: int
    """These three are sets of registers as `register_set` makes them, without the LRs."""
    has_side_effect: bool
    jump: Jump | None
    always_faults: bool
    input_of_lr: dict[int, int]
    """The input that each LR in the nodes of `registers` and `jump` stands for."""

    def evaluate(self, value: Value, arguments: Sequence[Term]) -> int | None:
        """Fold a scalar of the instruction, given its inputs."""

        def known(storage: Storage, index: int) -> int | None:
            number = arguments[self.input_of_lr[index]].value if storage.name == "lr" else None
            return None if number is None else number & _WORD

        return fold(value, known)


def effects_of(revision: Revision, operation: Operation) -> Effects:
    codes = list(operation.codes)
    for index, operand in enumerate(operation.instruction.operands):
        meaning = operation.meanings[index]
        if operand.type.is_target:
            codes[index] = 0
        elif isinstance(meaning, Place) and is_lr(meaning):
            start = index if meaning.is_scalar else _FIRST_PAIR + 2 * index
            codes[index] = lr_code(operation, index, start)
    slot = next(slot for slot in revision.slots if slot.kind == operation.slot.kind)
    return _effects(revision, Operation(slot, operation.instruction, tuple(codes)))


def is_lr(place: Place) -> bool:
    return place.register.name == "lr"


def lr_code(operation: Operation, index: int, lr: int) -> int:
    """Encode an LR, or the pair that starts at it, for one operand."""
    names = operation.instruction.operands[index].type.names
    return next(c for c, p in names.items() if isinstance(p, Place) and is_lr(p) and p.start == lr)


def lr_named(operation: Operation, operand: LrOperand) -> int:
    place = operation.meanings[operand.position]
    assert isinstance(place, Place)
    return place.start + operand.part


def cr_term(revision: Revision, place: Place) -> Term:
    fixed = revision.fixed_crs.get(place.start)
    if fixed is None:
        return Term.of_cr(place)
    return Term.number(fixed if place.half is None else fixed >> 16 * place.half)


@cache
def _setups(revision: Revision) -> list[Setup]:
    modes = (*revision.modes.values(), revision.no_mode)
    return [Setup(revision, mode) for mode in modes if mode]


@lru_cache(maxsize=4096)
def _effects(revision: Revision, operation: Operation) -> Effects:
    slot = operation.slot
    word = encode(revision, [operation], 0)
    setups = _setups(revision)
    if slot.kind in ("lr", revision.order[-1]):  # scalars mean the same in every mode
        setups = setups[:1]
    modes = [semantics(setup, word) for setup in setups]
    reads = [read for mode in modes for read in mode.reads if read.slot is slot]
    writes = [write for mode in modes for write in mode.writes if write.slot is slot]

    lr_reads = {read.place.start: read for read in reads if is_lr(read.place)}
    atoms = {read.value: Term.of(index) for index, read in enumerate(lr_reads.values())}
    atoms |= {r.value: cr_term(revision, r.place) for r in reads if r.place.register.host_only}
    outputs = {
        LrOutput(_lr_operand(operation, write.place), affine(write.value, atoms)): None
        for write in writes
        if is_lr(write.place)
    }
    vector_reads = [read for read in reads if _is_vector(read.place)]
    vector_writes = [write for write in writes if _is_vector(write.place)]
    loads = [read for read in reads if read.place.register.memory]
    stores = [write for write in writes if write.place.register.memory]
    # A debugger's pause, and a table that only the hardware reads, keep their place among stores.
    is_fence = modes[0].pause.constant is not False or any(
        write.place.name in revision.pipeline.tables for write in writes
    )
    kills = -1
    for mode in modes:
        whole = (w for w in mode.writes if w in vector_writes and _replaces_its_place(w))
        kills &= _register_set(revision, whole)
    jump = modes[0].jump
    return Effects(
        operation,
        tuple(_lr_input(operation, read, outputs) for read in lr_reads.values()),
        tuple(outputs),
        tuple(
            dict.fromkeys([*map(_read_access, vector_reads), *map(_write_access, vector_writes)])
        ),
        MemoryAccess(is_write=False) if is_fence else _memory_access(loads, stores, atoms),
        reads=_register_set(revision, vector_reads),
        writes=_register_set(revision, vector_writes),
        kills=kills,
        has_side_effect=is_fence or bool(stores) or any(mode.raised for mode in modes),
        jump=jump if jump and jump.slot is slot else None,
        always_faults=all(map(always_faults, modes)),
        input_of_lr={lr: index for index, lr in enumerate(lr_reads)},
    )


def always_faults(bundle: Semantics) -> bool:
    return any(check.passes.constant is False for check in bundle.checks)


def affine(value: Value, atoms: dict[Value, Term]) -> Term | None:
    """Convert a scalar to a term that equals it modulo 2^32, if there is one."""
    coefficients, constant = linear_form(value)
    total = Term.number(constant)
    for node, factor in coefficients.items():
        wraps = (node.op is Op.AND and node.args[1].constant == _WORD) or (
            node.op is Op.SIGNED and node.attr == 32
        )
        term = atoms.get(node) or (affine(node.args[0], atoms) if wraps else None)
        if term is None:
            return None
        total = total.plus(term, factor)
    return total


def _is_vector(place: Place) -> bool:
    """Sticky flags are left out, as the order in which they are raised does not matter."""
    register = place.register
    return not (register.memory or register.host_only or register.name in ("lr", "flags"))


def _replaces_its_place(write: Write) -> bool:
    return not write.partial and write.start.constant is not None


def _register_set(revision: Revision, accesses: Iterable[Read | Write]) -> int:
    registers = 0
    for access in accesses:
        registers |= revision.register_set(access.place)
    return registers


def _lr_operand(operation: Operation, place: Place) -> LrOperand:
    return LrOperand(
        operation.instruction.operands.index(place.operand),
        place.start % 2 if place.start >= _FIRST_PAIR else 0,
    )


def _lr_input(operation: Operation, read: Read, outputs: Iterable[LrOutput]) -> LrInput:
    operand = _lr_operand(operation, read.place)
    if read.place.start >= _FIRST_PAIR or any(output.operand == operand for output in outputs):
        return LrInput(operand, read.timing, None)
    codes = operation.instruction.operands[operand.position].type.codes
    return LrInput(operand, read.timing, tuple(lr for lr in LRS if f"lr{lr}" in codes))


def _read_access(read: Read) -> RegisterAccess:
    place, window = read.place, read.window
    start, count = (window.start, window.count) if window else (place.start, place.count)
    return RegisterAccess(place.register, False, read.timing, start, count)


def _write_access(write: Write) -> RegisterAccess:
    count = 0 if write.count == write.storage.count else write.count
    return RegisterAccess(write.place.register, True, "new", write.start, count)


def _memory_access(
    loads: Sequence[Read], stores: Sequence[Write], atoms: dict[Value, Term]
) -> MemoryAccess | None:
    accesses: Sequence[Read | Write] = [*loads, *stores]
    if not accesses:
        return None
    anywhere = MemoryAccess(is_write=bool(stores))
    addresses, size = set[Term](), 0
    for access in accesses:
        assert access.start is not None
        coefficients, constant = linear_form(access.start)
        scales = set(coefficients.values())
        if constant or len(scales) != 1 or not coefficients.keys() <= atoms.keys():
            return anywhere
        addresses.add(sum((atoms[node] for node in coefficients), ZERO))
        size = max(size, -(-max(access.value.lanes, 1) // scales.pop()))
    address = addresses.pop()
    offsets = address.variable_part
    if addresses or offsets.size != 1:
        return anywhere
    return MemoryAccess(bool(stores), address - offsets, offsets.parts[0][0], size)
