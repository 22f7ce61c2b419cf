"""The state at a stop, as a tree for a front to show."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ipu_debug.cells import Cells
from ipu_debug.expressions import value_of
from ipu_debug.formatting import lanes_text, text_of
from ipu_debug.names import Names, packed_uses
from ipu_lang.disassembler import operation_text
from ipu_lang.isa.cycle import HALT, Note, Read, Semantics, Write
from ipu_lang.isa.encoding import Operation
from ipu_lang.isa.operands import Packed
from ipu_lang.isa.state import Place, Register
from ipu_lang.isa.values import LANES, Value, signed


@dataclass(frozen=True, eq=False)
class Item:
    name: str
    value: object = ""
    """`Cells` if it is some state, which can then be set and watched; else plain data."""
    remark: str = ""
    expression: str = ""
    """What gives it again, if anything does."""
    members: Callable[[], Sequence[Item]] | None = None
    """Its named children. The others are its `element`s."""

    @property
    def text(self) -> str:
        return self.shown(as_hex=False)

    def shown(self, *, as_hex: bool) -> str:
        value = text_of(self.value, as_hex=as_hex)
        return f"{value} ({self.remark})" if value and self.remark else value or self.remark

    @property
    def children(self) -> Sequence[Item]:
        return self.members() if self.members else ()

    @property
    def length(self) -> int:
        """How many `element`s it has."""
        value = self.value
        if isinstance(value, Cells | np.ndarray):
            return int(value.shape[0]) if value.shape else 0
        return len(value) if isinstance(value, list | tuple) else 0

    def element(self, index: int) -> Item:
        elements: Any = self.value
        expression = self.expression and f"{self.expression}[{index}]"
        return Item(f"[{index}]", elements[index], expression=expression)


def scopes(names: Names) -> list[Item]:
    """The groups, each with its `children`. Registers come first."""
    registers = [r for r in names.machine.revision.registers if not r.memory]
    files = [r for r in registers if len(r.places) > 1 and r.places[0].is_scalar]
    files.sort(key=lambda register: register.name != "lr")
    vectors = [r for r in registers if not r.places[0].is_scalar]
    groups = [
        *((f"{r.name.upper()} registers", partial(_registers, names, [r])) for r in files),
        ("Vector registers", partial(_registers, names, vectors)),
        ("Current bundle", partial(bundle_items, names)),
        ("Memory", partial(_memory, names)),
        ("Machine", partial(_machine, names)),
    ]
    if names.level.variables:
        groups.insert(1, ("Arguments and loop variables", partial(_variables, names)))
    return [Item(title, members=members) for title, members in groups]


def described(names: Names, name: str, value: object, expression: str) -> Item:
    """A value. If it is a register that packs several numbers, they are spelt out."""
    item, place = Item(name, value, expression=expression), names.place_of(value)
    if isinstance(value, dict):
        return replace(item, members=partial(_entries, value, expression))
    if place and place.is_scalar:
        machine = names.machine
        uses = packed_uses(machine.revision, machine.words)
        layouts = [
            (operand, used.half or 0, machine.revision.packed[operand])
            for _, operand, used in uses
            if (used.register, used.start) == (place.register, place.start)
        ]
        word = value_of(value)
        fields = [
            field
            for _, half, layout in dict.fromkeys(layouts)
            for field in _unpacked(word >> 16 * half, layout)
        ]
        return _with_fields(item, fields)
    return item


def _entries(table: dict[Any, object], expression: str) -> list[Item]:
    return [Item(str(k), v, expression=f"{expression}[{k!r}]") for k, v in table.items()]


def _unpacked(word: int, layout: Sequence[Packed]) -> Iterator[Item]:
    for packed in layout:
        code = packed.field.get(word)
        yield Item(packed.name, packed.meanings[code] if code < len(packed.meanings) else code)


def _with_fields(item: Item, fields: Sequence[Item]) -> Item:
    if not fields:
        return item
    remarks = [item.remark, *(f"{field.name} {field.text}" for field in fields)]
    return replace(item, remark=", ".join(filter(None, remarks)), members=lambda: fields)


def titled(names: Names, register: str) -> str:
    aliases = names.source_map.aliases(register)
    return f"{register} ({', '.join(aliases)})" if aliases else register


def _registers(names: Names, registers: Sequence[Register]) -> list[Item]:
    places = (place for register in registers for place in register.places)
    return [described(names, titled(names, p.name), names.cells(p), p.name) for p in places]


def _variables(names: Names) -> list[Item]:
    items = []
    for name, given in names.level.variables.items():
        found = names.lookup(name)
        if isinstance(given, str) and isinstance(found, Cells):
            items.append(Item(name, found, given, name))
        else:
            items.append(described(names, name, given, name))
    return items


def _memory(names: Names) -> list[Item]:
    items = [
        Item(name, cells, f"at {cells.span.start:#x}", _array_named(names, name, cells))
        for name, cells in names.run.arrays.items()
    ]
    memories = (r for r in names.machine.revision.registers if r.memory)
    return items + [Item(r.name, names.cells(r.whole), expression=r.name) for r in memories]


def _array_named(names: Names, name: str, cells: Cells) -> str:
    return name if name.isidentifier() and names.lookup(name) is cells else f"data[{name!r}]"


def _machine(names: Names) -> list[Item]:
    machine = names.machine
    items = [
        Item("pc", machine.pc, expression="pc"),
        Item("cycle", machine.cycles, expression="cycle"),
        Item("revision", machine.revision.name),
        Item("mode", machine.mode.name),
        *(Item(name, value, expression=name) for name, value in names.run.values.items()),
    ]
    if machine.revision.flags:
        items.append(Item("flags", ", ".join(sorted(machine.flags)) or "none"))
    return items


# ---- The bundle that runs next


def bundle_items(names: Names) -> list[Item]:
    """For each instruction, what it will read, work out and write."""
    machine, bundle = names.machine, names.machine.bundle()
    if bundle is None:
        return []
    labels = {address: name for name, address in reversed(names.source_map.labels.items())}
    kinds = [operation.slot.kind for operation in bundle.operations]
    items = []
    for at, operation in enumerate(bundle.operations):
        kind = operation.slot.kind
        name = f"{kind} {kinds[:at].count(kind) + 1}" if kinds.count(kind) > 1 else kind
        text = operation_text(machine.revision, operation, machine.pc, labels)
        items.append(Item(name, text, members=partial(_effects, names, bundle, operation)))
    return items


def _effects(names: Names, bundle: Semantics, operation: Operation) -> list[Item]:
    """Of a bundle that faults, only the scalars: all else relies on its checks."""
    slot, is_sound = operation.slot, names.machine.fault() is None
    reads = (r for r in bundle.reads if r.slot is slot and (is_sound or r.place.is_scalar))
    items = [_read(names, read) for read in reads if read.place.name != "flags"]
    if is_sound:
        items += [_note(names, note) for note in bundle.notes if note.slot is slot]
        writes = (w for w in bundle.writes if w.slot is slot and w.place.name != "flags")
        items += [_write(names, write) for write in writes]
        if (jump := bundle.jump) and jump.slot is slot:
            taken, target = names.machine.evaluate(jump.when, jump.target)
            goal = "the end of the run" if target == HALT else f"bundle {target}"
            items.append(Item("branch", f"taken, to {goal}" if taken else "not taken"))
    return list({item.name: item for item in reversed(items)}.values())[::-1]


def _read(names: Names, read: Read) -> Item:
    place, operand = read.place, read.operand
    title = f"{operand.name}: " if operand else ""
    if read.start is not None:
        cells = _part(names, place, read.start, read.value)
        return Item(f"{title}{_address(cells)}", cells, "old", _address(cells))
    title += titled(names, place.name)
    if read.timing == "old" and not place.is_scalar:
        return Item(title, names.cells(place), "old", place.name)
    item = Item(title, _computed(names, place, read.value), read.timing)
    layout = names.machine.revision.packed.get(operand.name, ()) if operand else ()
    word = item.value if isinstance(item.value, int) else 0
    return _with_fields(item, list(_unpacked(word, layout)))


def _note(names: Names, note: Note) -> Item:
    (value,) = names.machine.evaluate(note.value)
    if note.name == "mask":
        return Item("effective mask", lanes_text(int(value)))
    return Item(note.name, value, f"{value:#x}" if note.name == "address" else "")


def _write(names: Names, write: Write) -> Item:
    place = write.place
    if not names.machine.evaluate(write.when)[0]:
        return Item(f"writes {titled(names, place.name)}", "nothing this time")
    title = titled(names, place.name)
    if not place.is_scalar and write.count < (place.count or write.storage.count):
        title = _address(_part(names, place, write.start, write.value))
    return Item(f"writes {title}", _computed(names, place, write.value))


def _part(names: Names, place: Place, start: Value, value: Value) -> Cells:
    """The elements of a register or a memory that a value is read from or written to."""
    register, (first,) = place.register, names.machine.evaluate(start)
    size = register.storage(names.machine.mode).kind.size
    span = range(first * size, (first + max(value.lanes, 1)) * size)
    cells = Cells.run(names.machine, register.name, span, names.format_of(register))
    return cells if value.lanes else cells[0]


def _address(cells: Cells) -> str:
    span, size = cells.span, cells.format.size
    if cells.register != "xmem":
        first, end = span.start // size, span.stop // size
        return f"{cells.register}[{first}:{end}]" if cells.shape else f"{cells.register}[{first}]"
    rows = divmod(span.start, LANES * size), divmod(len(span), LANES * size)
    (row, offset), (count, rest) = rows
    if offset or rest:
        return f"xmem[{span.start:#x}:{span.stop:#x}]"
    return f"row({row})" if count == 1 else f"row({row}, {count})"


def _computed(names: Names, place: Place, value: Value) -> object:
    """A value that is in no register yet. Codes are decoded where they need no metadata."""
    machine = names.machine
    if place.is_scalar:
        return int(machine.evaluate(signed(value))[0])
    mode = machine.mode
    if place.register.holds == "element" and mode.decoder and not mode.scaled:
        value = mode.decode(value)
    (result,) = machine.evaluate(value)
    return np.array(result) if value.lanes else result
