"""The disassembler, whose output assembles to the same bytes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations

from ipu_lang.binary.program import BinaryError, Program
from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import Operation, decode_slot, filler_bits, is_canonical
from ipu_lang.isa.operands import spelling
from ipu_lang.isa.revision import Slot


def disassemble(program: Program) -> str:
    """Raises `BinaryError` for a word that no source assembles to."""
    revision, labels = program.revision, label_names(program)
    lines = [f"# ipu: isa={revision.name}"]
    for address, word in enumerate(program.words):
        if flaw := _flaw(revision, word):
            text = bundle_text(revision, word, address)
            raise BinaryError(
                f"bundle {address} has {flaw}, so no {revision.name} source gives it; "
                f"it reads as `{text}`"
            )
        if address in labels:
            lines += ["", f"{labels[address]}:"]
        text = bundle_text(revision, word, address, labels, separator=";\n    ")
        first, *rest = f"    {text}".split("\n")
        lines += [f"{first:<55} # {address}", *rest]
    return "\n".join(lines) + "\n"


def _flaw(revision: Revision, word: int) -> str:
    if not is_canonical(revision, word):
        return "reserved or unused bits set"
    operations = (decode_slot(revision, slot, word) for slot in revision.slots)
    held = [o.instruction for o in operations if o]
    if any(first.excludes(second) for first, second in combinations(held, 2)):
        return "instructions that cannot share one"
    return ""


def label_names(program: Program) -> dict[int, str]:
    """A name for each bundle that a branch goes to."""
    targets = {
        code
        for address, word in enumerate(program.words)
        for operation in _written(program.revision, word, address)
        if isinstance(operation, Operation)
        for operand, code in zip(operation.instruction.operands, operation.codes, strict=True)
        if operand.type.is_target and code < len(program.words)
    }
    return {address: f"bundle_{address}" for address in sorted(targets)}


def bundle_text(
    revision: Revision,
    word: int,
    address: int,
    labels: Mapping[int, str] | None = None,
    separator: str = "; ",
) -> str:
    """Any word as text, with `?` for what no source can say."""
    texts = (
        item if isinstance(item, str) else operation_text(revision, item, address, labels or {})
        for item in _written(revision, word, address)
    )
    return separator.join(texts) + ";;"


def operation_text(
    revision: Revision, operation: Operation, address: int, labels: Mapping[int, str]
) -> str:
    operation = _shortest(revision, operation)
    words = [operation.instruction.mnemonic]
    for operand, code in zip(operation.instruction.operands, operation.codes, strict=True):
        meaning = operand.written(code)
        if operand.type.is_target:
            words.append(
                labels.get(code) or (f"+{code - address}" if code >= address else f"bundle_{code}")
            )
        else:
            words.append("?" if meaning is None else spelling(meaning))
    return " ".join(words)


def _shortest(revision: Revision, operation: Operation) -> Operation:
    """The same bits as a pseudo-instruction, if one says it with fewer operands."""
    forms = [operation]
    for pseudo in revision.instructions:
        if pseudo.preset and (pseudo.slot, pseudo.opcode) == (
            operation.slot.kind,
            operation.instruction.opcode,
        ):
            codes = tuple(
                o.field.get(operation.bits << operation.slot.shift) for o in pseudo.operands
            )
            forms.append(Operation(operation.slot, pseudo, codes))
    return min((form for form in forms if form.bits == operation.bits), key=lambda f: len(f.codes))


def _written(revision: Revision, word: int, address: int) -> Iterator[Operation | str]:
    """What an author must write to get a word, in an order that puts each in its slot."""
    operations = {slot: decode_slot(revision, slot, word) for slot in revision.slots}
    kept: dict[Slot, Operation | str] = {}
    contested: set[str] = set()
    has_fillers = False
    for slot, operation in reversed(operations.items()):
        is_filler = operation and operation.bits == filler_bits(revision, slot, address)
        if operation is None:
            kept[slot] = f"?{slot.kind}"
        elif not is_filler or slot.kind in contested or (slot is revision.slots[0] and not kept):
            # An instruction takes the first slot that it can, so those before it must be full.
            kept[slot] = operation
            contested |= {i.slot for i in revision.lookup(operation.instruction.mnemonic)}
            has_fillers |= bool(is_filler)
    order = revision.slots if has_fillers else revision.slots_in_running_order
    return (kept[slot] for slot in order if slot in kept)
