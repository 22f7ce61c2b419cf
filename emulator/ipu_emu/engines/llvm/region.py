"""LLVM IR generation for a set of bundles, with a basic block for each.

The function is `void run(ptr buffers, ptr runs, ptr io)`. `io` holds the address to start at and
the cycles allowed, and receives the address reached and the cycles left. Registers are copied to
the stack for the duration, where LLVM can keep them in the CPU's own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from operator import and_

from ipu_emu.engines.invariants import Invariants
from ipu_emu.engines.llvm.loops import entries_of, innermost_loops
from ipu_emu.engines.llvm.outlining import Call, Routine, plan_calls
from ipu_emu.engines.llvm.routines import RoutineModule, module_of, passed_as
from ipu_emu.engines.llvm.values import LIKELY, LlvmValue, ValueEmitter, size_of, type_of
from ipu_emu.engines.lowering import LoweredBundle, Store
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.values import LANES, TRUE, U8, Value, element, select

_MAX_REGISTER_SIZE = 2048
_MANY_CALLERS = 32
"""With more bundles that call routines, the time to compile counts for more than their speed."""


@dataclass(frozen=True)
class Module:
    text: str
    storages: tuple[Storage, ...]
    """What `buffers` points to, in order."""
    entries: frozenset[int]
    libm: frozenset[str]
    """The C functions that it calls, each under the name `libm.NAME`."""
    routines: tuple[RoutineModule, ...]
    optimize: bool
    """False if it is large and routines do nearly all of its work."""


def module_for(steps: Mapping[int, LoweredBundle]) -> Module:
    return _Region(steps).module()


@dataclass
class _Preheader:
    """The code that runs once before some bundles, with the scalars that they cannot change."""

    invariants: Invariants
    block: str
    lines: list[str] = field(default_factory=list)
    known: dict[Value, LlvmValue] = field(default_factory=dict)


class _Region(ValueEmitter):
    def __init__(self, steps: Mapping[int, LoweredBundle]) -> None:
        super().__init__()
        self.steps = steps
        self.written = {store.storage for step in steps.values() for store in step.stores}
        self.invariants = Invariants.of(steps.values())
        self.prologue = _Preheader(self.invariants, "entry")
        self.loop = range(0)
        self.preheader: _Preheader | None = None
        self.numbered: dict[str, str] = {}
        self.exits: set[int] = set()
        self.innermost = innermost_loops(steps)
        self.calls = plan_calls(steps, self.innermost, self.invariants)
        self.routines: dict[RoutineModule, None] = {}
        self.is_large = sum(map(bool, self.calls.values())) > _MANY_CALLERS

    def module(self) -> Module:
        entries = entries_of(self.steps)
        loops = {
            loop.start: loop
            for loop in self.innermost
            if entries.isdisjoint(loop[1:]) and all(address in self.steps for address in loop)
        }
        looping = {address for loop in loops.values() for address in loop}
        for address in sorted(self.steps):
            if address in loops:
                self._loop(loops[address])
            elif address not in looping:
                self._bundle(address, f"b{address}")
        cases = " ".join(f"i64 {address}, label %b{address}" for address in sorted(entries))
        body = [
            "define void @run(ptr %buffers, ptr %runs, ptr %io) nounwind {",
            "entry:",
            *self._enter(),
            *self.prologue.lines,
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
        text, libm = "\n".join(body), frozenset(self.libm)
        short_loop = any(len(loop) <= _MANY_CALLERS for loop in self.innermost)
        optimize = short_loop or not self.is_large
        return Module(text, tuple(self.storages), entries, libm, tuple(self.routines), optimize)

    def _enter(self) -> list[str]:
        lines = self.allocas()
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

    def _loop(self, loop: range) -> None:
        """Emit a loop that is entered only at its first bundle."""
        head, position = f"b{loop.start}", len(self.lines)
        preheader = _Preheader(Invariants.of(self.steps[address] for address in loop), head)
        self.loop, self.preheader = loop, preheader
        for address in loop:
            self._bundle(address, self._way_to(address).removeprefix("%"))
        self.lines[position:position] = [f"{head}:", *preheader.lines, f"br label %l{loop.start}"]
        self.loop, self.preheader = range(0), None

    def _bundle(self, address: int, block: str) -> None:
        step = self.steps[address]
        self.known = {}
        self.scratch_in_use.clear()
        self.label(block)
        left = self.let("load i64, ptr %left")
        self._leave_unless(self.let(f"icmp sgt i64 {left}, 0"), address)
        invariants = (self.preheader or self.prologue).invariants
        self._guard([guard for guard in step.guards if guard in invariants], address)
        for call in self.calls[address]:
            self._call(call)
        self._guard([guard for guard in step.guards if guard not in invariants], address)
        for value in step.values():
            self.emit(value)
        for view in step.overwritten_views():
            self.known[view] = LlvmValue(self.loaded(view))
        for store in step.stores:
            self._commit(store, outlined=self.is_large and bool(self.calls[address]))
        self.lines.append(f"store i64 {self.let(f'sub i64 {left}, 1')}, ptr %left")
        counter = self.let(f"getelementptr i64, ptr %runs, i64 {address}")
        count = self.let(f"add i64 {self.let(f'load i64, ptr {counter}')}, 1")
        self.lines.append(f"store i64 {count}, ptr {counter}")
        self._jump(address, step)

    def _guard(self, guards: Sequence[Value], address: int) -> None:
        if guards:
            self._leave_unless(self.loaded(reduce(and_, guards)), address)

    def _call(self, call: Call) -> None:
        arguments = [self._argument(value) for value in call.arguments]
        places = [self._scratch(size_of(r.kind, r.lanes)) for r in call.results]
        self._call_routine(call.routine, [*arguments, *(f"ptr {place}" for place in places)])
        for result, place in zip(call.results, places, strict=True):
            text = place if result.lanes else self.let(f"load {type_of(result.kind)}, ptr {place}")
            self.known[result] = LlvmValue(text, bool(result.lanes))

    def _argument(self, value: Value) -> str:
        if not value.lanes:
            return f"{passed_as(value)} {self.loaded(value)}"
        # LLVM keeps a register in the CPU's own only if its address never escapes.
        is_protected = value.op is Op.STATE and value.lanes == LANES and not self.is_large
        return f"ptr {self._copy(value) if is_protected else self._address(value)}"

    def _call_routine(self, routine: Routine, arguments: Sequence[str]) -> None:
        module = module_of(routine)
        self.routines[module] = None
        self.definitions[module.name] = module.declaration
        self.lines.append(f"call void @{module.name}({', '.join(arguments)})")

    def _leave_unless(self, condition: str, address: int) -> None:
        following = self.name()
        self.exits.add(address)
        self.lines.append(
            f"br i1 {condition}, label %{following}, label %x{address}, {_RARELY_FAILS}"
        )
        self.label(following)

    def _commit(self, store: Store, *, outlined: bool) -> None:
        storage, value = store.storage, store.value
        if store.when is not TRUE:
            value = select(store.when, value, element(contents(storage), store.start))
        last = storage.count - max(value.lanes, 1)
        place = self.offset(self.pointer(storage), storage.kind, store.start, last)
        if outlined and value.lanes and self.emit(value).in_memory:
            source = contents(Storage("source", U8, size_of(value.kind, value.lanes)))
            self._call_routine(
                Routine((source,), (source,)), [f"ptr {self.emit(value).text}", f"ptr {place}"]
            )
        else:
            self.store(value, storage.kind, place)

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
        if address in self.loop[:1]:
            return f"%l{address}"
        if address in self.steps:
            return f"%b{address}"
        self.exits.add(address)
        return f"%x{address}"

    # ---- Scalars that the region or a loop cannot change are computed once, as it is entered

    def emit(self, value: Value) -> LlvmValue:
        if value.lanes or value in self.known or self.lines is self.prologue.lines:
            return super().emit(value)
        if value in self.invariants:
            return self._hoist(value, self.prologue)
        # A loop may be entered often, so what it rarely needs stays where it is.
        loop = None if self.unlikely_arms else self.preheader
        if loop and self.lines is not loop.lines and value in loop.invariants:
            return self._hoist(value, loop)
        return super().emit(value)

    def _hoist(self, value: Value, place: _Preheader) -> LlvmValue:
        if value in place.known:
            return place.known[value]
        body, count = (self.known, self.lines, self.block), len(place.known)
        self.known, self.lines, self.block = place.known, place.lines, place.block
        operand = super().emit(value)
        # The next bundle takes over the scratch space, so only scalars stay.
        for new in list(islice(reversed(self.known), len(self.known) - count)):
            if new.lanes:
                del self.known[new]
        place.known, place.block = self.known, self.block
        self.known, self.lines, self.block = body
        return operand

    def branch(self, value: Value) -> LlvmValue:
        if self.lines is self.prologue.lines:
            return LlvmValue(self.loaded(select(*value.args)))
        return super().branch(value)

    def let(self, instruction: str) -> str:
        if self.lines is not self.prologue.lines or self.scratch_in_use:
            return super().let(instruction)
        if instruction not in self.numbered:
            self.numbered[instruction] = super().let(instruction)
        return self.numbered[instruction]


_RARELY_FAILS = '!prof !{!"branch_weights", i32 1000000, i32 1}'


def _is_register(storage: Storage) -> bool:
    return storage.size <= _MAX_REGISTER_SIZE and not storage.name.startswith("hook:")


def _copy(target: str, source: str, size: int) -> str:
    return f"call void @llvm.memcpy(ptr {target}, ptr {source}, i64 {size}, i1 false)"
