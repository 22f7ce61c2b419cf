"""The scopes shown at a stop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ipu_debug.errors import OptimizedOutError
from ipu_debug.state_slice import StateSlice
from ipu_debug.values.expressions import value_of
from ipu_debug.values.formatting import lanes_text
from ipu_debug.values.names import NameResolver, packed_uses
from ipu_debug.values.next_bundle import bundle_items
from ipu_debug.values.tree import OPTIMIZED_OUT, Item, titled, unpacked
from ipu_lang.isa.registers import Place, Register
from ipu_lang.isa.values import LANES


def scopes(names: NameResolver) -> list[Item]:
    """The groups, each with its `children`. Registers come first."""
    registers = [r for r in names.machine.revision.registers if not r.memory]
    files = [r for r in registers if len(r.places) > 1 and r.places[0].is_scalar]
    files.sort(key=lambda register: register.name != "lr")
    vectors = [r for r in registers if not r.places[0].is_scalar]
    groups = [
        *((f"{r.name.upper()} registers", partial(_registers, names, [r])) for r in files),
        ("Vector registers", partial(_registers, names, vectors)),
        ("Next bundle" if names.site.has_run else "Current bundle", partial(bundle_items, names)),
        ("Memory", partial(_memory, names)),
        ("Machine", partial(_machine, names)),
    ]
    if names.machine.tables is not None:
        groups.insert(-1, ("Tables", partial(_tables, names)))
    if names.source_map.is_optimized and names.source_map.names.registers:
        groups.insert(0, ("Aliases", partial(_aliases, names)))
    if names.level.variables:
        groups.insert(1, ("Arguments and loop variables", partial(_variables, names)))
    return [Item(title, members=members) for title, members in groups]


def described(names: NameResolver, name: str, value: object, expression: str) -> Item:
    """A value. If it is a register that packs several numbers, they are spelt out."""
    item, place = Item(name, value, expression=expression), names.place_of(value)
    if isinstance(value, dict):
        return replace(item, members=partial(_entries, value, expression))
    if place and place.is_scalar:
        return _with_halves(names, item, place)
    if place and place.name == "r_mask":
        return replace(item, members=partial(_masks, value))
    return item


def _with_halves(names: NameResolver, item: Item, place: Place) -> Item:
    """Each half of a register is decoded as whatever the program uses it for."""
    machine, word = names.machine, value_of(item.value)
    layouts = {
        used.half: machine.revision.packed[operand]
        for _, operand, used in packed_uses(machine.revision, machine.words)
        if (used.register, used.start) == (place.register, place.start)
    }
    if None in layouts:
        return unpacked(item, word, layouts[None])
    halves = []
    for half, letter in enumerate("LH"):
        if half in layouts:
            cells = names.lookup(name := f"{place.name}.{letter}")
            halves.append(unpacked(Item(letter, cells, "", name), value_of(cells), layouts[half]))
    remark = "; ".join(f"{half.name}: {half.remark}" for half in halves)
    return replace(item, remark=remark, members=lambda: halves) if halves else item


def _masks(register: object) -> list[Item]:
    masks = value_of(register).astype(np.uint8).reshape(-1, LANES // 8)
    bits = (int.from_bytes(mask.tobytes(), "little") for mask in masks)
    return [Item(f"mask {number}", lanes_text(mask)) for number, mask in enumerate(bits)]


def _entries(table: dict[Any, object], expression: str) -> list[Item]:
    return [Item(str(k), v, expression=f"{expression}[{k!r}]") for k, v in table.items()]


def _registers(names: NameResolver, registers: Sequence[Register]) -> list[Item]:
    places = (place for register in registers for place in register.places)
    return [described(names, titled(names, p.name), names.cells(p), p.name) for p in places]


def _variables(names: NameResolver) -> list[Item]:
    return [_variable(names, name, given) for name, given in names.level.variables.items()]


def _aliases(names: NameResolver) -> list[Item]:
    """Those of LRs, which an optimized program does not keep in the source's registers."""
    places = names.source_map.names.registers.items()
    return [_variable(names, name, p.name) for name, p in places if p.register.name == "lr"]


def _variable(names: NameResolver, name: str, given: object) -> Item:
    try:
        found = names.lookup(name)
    except OptimizedOutError:
        return Item(name, OPTIMIZED_OUT)
    if read := names.moved_read(name):
        return Item(name, found, f"read from {read.place.name}", name)
    if isinstance(given, str) and isinstance(found, StateSlice):
        return Item(name, found, given, name)
    return described(names, name, given, name)


def _memory(names: NameResolver) -> list[Item]:
    items = [
        Item(name, cells, f"at {cells.span.start:#x}", _array_named(names, name, cells))
        for name, cells in names.run.arrays.items()
    ]
    memories = (r for r in names.machine.revision.registers if r.memory)
    return items + [Item(r.name, names.cells(r.whole), expression=r.name) for r in memories]


def _tables(names: NameResolver) -> list[Item]:
    items = []
    for number, (first, count) in (names.machine.tables or {}).items():
        expression, rows = f"table({number})", f"rows {first} to {first + count - 1}"
        items.append(Item(f"table {number}", names.evaluate(expression), rows, expression))
    return items


def _array_named(names: NameResolver, name: str, cells: StateSlice) -> str:
    return name if name.isidentifier() and names.lookup(name) is cells else f"data[{name!r}]"


def _machine(names: NameResolver) -> list[Item]:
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
