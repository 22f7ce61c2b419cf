"""The generated sections of a revision's page in the manual."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ipu_lang.isa.descriptions import describe, listed, usage
from ipu_lang.isa.operands import Field, OperandType, spelling
from ipu_lang.isa.registers import Place, Register
from ipu_lang.isa.revision import COUNTERS, Instruction, Revision

_TIMING = """\
All instructions of a bundle run in one cycle, and the order in which they are written has no
effect on the result. Each read is one of two kinds:

- **old**: the value from before the bundle;
- **new**: the value after the slots that run earlier in the same bundle.

No instruction writes a CR, so CRs have no timing. A bundle that faults changes nothing."""


def reference(revision: Revision) -> str:
    """The Markdown sections of the revision's page in the manual."""
    sections = {
        "State": _state,
        "Modes and options": _modes,
        "Slots": _slots,
        "Timing": _timing,
        "Operand types": _operand_types,
        "Instructions": _instructions,
        "Faults": _faults,
        "Counters": _counters,
    }
    parts = (p for title, write in sections.items() for p in (f"## {title}", *write(revision)))
    return "\n\n".join(parts) + "\n"


def _state(revision: Revision) -> Iterator[str]:
    rows = (
        (_register_name(register), _size(register, revision), _reset(register), register.doc)
        for register in revision.registers
    )
    yield _table(("Register", "Bytes", "At reset", "Holds"), rows)
    if revision.flags:
        yield f"The flags, from bit 0, are {listed(f'`{flag}`' for flag in revision.flags)}."
    ending = (
        f"A run ends when `pc` reaches {revision.capacity} or more. Each empty address "
        "that it runs through costs a cycle."
        if revision.idles
        else f"Fetching from outside the program faults with `{revision.pc_range.kind}`."
    )
    yield f"Instruction memory holds {revision.capacity} bundles, and a run starts at 0. {ending}"


def _register_name(register: Register) -> str:
    parts = [f"`{part}`" for part in register.parts or (register.name,)]
    return f"{parts[0]} to {parts[-1]}" if len(parts) > 2 else ", ".join(parts)


def _size(register: Register, revision: Revision) -> str:
    sizes = {len(register.places[0].byte_range(mode)) for mode in revision.modes.values()}
    return " or ".join(f"{size:,}" for size in sorted(sizes))


def _reset(register: Register) -> str:
    if not register.parts:
        return f"all {register.reset[0]:#x}" if register.reset else "0"
    words = (register.reset[at : at + 4] for at in range(0, len(register.reset), 4))
    values = zip(register.parts, (int.from_bytes(word, "little") for word in words), strict=False)
    others = [f"`{name}` = {value:#x}" for name, value in values if value]
    return ", ".join([*others, "others 0"]) if others else "0"


def _modes(revision: Revision) -> Iterator[str]:
    yield (
        "The host chooses the mode, and one binary runs in all of them. The first is the default. "
        "Elements are what XMEM and the multiplier's inputs hold; lanes are products and sums."
    )
    modes = revision.modes.values()
    rows = ((f"`{m.name}`", str(m.element.size), m.lane.value, m.doc) for m in modes)
    yield _table(("Mode", "Bytes per element", "Lane", "Format"), rows)
    if options := revision.options.values():
        settings = (
            (f"`{o.name}`", "none" if o.default in (None, ()) else str(o.default).lower(), o.doc)
            for o in options
        )
        yield _table(("Option", "Default", "Effect"), settings)


def _slots(revision: Revision) -> Iterator[str]:
    yield (
        f"A bundle is a word of {revision.word_bits} bits, stored little-endian in "
        f"{revision.word_bytes} bytes. Each instruction takes the first free slot of its kind. "
        "Bits that it does not use are written as 0, and ignored when it runs."
    )
    rows = (
        (
            f"`{slot.kind}`" + ("" if slot.hardware else " (emulator only)"),
            _bits(slot.bits),
            _bits(slot.opcode),
            f"`{slot.filler}`",
        )
        for slot in revision.slots
    )
    yield _table(("Slot", "Bits", "Opcode bits", "When left empty"), rows)
    yield f"Slots run in the order {', '.join(f'`{kind}`' for kind in revision.order)}."


