"""Symbolic execution with concrete scalars.

Branches and addresses never depend on vector data, so given its CRs and LRs a program has one path.
XMEM and the vector registers start as opaque terms. Moving lanes keeps their terms, and any other
operation makes a term of its inputs. No algebra is applied, so equal terms mean equal bits.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ipu_emu.core.machine import Machine
from ipu_emu.equivalence.terms import Result, Symbolic, SymbolicStorage, Terms, cut, join, splice
from ipu_lang.isa.ops import FOLDS, LANES, Op
from ipu_lang.isa.registers import Place, Register
from ipu_lang.isa.revision import Slot
from ipu_lang.isa.semantics import HALT, Read, Semantics, Write
from ipu_lang.isa.values import ALL_LANES, BOOL, MASK, Value, walk

MAX_TERMS = 2_000_000
"""About 500 MB."""


class UndecidedError(Exception):
    """Symbolic execution cannot finish. The message says why."""


class Access(NamedTuple):
    """An executed load or store of XMEM, in elements."""

    address: int
    slot: Slot
    start: int
    lanes: int
    data: Symbolic


class SymbolicRun:
    """One run of a machine's program from its present state, which is not changed."""

    def __init__(self, machine: Machine, terms: Terms) -> None:
        self.machine = machine
        self.cycles = 0
        self.lr = list(machine.lr)
        self.loads: list[Access] = []
        self.stores: list[tuple[int, Access]] = []
        """Each with the number of loads before it."""
        self.checks: set[Symbolic] = set()
        """The conditions on data without which the run would fault."""
        self.flags: set[tuple[str, Result]] = set()
        """Each sticky flag with a condition that raises it. Their order does not matter."""
        self._terms = terms
        self._storages: dict[str, SymbolicStorage] = {}
        revision = machine.revision
        registers = [*revision.registers, *([revision.tables.register] if revision.tables else [])]
        self._registers = {r.storage(machine.mode).name: r for r in registers}
        self._bundles: dict[int, Semantics] = {}
        self._signatures: dict[Value, int] = {}
        self._is_invariant: dict[Value, bool] = {}
        self._invariants: dict[Value, Result] = {}
        self._values: dict[Value, Result] = {}

    def run(self, max_cycles: int) -> None:
        """Run to the halt. Raises `UndecidedError`, also for a fault."""
        machine, address = self.machine, self.machine.pc
        while address != HALT:
            if address >= len(machine.words) and machine.revision.idles:
                return
            if self.cycles >= max_cycles or len(self._terms) > MAX_TERMS:
                raise UndecidedError("the run is too long for a proof")
            address = self._step(address, self._bundles.get(address) or self._prepare(address))
            self.cycles += 1

    def storage(self, register: Register) -> SymbolicStorage:
        storage = register.storage(self.machine.mode)
        if storage.name not in self._storages:
            row = LANES if register.holds == "element" else 1
            initial = self._terms.number(("initial", storage))
            block_size = row if register.memory else storage.count
            self._storages[storage.name] = SymbolicStorage(initial, block_size)
        return self._storages[storage.name]

    def contents(self, place: Place) -> Result | tuple[int, ...]:
        """What a register, or a part of one, holds now."""
        count = place.count or place.register.storage(self.machine.mode).count
        if place.register.name == "lr":
            return tuple(self.lr[place.start : place.start + count])
        return self.storage(place.register).read(place.start, count)

    # ---- Bundles

    def _prepare(self, address: int) -> Semantics:
        bundle = self.machine.bundle(address)
        if bundle is None:
            raise UndecidedError("the run leaves the program")
        roots = [*bundle.values(), *bundle.raised.values(), *(c.passes for c in bundle.checks)]
        roots += (
            value
            for read in bundle.reads
            for value in (read.value, read.start)
            if value is not None
        )
        for node in walk(roots, known=self._is_invariant):
            is_variable = node.op is Op.STATE and not self._registers[node.attr.name].host_only
            self._is_invariant[node] = not is_variable and all(
                map(self._is_invariant.get, node.args)
            )
            types = tuple((value.kind, value.lanes) for value in (node, *node.args))
            # A constant is its own signature, as nodes tell the two zeros apart and floats do not.
            signature = (node.op, types, node.attr) if node.args else node
            self._signatures[node] = self._terms.number(signature)
        self._bundles[address] = bundle
        return bundle

    def _step(self, address: int, bundle: Semantics) -> int:
        self._values = {}
        for check in bundle.checks:
            passes = self._value(check.passes)
            if isinstance(passes, tuple):
                self.checks.add(passes)
            elif not passes:
                raise UndecidedError("the run faults")
        for name, condition in bundle.raised.items():
            if raised := self._value(condition):
                self.flags.add((name, raised))
        for read in bundle.reads:
            if read.place.name == "xmem":
                self.loads.append(self._access(address, read))
        following = address + 1
        if bundle.jump and self._integer(bundle.jump.when):
            following = self._integer(bundle.jump.target)
        # All is computed before anything is written, as values describe the start of the cycle.
        writes = [
            (write, self._integer(write.start), self._value(write.value))
            for write in bundle.writes
            if write.place.name != "flags" and self._integer(write.when)
        ]
        for write, start, value in writes:
            self._commit(address, write, start, value)
        return following

    def _commit(self, address: int, write: Write, start: int, value: Result) -> None:
        register = write.place.register
        if register.name == "lr":
            self.lr[start] = self._integer(write.value)
            return
        self.storage(register).write(start, self._terms.as_lanes(value), write.count)
        if register.name == "xmem":
            self.stores.append((len(self.loads), self._access(address, write)))

    def _access(self, address: int, access: Read | Write) -> Access:
        assert access.start is not None
        start, count = self._integer(access.start), access.value.lanes or 1
        return Access(address, access.slot, start, count, self._lanes(access.value))

    # ---- Values

    def _value(self, node: Value) -> Result:
        known = self._invariants if self._is_invariant[node] else self._values
        value = known.get(node)
        if value is None:
            value = known[node] = _EVALUATORS.get(node.op, SymbolicRun._opaque)(self, node)
        return value

    def _integer(self, node: Value) -> int:
        value = self._value(node)
        if isinstance(value, tuple):
            raise UndecidedError("an address, a branch or an LR depends on data")
        return value

    def _lanes(self, node: Value) -> Symbolic:
        return self._terms.as_lanes(self._value(node))

    def _opaque(self, node: Value) -> Result:
        return self._terms.term((self._signatures[node], *map(self._value, node.args)), node.lanes)

    def _constant(self, node: Value) -> Result:
        return node.attr if isinstance(node.attr, int) else self._opaque(node)

    def _binary(self, node: Value) -> Result:
        left, right = self._value(node.args[0]), self._value(node.args[1])
        if isinstance(left, tuple) or isinstance(right, tuple):
            return self._terms.term((self._signatures[node], left, right), node.lanes)
        number: int = FOLDS[node.op](left, right)
        return number & ALL_LANES if node.kind is MASK else number

    def _not(self, node: Value) -> Result:
        value = self._value(node.args[0])
        if isinstance(value, tuple):
            return self._opaque(node)
        return not value if node.kind is BOOL else value ^ ALL_LANES

    def _signed(self, node: Value) -> Result:
        value = self._value(node.args[0])
        if isinstance(value, tuple):
            return self._opaque(node)
        half: int = 1 << node.attr - 1
        return (value + half) % (2 * half) - half

    def _choice(self, node: Value) -> Result:
        condition = self._value(node.args[0])
        chosen = node.args[1 if condition else 2]
        if isinstance(condition, tuple) or chosen.lanes != node.lanes:
            return self._opaque(node)
        return self._value(chosen)

    def _all_or_any(self, node: Value) -> Result:
        """Decide a test of the CRs, so that a write to all lanes forgets what they held."""
        # A test of constants alone stays opaque, as it is when a register brings them here.
        if self._is_invariant[node] and any(part.op is Op.STATE for part in walk([node])):
            return bool(self.machine.evaluate(node)[0])
        return self._opaque(node)

    def _state(self, node: Value) -> Result:
        register = self._registers[node.attr.name]
        if register.memory or register.name == "lr":
            raise UndecidedError(f"an instruction reads all of {register.name}")
        return self.storage(register).read(0, node.lanes)

    def _part(self, vector: Value, start: int, count: int) -> Result:
        """Read lanes without building the rest of the vector, which may be a memory or the LRs."""
        if not 0 <= start <= vector.lanes - count:
            raise UndecidedError("an instruction reads outside a register")
        if vector.op is Op.STATE:
            register = self._registers[vector.attr.name]
            if register.name == "lr" and count == 1:
                return self.lr[start]
            if register.host_only and count == 1 and not vector.kind.is_float:
                return int(self.machine.state.array(vector.attr)[start])
            if register.memory:
                return self.storage(register).read(start, count)
        return cut(self._lanes(vector), start, count)

    def _slice(self, node: Value) -> Result:
        vector, index = node.args
        start = self._value(index)
        if isinstance(start, tuple):
            return self._opaque(node)
        part = self._part(vector, start, node.lanes or 1)
        return self._terms.as_scalar(part) if isinstance(part, tuple) and not node.lanes else part

    def _insert(self, node: Value) -> Result:
        vector, index, data = node.args
        start, count = self._integer(index), data.lanes or 1
        return splice(self._lanes(vector), vector.lanes, start, self._lanes(data), count)

    def _concat(self, node: Value) -> Result:
        return join(self._lanes(node.args[0]), self._lanes(node.args[1]))


_EVALUATORS: dict[Op, Callable[[SymbolicRun, Value], Result]] = {
    **dict.fromkeys(FOLDS, SymbolicRun._binary),
    Op.CONST: SymbolicRun._constant,
    Op.STATE: SymbolicRun._state,
    Op.NOT: SymbolicRun._not,
    Op.SIGNED: SymbolicRun._signed,
    Op.SELECT: SymbolicRun._choice,
    Op.EITHER: SymbolicRun._choice,
    Op.ALL: SymbolicRun._all_or_any,
    Op.ANY: SymbolicRun._all_or_any,
    Op.ELEMENT: SymbolicRun._slice,
    Op.SLICE: SymbolicRun._slice,
    Op.INSERT: SymbolicRun._insert,
    Op.CONCAT: SymbolicRun._concat,
}
"""Any other operation is opaque, which is always sound."""
