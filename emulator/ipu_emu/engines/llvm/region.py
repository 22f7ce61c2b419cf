"""LLVM IR generation for a set of bundles, with a basic block for each.

The function is `void run(ptr buffers, ptr runs, ptr io)`. `io` holds the address to start at and
the cycles allowed, and receives the address reached and the cycles left. Registers are copied to
the stack for the duration, where LLVM can keep them in the CPU's own.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import and_

from ipu_emu.engines.invariants import Invariants
from ipu_emu.engines.llvm.values import LIKELY, LlvmValue, ValueEmitter, type_of
from ipu_emu.engines.lowering import LoweredBundle, Store
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.values import TRUE, Value, element, select

_MAX_REGISTER_SIZE = 2048


@dataclass(frozen=True)
class Module:
    text: str
    storages: tuple[Storage, ...]
    """What `buffers` points to, in order."""
    entries: frozenset[int]
    libm: frozenset[str]
    """The C functions that it calls, each under the name `libm.NAME`."""


def module_for(steps: Mapping[int, LoweredBundle]) -> Module:
    return _Region(steps).module()


def entries_of(steps: Mapping[int, LoweredBundle]) -> frozenset[int]:
    """Where a run can enter. A way into the middle of a loop would hide the loop from LLVM."""
    targets = {step.target.constant for step in steps.values() if step.jumps.constant is not False}
    return frozenset(
        address
        for address in steps
        if address in targets or address - 1 not in steps or steps[address - 1].jumps.constant
    )


class _Region(ValueEmitter):
    def __init__(self, steps: Mapping[int, LoweredBundle]) -> None:
        super().__init__()
        self.steps = steps
        self.written = {store.storage for step in steps.values() for store in step.stores}
        self.invariants = Invariants.of(steps.values())
        self.prologue: list[str] = []
        self.hoisted: dict[Value, LlvmValue] = {}
        self.numbered: dict[str, str] = {}
        self.exits: set[int] = set()

    def module(self) -> Module:
        for address in sorted(self.steps):
            self._bundle(address, self.steps[address])
        entries = entries_of(self.steps)
        cases = " ".join(f"i64 {address}, label %b{address}" for address in sorted(entries))
        body = [
            "define void @run(ptr %buffers, ptr %runs, ptr %io) nounwind {",
            "entry:",
            *self._enter(),
            *self.prologue,
            "br label %dispatch",
            "dispatch:",
            "%start = load i64, ptr %pc",
            f"switch i64 %start, label %leave [{cases}]",
            *self.lines,
            *(f"x{a}:\nstore i64 {a}, ptr %pc\nbr label %leave" for a in sorted(self.exits)),
            "leave:",
            *self._leave(),
            "ret void\n}",
            *self.definitions.values(),
        ]
        return Module("\n".join(body), tuple(self.storages), entries, frozenset(self.libm))

    def _enter(self) -> list[str]:
        lines = [
            f"{name} = alloca [{size} x i8], align 64" for (size, _), name in self.scratch.items()
        ]
        for name, index in (("%pc", 0), ("%left", 1)):
            lines += [
                f"{name} = alloca i64",
                f"{name}.home = getelementptr i64, ptr %io, i64 {index}",
                _copy(name, f"{name}.home", 8),
            ]
        for index, (storage, name) in enumerate(self.storages.items()):
            lines.append(f"{name}.entry = getelementptr ptr, ptr %buffers, i64 {index}")
            if _is_register(storage):
                lines += [
                    f"{name}.home = load ptr, ptr {name}.entry",
                    f"{name} = alloca [{storage.count} x {type_of(storage.kind)}], align 64",
                    _copy(name, f"{name}.home", storage.size),
                ]
            else:
                lines.append(f"{name} = load ptr, ptr {name}.entry")
        return lines

    def _leave(self) -> list[str]:
        sizes = {
            n: s.size for s, n in self.storages.items() if s in self.written and _is_register(s)
        }
        return [_copy(f"{n}.home", n, size) for n, size in (sizes | {"%pc": 8, "%left": 8}).items()]

    # ---- Bundles

    def _bundle(self, address: int, step: LoweredBundle) -> None:
        self.known = {}
        self.scratch_in_use.clear()
        self.label(f"b{address}")
        left = self.let("load i64, ptr %left")
        self._leave_unless(self.let(f"icmp sgt i64 {left}, 0"), address)
        for invariant in (True, False):
            if guards := [g for g in step.guards if (g in self.invariants) == invariant]:
                self._leave_unless(self.loaded(reduce(and_, guards)), address)
        for value in step.values():
            self.emit(value)
        for view in step.overwritten_views():
            self.known[view] = LlvmValue(self.loaded(view))
        for store in step.stores:
            self._commit(store)
        self.lines.append(f"store i64 {self.let(f'sub i64 {left}, 1')}, ptr %left")
        counter = self.let(f"getelementptr i64, ptr %runs, i64 {address}")
        count = self.let(f"add i64 {self.let(f'load i64, ptr {counter}')}, 1")
        self.lines.append(f"store i64 {count}, ptr {counter}")
        self._jump(address, step)

    def _leave_unless(self, condition: str, address: int) -> None:
        following = self.name()
        self.exits.add(address)
        self.lines.append(
            f"br i1 {condition}, label %{following}, label %x{address}, {_RARELY_FAILS}"
        )
        self.label(following)

    def _commit(self, store: Store) -> None:
        storage, value = store.storage, store.value
        if store.when is not TRUE:
            value = select(store.when, value, element(contents(storage), store.start))
        last = storage.count - max(value.lanes, 1)
        self.store(
            value, storage.kind, self.offset(self.pointer(storage), storage.kind, store.start, last)
        )

    def _jump(self, address: int, step: LoweredBundle) -> None:
        target, following = step.target.constant, self._way_to(address + 1)
        if step.jumps.constant is False:
            self.lines.append(f"br label {following}")
        elif target is None:
            self.lines.append(f"store i64 {self.loaded(step.target)}, ptr %pc")
            self.lines.append(
                f"br i1 {self.loaded(step.jumps)}, label %dispatch, label {following}"
            )
        else:
            loops = f", {LIKELY}" if 0 <= target <= address else ""
            ways = f"label {self._way_to(target)}, label {following}"
            self.lines.append(f"br i1 {self.loaded(step.jumps)}, {ways}{loops}")

    def _way_to(self, address: int) -> str:
        if address in self.steps:
            return f"%b{address}"
        self.exits.add(address)
        return f"%x{address}"

    # ---- Scalars that the region cannot change are computed once, as it is entered

    def emit(self, value: Value) -> LlvmValue:
        if value.lanes or self.lines is self.prologue or value not in self.invariants:
            return super().emit(value)
        body = self.known, self.lines
        self.known, self.lines = self.hoisted, self.prologue
        operand = super().emit(value)
        # The next bundle takes over the scratch space, so only scalars stay.
        self.hoisted = {v: known for v, known in self.known.items() if not v.lanes}
        self.known, self.lines = body
        return operand

    def branch(self, value: Value) -> LlvmValue:
        if self.lines is self.prologue:
            return LlvmValue(self.loaded(select(*value.args)))
        return super().branch(value)

    def let(self, instruction: str) -> str:
        if self.lines is not self.prologue or self.scratch_in_use:
            return super().let(instruction)
        if instruction not in self.numbered:
            self.numbered[instruction] = super().let(instruction)
        return self.numbered[instruction]


_RARELY_FAILS = '!prof !{!"branch_weights", i32 1000000, i32 1}'


def _is_register(storage: Storage) -> bool:
    return storage.size <= _MAX_REGISTER_SIZE and not storage.name.startswith("hook:")


def _copy(target: str, source: str, size: int) -> str:
    return f"call void @llvm.memcpy(ptr {target}, ptr {source}, i64 {size}, i1 false)"