def _timing(revision: Revision) -> Iterator[str]:
    def reads(instruction: Instruction) -> list[str]:
        use = usage(instruction, revision)
        names = (operand.name for operand in instruction.operands)
        found = [(f"*{n}*", timing) for n in names for timing in use.operand_reads.get(n, ())]
        return [", ".join(n for n, t in (*found, *use.reads) if t == x) for x in ("old", "new")]

    yield _TIMING
    real = (i for i in _in_running_order(revision) if i.behaviour and any(reads(i)))
    rows = ((_mnemonics(group), *timings) for timings, group in groupby(real, reads))
    yield _table(("Instruction", "Reads old", "Reads new"), rows)
    yield "Names in italics are operands."


def _operand_types(revision: Revision) -> Iterator[str]:
    kinds = {o.type.name: o.type for i in _in_running_order(revision) for o in i.operands}
    rows = ((f"`{name}`", kind.summary, _codes(kind)) for name, kind in kinds.items())
    yield _table(("Type", "Written as", "Field value"), rows)


def _codes(kind: OperandType) -> str:
    def family(item: tuple[int, Place | str]) -> object:
        return (item[1].register, item[1].half) if isinstance(item[1], Place) else item[1]

    if kind.is_target:
        return "the bundle's absolute address"
    parts = []
    if kind.numbers:
        rule = " in two's complement" if kind.numbers[0] < 0 else ""
        parts.append("the number" + (f" minus {kind.bias}" if kind.bias else rule))
    families: dict[object, list[str]] = {}
    for item in kind.names.items():
        families.setdefault(family(item), []).append(f"`{spelling(item[1])}` = {item[0]}")
    parts += (", ".join([*f[:2], "...", f[-1]] if len(f) > 4 else f) for f in families.values())
    return "; ".join(parts)


def _instructions(revision: Revision) -> Iterator[str]:
    yield "Where a kind has several slots, the bits are those of the first."
    for instruction in _in_running_order(revision):
        forms = revision.lookup(instruction.mnemonic)
        if instruction is not forms[0]:
            continue
        yield f"### {instruction.mnemonic}"
        yield describe(instruction, revision).replace("```ipu", "```text")
        if not instruction.stands_for:
            opcodes = (f"{i.opcode} in `{i.slot}`" if forms[1:] else str(i.opcode) for i in forms)
            fields = (
                f"; `{o.name}` (`{o.type.name}`) at {_bits(o.field)}" for o in forms[0].operands
            )
            yield f"Encoding: opcode {', '.join(opcodes)}{''.join(fields)}."


def _faults(revision: Revision) -> Iterator[str]:
    causes = {
        revision.cycle_limit: ["the cycle limit is reached"],
        revision.pc_range: ["`pc` is negative" if revision.idles else "`pc` leaves the program"],
        revision.bad_encoding: ["an opcode or a field holds a reserved value"],
        revision.lr_conflict: ["two slots write one LR"],
    }
    for instruction in _in_running_order(revision):
        for hazard in usage(instruction, revision).hazards:
            causes.setdefault(hazard, []).append(f"`{instruction.mnemonic}`")
    hazards = sorted(causes, key=lambda hazard: hazard.priority)
    ranks = sorted({hazard.priority for hazard in hazards})
    yield (
        "A fault ends the run, and its cycle is not counted. Of several in one bundle, "
        + ("the lowest rank is reported, and then " if ranks[1:] else "")
        + "the one whose slot runs first"
        + ("." if ranks[1:] else " is reported.")
    )
    rows = (
        (
            str(ranks.index(hazard.priority) + 1),
            f"`{hazard.kind}`" + (f" ({hazard.number})" if hazard.number else ""),
            ", ".join(causes[hazard]),
        )
        for hazard in hazards
    )
    first = 0 if ranks[1:] else 1
    yield _table(("Rank", "Kind", "Raised when, or by")[first:], (row[first:] for row in rows))


def _counters(revision: Revision) -> Iterator[str]:
    rows = (
        (f"`{name}`", _mnemonics(i for i in revision.instructions if i.counter == name))
        for name in COUNTERS
    )
    yield _table(("Counter", "Incremented for each"), rows)
    kept = "start from 0 on each run" if revision.counts_per_run else "add up over a machine's runs"
    yield f"They {kept}."


def _in_running_order(revision: Revision) -> list[Instruction]:
    return sorted(revision.instructions, key=lambda i: (i.is_nop, revision.order.index(i.slot)))


def _mnemonics(instructions: Iterable[Instruction]) -> str:
    return ", ".join(f"`{instruction.mnemonic}`" for instruction in instructions)


def _bits(field: Field) -> str:
    return f"{field.high}:{field.low}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
