"""LLVM IR generation for a set of bundles, with a basic block for each.

The function is `void run(ptr buffers, ptr runs, ptr io)`. `io` holds the address to start at and
the cycles allowed, and receives the address reached and the cycles left. Registers are copied to
the stack for the duration, where LLVM can keep them in the CPU's own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_

from ipu_emu.engines.invariants import Invariants
from ipu_emu.engines.llvm.cpu import Cpu
from ipu_emu.engines.llvm.hoisting import HoistingEmitter, Preheader
from ipu_emu.engines.llvm.loops import entries_of, innermost_loops
from ipu_emu.engines.llvm.outlining import Routine, plan_calls
from ipu_emu.engines.llvm.routines import FunctionModule, RoutineModule
from ipu_emu.engines.llvm.syntax import LIKELY, RARELY_FAILS, size_of, type_of
from ipu_emu.engines.llvm.values import LlvmValue
from ipu_emu.engines.lowering import LoweredBundle, Store
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.values import LANES, TRUE, U8, Value, element, select
from ipu_lang.records import record

_MAX_REGISTER_SIZE = 2048
_MANY_CALLERS = 32
"""With more bundles that call routines, the time to compile counts for more than their speed."""


@record
class Region:
    module: FunctionModule
    routines: tuple[RoutineModule, ...]
    storages: tuple[Storage, ...]
    """What `buffers` points to, in order."""
    entries: frozenset[int]
    optimize: bool
    """False if it is large and routines do nearly all of its work."""


def region_of(steps: Mapping[int, LoweredBundle], cpu: Cpu) -> Region:
    return _RegionEmitter(steps, cpu).region()


class _RegionEmitter(HoistingEmitter):
    def __init__(self, steps: Mapping[int, LoweredBundle], cpu: Cpu) -> None:
        super().__init__(cpu, Invariants.of(steps.values()))
        self.steps = steps
        self.written = {store.storage for step in steps.values() for store in step.stores}
        self.loop = range(0)
        self.exits: set[int] = set()
        self.innermost = innermost_loops(steps)
        self.calls = plan_calls(steps, self.innermost)
        self.is_large = sum(map(bool, self.calls.values())) > _MANY_CALLERS
        has_short_loop = any(len(loop) <= _MANY_CALLERS for loop in self.innermost)
        self.optimize = has_short_loop or not self.is_large

    def region(self) -> Region:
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
        module = FunctionModule("run", "\n".join(body), tuple(sorted(self.libm)))
        return Region(module, tuple(self.routines), tuple(self.storages), entries, self.optimize)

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
        preheader = Preheader(Invariants.of(self.steps[address] for address in loop), head)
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
            self.call_outlined(call)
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

    def _argument(self, value: Value) -> str:
        # LLVM keeps a register in the CPU's own only if its address never escapes.
        if value.op is Op.STATE and value.lanes == LANES and not self.is_large:
            return f"ptr {self._copy(value)}"
        return super()._argument(value)

    def _at_most(self, index: str, last: int) -> str:
        if self.optimize:
            return super()._at_most(index, last)
        # Without optimization, LLVM compiles this much faster than its own `umin`.
        fits = self.let(f"icmp ule i64 {index}, {last}")
        return self.let(f"select i1 {fits}, i64 {index}, i64 {last}")

    def _leave_unless(self, condition: str, address: int) -> None:
        following = self.name()
        self.exits.add(address)
        self.lines.append(
            f"br i1 {condition}, label %{following}, label %x{address}, {RARELY_FAILS}"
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


def _is_register(storage: Storage) -> bool:
    return storage.size <= _MAX_REGISTER_SIZE and not storage.name.startswith("hook:")


def _copy(target: str, source: str, size: int) -> str:
    return f"call void @llvm.memcpy(ptr {target}, ptr {source}, i64 {size}, i1 false)"
