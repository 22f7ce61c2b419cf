"""LLVM IR generation for a set of bundles, with a basic block for each.

The function is `void run(ptr buffers, ptr runs, ptr io)`. `io` holds the address to start at and
the cycles allowed, and receives the address reached and the cycles left.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_

from ipu_emu.engines.invariants import Invariants
from ipu_emu.engines.llvm import frame
from ipu_emu.engines.llvm.cpu import Cpu
from ipu_emu.engines.llvm.hoisting import HoistingEmitter, Preheader
from ipu_emu.engines.llvm.loops import entries_of, innermost_loops
from ipu_emu.engines.llvm.outlining import Routine, call_of, plan_calls
from ipu_emu.engines.llvm.routines import FunctionModule, RoutineModule
from ipu_emu.engines.llvm.row_plan import RowPlan
from ipu_emu.engines.llvm.syntax import LIKELY, RARELY_FAILS, size_of
from ipu_emu.engines.llvm.temporaries import RowTransfer
from ipu_emu.engines.llvm.values import LlvmValue
from ipu_emu.engines.lowering import LoweredBundle, Store
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.values import LANES, TRUE, U8, Value, element, select
from ipu_lang.records import record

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
        self.entries, innermost = entries_of(steps), innermost_loops(steps)
        self.loops = [
            loop
            for loop in innermost
            if self.entries.isdisjoint(loop[1:]) and all(address in steps for address in loop)
        ]
        self.plan = RowPlan(steps, self.loops)
        self.steps = self.plan.steps
        super().__init__(cpu, Invariants.of(self.plan.all_stores()))
        self.loop = range(0)
        self.exits: set[int] = set()
        self.loop_exits: set[int] = set()
        """The addresses to which the current loop goes after a write-back."""
        self.calls = plan_calls(self.steps, innermost)
        self.is_large = sum(map(bool, self.calls.values())) > _MANY_CALLERS
        has_short_loop = any(len(loop) <= _MANY_CALLERS for loop in innermost)
        self.optimize = has_short_loop or not self.is_large

    def region(self) -> Region:
        loop_at = {address: loop for loop in self.loops for address in loop}
        for address in sorted(self.steps):
            if address not in loop_at:
                self._bundle(address, f"b{address}")
            elif address == loop_at[address].start:
                self._loop(loop_at[address])
        self._begin("leave")
        self._transfer(self.plan.write_backs(self.loops))
        self.lines += frame.exit_code(self.storages, {s.storage for s in self.plan.all_stores()})
        cases = " ".join(f"i64 {address}, label %b{address}" for address in sorted(self.entries))
        body = [
            "define void @run(ptr %buffers, ptr %runs, ptr %io) nounwind {",
            "entry:",
            *self.allocas(),
            *frame.entry_code(self.storages),
            *self.prologue.lines,
            "br label %dispatch",
            "dispatch:",
            "%start = load i64, ptr %pc",
            f"switch i64 %start, label %leave [{cases}]",
            *self.lines,
            "ret void",
            *(f"x{a}:\nstore i64 {a}, ptr %pc\nbr label %leave" for a in sorted(self.exits)),
            "}",
            *self.definitions.values(),
        ]
        module = FunctionModule("run", "\n".join(body), tuple(sorted(self.libm)))
        storages = frame.passed(self.storages)
        return Region(module, tuple(self.routines), storages, self.entries, self.optimize)

    # ---- Bundles

    def _loop(self, loop: range) -> None:
        """Emit a loop that is entered only at its first bundle."""
        invariants = Invariants.of(self.plan.stores(loop))
        self._begin(f"b{loop.start}")
        self._transfer(self.plan.fills[loop])
        self._guard([g for g in self.steps[loop.start].guards if g in invariants], loop.start)
        preheader, position = Preheader(invariants, self.block), len(self.lines)
        self.loop, self.preheader = loop, preheader
        for address in loop:
            self._bundle(address, self._way_to(address).removeprefix("%"))
        self.lines[position:position] = [*preheader.lines, f"br label %l{loop.start}"]
        self.loop, self.preheader = range(0), None
        for address in sorted(self.loop_exits):
            self._begin(f"w{loop.start}.{address}")
            self._transfer(self.plan.write_backs([loop]))
            self.lines.append(f"br label {self._way_to(address)}")
        self.loop_exits.clear()

    def _begin(self, block: str) -> None:
        self.known = {}
        self.scratch_in_use.clear()
        self.label(block)

    def _bundle(self, address: int, block: str) -> None:
        step = self.steps[address]
        self._begin(block)
        left = self.let("load i64, ptr %left")
        self._leave_unless(self.let(f"icmp sgt i64 {left}, 0"), address)
        invariants = (self.preheader or self.prologue).invariants
        if address not in self.loop[:1]:  # or the preheader has tested them
            self._guard([guard for guard in step.guards if guard in invariants], address)
        self._transfer(self.plan.fills[address])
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

    def _transfer(self, transfers: Sequence[RowTransfer]) -> None:
        for transfer in transfers:
            needed, following = self.name(), self.name()
            test = self.loaded(transfer.is_done)
            self.lines.append(f"br i1 {test}, label %{following}, label %{needed}, {LIKELY}")
            self.label(needed)
            with self.arm():
                self._store_row(transfer.copies)
                self._commit(transfer.mark, outlined=False)
            self.lines.append(f"br label %{following}")
            self.label(following)

    def _store_row(self, copies: Sequence[Store]) -> None:
        row = copies[0].value
        if row.op is Op.TABLE:
            call = call_of([row] * len(copies), {row})
            places = (f"ptr {self._place(store)}" for store in copies)
            self._call_routine(call.routine, [*map(self._argument, call.arguments), *places])
        else:
            for store in copies:
                self._commit(store, outlined=self.is_large)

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
        place = self._place(store)
        if outlined and value.lanes and self.emit(value).in_memory:
            source = contents(Storage("source", U8, size_of(value.kind, value.lanes)))
            self._call_routine(
                Routine((source,), (source,)), [f"ptr {self.emit(value).text}", f"ptr {place}"]
            )
        else:
            self.store(value, storage.kind, place)

    def _place(self, store: Store) -> str:
        last = store.storage.count - max(store.value.lanes, 1)
        return self.offset(self.pointer(store.storage), store.storage.kind, store.start, last)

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
        if address not in self.loop and self.plan.forwardings[self.loop]:
            self.loop_exits.add(address)
            return f"%w{self.loop.start}.{address}"
        if address in self.steps:
            return f"%b{address}"
        self.exits.add(address)
        return f"%x{address}"
