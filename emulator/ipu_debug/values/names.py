"""Name resolution in expressions: registers, aliases, macro arguments and arrays."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

from ipu_debug.errors import DebugError, OptimizedOutError
from ipu_debug.run import Run
from ipu_debug.sources.sites import Site
from ipu_debug.sources.source_map import SourceMap
from ipu_debug.sources.template_names import operand_places
from ipu_debug.state_slice import ElementFormat, StateSlice, element_format, plain
from ipu_debug.values.expressions import FUNCTIONS, parse, value_of
from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import decode_slot
from ipu_lang.isa.registers import Place, Register
from ipu_lang.isa.semantics import Read
from ipu_lang.isa.values import LANES, signed

_TYPES = {
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "u16": "uint16",
    "i32": "int32",
    "u32": "uint32",
    "f32": "float32",
}
_LAST_NAME = re.compile(r"(?:[^\W\d][\w.]*)?$")


class NameResolver:
    """The machine's state as it is at each look-up, seen from one level of a site's call stack."""

    def __init__(self, run: Run, source_map: SourceMap, site: Site, level: int = 0) -> None:
        self.run, self.machine, self.source_map, self.site = run, run.machine, source_map, site
        self._levels = source_map.stack(replace(site, unentered=0))
        self._depth = min(site.unentered + level, len(self._levels) - 1)
        self.level = self._levels[self._depth]
        self._places = operand_places(run.machine.revision)

    def evaluate(self, text: str) -> Any:
        return parse(text).evaluate(self)

    def number(self, text: str) -> int:
        value = value_of(self.evaluate(text))
        if not isinstance(value, int):
            raise DebugError(f"`{text.strip()}` is not an integer")
        return value

    def state(self, text: str) -> StateSlice:
        """The state that an expression names. A plain number is an address in XMEM."""
        found = self.evaluate(text)
        if type(found) is int and text.strip() not in ("pc", "cycle"):
            return self._typed(plain("uint8"), found)
        if not isinstance(found, StateSlice) or not found.span:
            raise DebugError(
                f"`{text.strip()}` is not a register, lane or memory; "
                "write something like `lr3`, `r_acc[5]` or `xmem[0x8000:0x8080]`"
            )
        return found

    def lookup(self, name: str) -> object | None:
        if name in ("pc", "cycle"):
            return self.machine.pc if name == "pc" else self.machine.cycles
        place = self._places.get(name)
        if place and (place.count or not place.register.parts):
            return self.cells(place)
        if (value := self._definition(name)) is not None:
            place = self._place_named(value)
            return self._aliased(name, place) if place else value
        if place := self._places.get(name.lower()):
            return self.cells(place)
        owner, _, member = name.rpartition(".")
        if owner and member in ("L", "H") and (place := self.place_of(self.lookup(owner))):
            return self.lookup(f"{place.name}.{member}") if place.name != owner else None
        return None

    def names(self) -> list[str]:
        registers = (place.name for place in self._places.values() if place.half is None)
        own = (name for known in self._scopes() for name in known)
        return list(dict.fromkeys([*own, "pc", "cycle", *registers]))

    def completions(self, text: str) -> tuple[int, list[str]]:
        """Where the name at the end of some text starts, and what it could become."""
        match = _LAST_NAME.search(text[-200:])
        start = match[0] if match else ""
        names = dict.fromkeys([*self.names(), *self.views(), *FUNCTIONS])
        return len(text) - len(start), [name for name in names if name.startswith(start)]

    def views(self) -> Mapping[str, Callable[..., StateSlice]]:
        typed = {name: partial(self._typed, plain(dtype)) for name, dtype in _TYPES.items()}
        tables = {} if self.machine.tables is None else {"table": self._table}
        return {"row": self._row, **tables, **typed}

    def _definition(self, name: str) -> object | None:
        if name in self.level.variables:  # an argument that is `none` still hides an outer name
            return self.level.variables[name]
        return next((s[name] for s in self._scopes() if s.get(name) is not None), None)

    def _place_named(self, value: object) -> Place | None:
        return self._places.get(value.lower()) if isinstance(value, str) else None

    def _scopes(self) -> Iterator[Mapping[str, object]]:
        yield self.level.variables
        yield self._callers_variables
        yield self.source_map.names.constants(self.level.span)
        yield self.run.arrays
        yield self.run.values
        yield {"data": dict(self.run.arrays)} if self.run.arrays else {}
        yield self.source_map.labels
        if self.site.unentered:  # a condition on the line of a call may use the call's arguments
            yield from (level.variables for level in reversed(self._levels[: self._depth]))
        # What a template computes is defined, though its value is not kept.
        yield dict.fromkeys(sorted(self.source_map.names.variables_at(self.level.span)))

    @cached_property
    def _callers_variables(self) -> Mapping[str, object]:
        """As Jinja's scopes are lexical, these hide no variable that this level can see."""
        outer = reversed(self._levels[self._depth + 1 :])
        variables = {name: value for level in outer for name, value in level.variables.items()}
        own = self.source_map.names.variables_at(self.level.span) if variables else frozenset()
        constants = self.source_map.names.constants(self.level.span)
        return {k: v for k, v in variables.items() if not (k in own and k in constants)}

    # ---- Aliases, whose LRs the optimizer may have moved

    def aliases(self, register: str) -> list[str]:
        """The names whose value is in a register, or in a half of it."""
        moved, names = self.source_map.moved_registers, self.source_map.names
        place = self._place_named(register)  # the machine does not know halves and pairs
        if not (moved and place and moved.is_moved(place)):
            return names.aliases(register)
        return [
            alias
            for written, read in self._moved_reads.items()
            if read.place.name == register and moved.is_in_register(self.site, read)
            for alias in names.aliases(written)
        ]

    def moved_read(self, name: str) -> Read | None:
        """Find the operand that has the value of an alias in an optimized program."""
        place = self._place_named(self._definition(name))
        return self._moved_reads.get(place.name) if place else None

    @cached_property
    def _moved_reads(self) -> Mapping[str, Read]:
        moved = self.source_map.moved_registers
        return moved.reads(self.site) if moved else {}

    def _aliased(self, name: str, place: Place) -> StateSlice | int:
        moved = self.source_map.moved_registers
        if not (moved and moved.is_moved(place)):
            return self.cells(place)
        read = self._moved_reads.get(place.name)
        if read is None or self.machine.pc != self.site.address:
            raise OptimizedOutError(f"`{name}` is optimized out at this instruction")
        if moved.is_in_register(self.site, read):
            return self.cells(read.place)
        return int(self.machine.evaluate(signed(read.value))[0])

    # ---- Registers and memory

    def cells(self, place: Place) -> StateSlice:
        """Scalars are signed, and XMEM is bytes."""
        machine, register = self.machine, place.register
        span = place.byte_range(machine.mode)
        if place.half is not None:
            return StateSlice.run(machine, register.name, span[2 * place.half :], plain("int16"))[0]
        is_bytes = register.memory and register.holds == "element"
        format = plain("uint8") if is_bytes else self.format_of(register)
        cells = StateSlice.run(machine, register.name, span, format)
        return cells[0] if place.is_scalar else cells

    def format_of(self, register: Register) -> ElementFormat:
        if register.holds == "element":
            return self._elements(register.name)
        kind = register.storage(self.machine.mode).kind
        return plain("int32" if kind.value == "uint32" else kind.value)

    def place_of(self, found: object) -> Place | None:
        """The register that a result is, if it is exactly one."""
        if not isinstance(found, StateSlice):
            return None
        places = self.machine.place(found.register).register.places
        return next((p for p in places if p.byte_range(self.machine.mode) == found.span), None)

    def _row(self, number: object, count: object = 1) -> StateSlice:
        format = self._elements("xmem")
        return self._typed(format, _integer(number) * LANES * format.size, _integer(count) * LANES)

    def _table(self, number: object, offset: object = None) -> StateSlice:
        """All rows of a table, or the one that an instruction addresses with that offset."""
        tables, table = self.machine.tables or {}, _integer(number)
        if table not in tables:
            raise DebugError(f"table {table} is not bound")
        first, count = tables[table]
        if offset is None:
            return self._row(first, count)
        if (row := _integer(offset)) not in range(count):
            raise DebugError(f"row {row} is outside table {table}, which has {count}")
        return self._row(first + row)

    def _typed(self, format: ElementFormat, where: object, count: object = None) -> StateSlice:
        """Elements at an address, or the bytes of a vector read as another type."""
        if isinstance(where, StateSlice) and where.shape and count is None:
            if not where.is_contiguous:
                raise DebugError(f"only consecutive elements can be read as {format.name}")
            return StateSlice.run(self.machine, where.register, where.span, format)
        start, length = _integer(where), 1 if count is None else max(_integer(count), 0)
        cells = StateSlice.run(
            self.machine, "xmem", range(start, start + length * format.size), format
        )
        return cells[0] if count is None else cells

    def _elements(self, register: str) -> ElementFormat:
        return element_format(self.machine, register, partial(self.format_word, register))

    def format_word(self, register: str) -> int:
        """Scaled elements mean what the next instruction to use their register takes them for."""
        machine, scaling = self.machine, self.machine.mode.scaling
        assert scaling
        uses = packed_uses(machine.revision, machine.words)
        for address, operand, place in sorted(uses, key=lambda use: use[0] < machine.pc):
            if operand == scaling.operand and (bundle := machine.bundle(address)):
                slots = {read.slot for read in bundle.reads if read.place == place}
                touched = [(r.slot, r.place) for r in bundle.reads if r.start is None]
                touched += [(w.slot, w.place) for w in bundle.writes]
                if any(slot in slots and p.register.name == register for slot, p in touched):
                    return int(self.cells(place).read()) & 0xFFFF
        return scaling.usual_format


@lru_cache(maxsize=16)
def packed_uses(revision: Revision, words: tuple[int, ...]) -> list[tuple[int, str, Place]]:
    """The address, name and register of each operand that holds several numbers."""
    return [
        (address, operand.name, meaning)
        for address, word in enumerate(words)
        for slot in revision.slots
        if (operation := decode_slot(revision, slot, word))
        for operand, meaning in zip(operation.instruction.operands, operation.meanings, strict=True)
        if operand.name in revision.packed and isinstance(meaning, Place)
    ]


def _integer(argument: object) -> int:
    return operator.index(value_of(argument))
