"""The Next Bundle scope: what the next bundle will read, compute and write."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ipu_debug.sources.sites import Site
from ipu_debug.state_slice import StateSlice, scaled_values
from ipu_debug.values.formatting import lanes_text
from ipu_debug.values.names import NameResolver
from ipu_debug.values.tree import Item, titled, unpacked
from ipu_lang.binary.disassembler import operation_text
from ipu_lang.isa.encoding import Operation, filler_bits
from ipu_lang.isa.registers import Place
from ipu_lang.isa.semantics import HALT, Note, NoteKind, Read, Semantics, Write
from ipu_lang.isa.values import LANES, Value, signed


def bundle_items(names: NameResolver) -> list[Item]:
    """For each instruction, what it will read, work out and write."""
    machine, bundle = names.machine, names.machine.bundle()
    if bundle is None:
        return []
    labels = {address: name for name, address in reversed(names.source_map.labels.items())}
    # An empty slot may hold a real instruction, which nobody wrote and which changes nothing.
    written = [
        operation
        for operation in bundle.operations
        if operation.bits != filler_bits(machine.revision, operation.slot, machine.pc)
    ]
    kinds = [operation.slot.kind for operation in written]
    items = []
    for at, operation in enumerate(written):
        kind = operation.slot.kind
        name = f"{kind} {kinds[:at].count(kind) + 1}" if kinds.count(kind) > 1 else kind
        text = operation_text(machine.revision, operation, machine.pc, labels)
        site = names.source_map.site(machine.pc, operation.slot)
        effects = partial(
            _effects, NameResolver(names.run, names.source_map, site), bundle, operation
        )
        items.append(Item(name, text, _provenance(names, site), members=effects))
    return items


def _provenance(names: NameResolver, site: Site) -> str:
    """An optimized bundle mixes lines, and passes of a loop."""
    if not (names.source_map.is_optimized and site.origin) or site.is_added:
        return site.remark
    return ", ".join(filter(None, (f"line {site.origin.span.line}", site.remark)))


def _effects(names: NameResolver, bundle: Semantics, operation: Operation) -> list[Item]:
    """Of a bundle that faults, only the scalars: all else relies on its checks."""
    slot, is_sound = operation.slot, names.machine.fault() is None
    reads = (r for r in bundle.reads if r.slot is slot and (is_sound or r.place.is_scalar))
    items = [_read(names, read) for read in reads if read.place.name != "flags"]
    if is_sound:
        windows = (r for r in bundle.reads if r.slot is slot and r.window and r.window.value.lanes)
        items += [_window(names, read) for read in windows]
        items += [_note(names, note) for note in bundle.notes if note.slot is slot]
        writes = (w for w in bundle.writes if w.slot is slot and w.place.name != "flags")
        items += [_write(names, bundle, write) for write in writes]
        if (jump := bundle.jump) and jump.slot is slot:
            taken, target = names.machine.evaluate(jump.when, jump.target)
            goal = "the end of the run" if target == HALT else f"bundle {target}"
            items.append(Item("branch", f"taken, to {goal}" if taken else "not taken"))
    return list({item.name: item for item in reversed(items)}.values())[::-1]  # one of each name


def _read(names: NameResolver, read: Read) -> Item:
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
    return unpacked(item, word, layout)


def _note(names: NameResolver, note: Note) -> Item:
    (value,) = names.machine.evaluate(note.value)
    if note.kind is NoteKind.MASK:
        return Item(note.kind.value, lanes_text(int(value)))
    return Item(note.kind.value, value, f"{value:#x}" if note.kind is NoteKind.ADDRESS else "")


def _window(names: NameResolver, read: Read) -> Item:
    """Show the elements that an instruction takes out of a ring, which may wrap or be padded."""
    assert read.window
    (start,) = names.machine.evaluate(read.window.start)
    remark = f"from {read.place.name}[{start}]"
    if not names.machine.mode.scaled:
        return Item("window", _computed(names, read.place, read.window.value), remark)
    ring = names.cells(read.place)  # each row has its own scale
    offsets = np.roll(np.array(ring.offsets), -start)[:LANES]
    return Item("window", replace(ring, offsets=offsets), remark)


def _write(names: NameResolver, bundle: Semantics, write: Write) -> Item:
    place = write.place
    if not names.machine.evaluate(write.when)[0]:
        return Item(f"writes {titled(names, place.name)}", "nothing this time")
    title = titled(names, place.name)
    if not place.is_scalar and write.count < (place.count or write.storage.count):
        title = _address(_part(names, place, write.start, write.value))
    value = _computed(names, place, write.value)
    for other in bundle.writes if names.machine.mode.scaled else ():
        if other.slot is write.slot and other.storage.name == f"{place.register.name}_meta":
            word = names.format_word(place.register.name)
            (meta,) = names.machine.evaluate(other.value)
            value = scaled_values(names.machine, word, int(meta))[np.asarray(value)]
    return Item(f"writes {title}", value)


def _part(names: NameResolver, place: Place, start: Value, value: Value) -> StateSlice:
    """The elements of a register or a memory that a value is read from or written to."""
    register, (first,) = place.register, names.machine.evaluate(start)
    size = register.storage(names.machine.mode).kind.size
    span = range(first * size, (first + max(value.lanes, 1)) * size)
    cells = StateSlice.run(names.machine, register.name, span, names.format_of(register))
    return cells if value.lanes else cells[0]


def _address(cells: StateSlice) -> str:
    span, size = cells.span, cells.format.size
    if cells.register != "xmem":
        first, end = span.start // size, span.stop // size
        return f"{cells.register}[{first}:{end}]" if cells.shape else f"{cells.register}[{first}]"
    rows = divmod(span.start, LANES * size), divmod(len(span), LANES * size)
    (row, offset), (count, rest) = rows
    if offset or rest:
        return f"xmem[{span.start:#x}:{span.stop:#x}]"
    return f"row({row})" if count == 1 else f"row({row}, {count})"


def _computed(names: NameResolver, place: Place, value: Value) -> object:
    """A value that is in no register yet. Codes are decoded where they need no metadata."""
    machine = names.machine
    if place.is_scalar:
        return int(machine.evaluate(signed(value))[0])
    mode = machine.mode
    if place.register.holds == "element" and mode.decoder and not mode.scaled:
        value = mode.decode(value)
    (result,) = machine.evaluate(value)
    return np.array(result) if value.lanes else result
