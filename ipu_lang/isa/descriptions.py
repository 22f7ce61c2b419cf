"""An instruction's documentation, generated from its table entry."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from ipu_lang.isa.encoding import Operation, encode
from ipu_lang.isa.operands import Operand
from ipu_lang.isa.registers import Place
from ipu_lang.isa.revision import Hazard, Instruction, Revision, Slot
from ipu_lang.isa.semantics import Semantics, Setup, semantics
from ipu_lang.records import record


@cache
def describe(instruction: Instruction, revision: Revision) -> str:
    """Markdown for hover, `ipu explain` and the manual."""
    use = usage(instruction, revision)
    paragraphs = [
        f"```ipu\n{instruction.signature}\n```",
        *(" ".join(paragraph.split()) for paragraph in instruction.doc.split("\n\n")),
        " ".join(_placement(instruction, revision)),
        "\n".join(
            f"- {describe_operand(operand, instruction, revision)}"
            for operand in instruction.operands
        ),
        " ".join(_effects(use)),
    ]
    return "\n\n".join(filter(None, paragraphs))


def describe_operand(operand: Operand, instruction: Instruction, revision: Revision) -> str:
    """One line of Markdown: the operand's role, type, unit and timing."""
    use = usage(instruction, revision)
    text = f"`{operand.name}`: {operand.role}. Takes {operand.type.summary}"
    sentences = [f"{text}, and counts {operand.unit}s." if operand.unit else f"{text}."]
    for timing in sorted(use.operand_reads.get(operand.name, ())):
        sentences.append(f"Reads the **{timing}** value.")
    if operand.name in use.operand_writes:
        sentences.append("Written.")
    return " ".join(sentences)


@record
class Usage:
    """What an instruction can do, in any mode and with any operands."""

    operand_reads: Mapping[str, frozenset[str]]
    """`old` or `new`, by operand name. What no instruction can write has no timing."""
    operand_writes: frozenset[str]
    reads: tuple[tuple[str, str], ...]
    """The other registers, each with its timing."""
    writes: tuple[tuple[str, bool], ...]
    """The other registers, each with whether some of it may keep its contents."""
    hazards: tuple[Hazard, ...]


@cache
def usage(instruction: Instruction, revision: Revision) -> Usage:
    # A pseudo-instruction's behaviour sees the real one's operands, which lie in the same fields.
    names = {operand.field: operand.name for operand in instruction.operands}
    operand_reads: dict[str, frozenset[str]] = {}
    operand_writes: set[str] = set()
    reads: dict[tuple[str, str], None] = {}
    writes: dict[str, bool] = {}
    hazards: dict[Hazard, None] = {}
    for bundle in _samples(instruction, revision):
        for read in bundle.reads:
            if read.place.register.host_only:
                continue
            if read.operand is None:
                reads[_name(read.place), read.timing] = None
            elif name := names.get(read.operand.field):
                operand_reads[name] = operand_reads.get(name, frozenset()) | {read.timing}
        for write in bundle.writes:
            if write.place.operand is None:
                name = _name(write.place)
                writes[name] = writes.get(name, False) or write.partial
            else:
                operand_writes.add(names[write.place.operand.field])
        hazards |= dict.fromkeys(check.hazard for check in bundle.checks)
    return Usage(
        operand_reads,
        frozenset(operand_writes),
        tuple(reads),
        tuple(writes.items()),
        tuple(hazards),
    )


def slots_of(instruction: Instruction, revision: Revision) -> list[Slot]:
    return [slot for slot in revision.slots if slot.kind == instruction.slot]


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def _samples(instruction: Instruction, revision: Revision) -> Iterator[Semantics]:
    """The instruction alone in a bundle, in each mode, with each operand varied in turn."""
    slot = slots_of(instruction, revision)[0]
    choices = [_choices(operand, index) for index, operand in enumerate(instruction.operands)]
    usual = tuple(codes[0] for codes in choices)
    varied = [
        (*usual[:index], code, *usual[index + 1 :])
        for index, codes in enumerate(choices)
        for code in codes[1:]
    ]
    for codes in (usual, *varied):
        word = encode(revision, [Operation(slot, instruction, codes)], 0)
        for mode in filter(None, (*revision.modes.values(), revision.no_mode)):
            yield semantics(Setup(revision, mode), word)


def _choices(operand: Operand, index: int) -> list[int]:
    """A field value for each keyword, each file of registers and the numbers.

    Registers differ from one operand to the next, and are never the fixed CRs, because a
    behaviour may skip a read whose result it knows.
    """
    groups: dict[object, list[int]] = {}
    for code, meaning in operand.type.names.items():
        if meaning not in operand.type.reserved:
            key = meaning.register if isinstance(meaning, Place) else meaning
            groups.setdefault(key, []).append(code)
    numbers = [operand.encode(1)] if operand.type.numbers else []
    return numbers + [codes[(index + 2) % len(codes)] for codes in groups.values()]


def _name(place: Place) -> str:
    parts = place.register.parts
    whole = place is place.register.whole and parts
    return "/".join(f"`{part}`" for part in parts) if whole else f"`{place.name}`"


def _placement(instruction: Instruction, revision: Revision) -> Iterator[str]:
    if instruction.stands_for:
        yield f"Short for `{instruction.stands_for}`."
    if len(revision.lookup(instruction.mnemonic)) > 1:
        kinds = dict.fromkeys(f"`{slot.kind}`" for slot in revision.slots)
        yield f"Slots are taken in the order {', '.join(kinds)}."
    else:
        count = len(slots_of(instruction, revision))
        yield f"Slot: `{instruction.slot}`" + (f" (a bundle has {count})." if count > 1 else ".")
    if instruction.barred:
        barred = listed((f"`{kind}`" for kind in sorted(instruction.barred)), "or")
        yield f"Cannot share a bundle with any {barred} instruction."
    if instruction.simulated:
        yield "Available only in the emulator."


def _effects(use: Usage) -> Iterator[str]:
    if use.reads:
        yield f"Reads {listed(f'{name} (**{timing}**)' for name, timing in use.reads)}."
    if use.writes:
        yield f"Writes {listed(f'part of {n}' if partial else n for n, partial in use.writes)}."
    if use.hazards:
        kinds = dict.fromkeys(f"`{hazard.kind}`" for hazard in use.hazards)
        yield f"Can fault with {listed(kinds, 'or')}."
