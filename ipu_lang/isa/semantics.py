"""`Semantics`: the reads, writes, checks and jump of a bundle, as value graphs.

The result is a function of the state at the start of the cycle. A read of a *new* value becomes a
reference to whatever an earlier slot wrote, so that nothing need be written until every check has
passed.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, lru_cache
from typing import Any, Literal

from ipu_lang.isa.encoding import Operation, decode_slot, filler
from ipu_lang.isa.operands import Operand
from ipu_lang.isa.registers import Mode, Place, Register, Scaling, Storage, contents
from ipu_lang.isa.revision import Hazard, Revision, Slot
from ipu_lang.isa.values import (
    FALSE,
    INT,
    TRUE,
    Number,
    Value,
    blend,
    const,
    element,
    insert,
    lift,
    part,
    select,
    shared,
    signed,
)
from ipu_lang.records import record

HALT = -1
"""The target of a jump that ends the run."""

CACHED_BUNDLES = 2048
"""Bundles in a cache: two full programs. More would only lengthen the collector's pauses."""

Timing = Literal["old", "new"]


@record
class Setup:
    """All that a bundle's meaning depends on besides its word."""

    revision: Revision
    mode: Mode
    options: tuple[tuple[str, Any], ...] = ()
    """Those that differ from their defaults."""
    has_tables: bool = False
    """Whether a table set is bound, so that a base CR holds a table's number and not a row."""

    def option(self, name: str) -> Any:
        return dict(self.options).get(name, self.revision.options[name].default)

    def disables(self, hazard: Hazard) -> bool:
        return hazard.number in dict(self.options).get("disabled_faults", ())


@record(eq=False, slots=True)
class Window:
    """Consecutive elements of a register, or just one. Past its end they wrap or are padding."""

    start: Value
    value: Value

    @property
    def count(self) -> int:
        return max(self.value.lanes, 1)


@record(eq=False, slots=True)
class Read:
    slot: Slot
    place: Place
    timing: Timing
    value: Value
    start: Value | None = None
    """For a load, the first element of the memory that `value` holds."""
    window: Window | None = None
    """The part of a register that the instruction uses, if not all of `value`."""

    @property
    def operand(self) -> Operand | None:
        operand: Operand | None = self.place.operand
        return operand


@record(eq=False, slots=True)
class ScaledRead:
    """Elements of a register from `start` on, each decoded with the metadata of its own row.

    An engine may decode a row once for all such reads, until the row's metadata is written.
    """

    codes: Storage
    metadata: Storage
    scaling: Scaling
    format: Value
    """It depends on CRs alone."""
    start: Value
    value: Value


@record(eq=False, slots=True)
class Write:
    slot: Slot
    place: Place
    storage: Storage
    start: Value
    """The first element of `storage` that is written."""
    value: Value
    when: Value = TRUE
    partial: bool = False
    """Whether some of `place` may keep its contents."""
    listed_to_end: bool = False
    """Whether a commit trace lists the elements that follow it too."""
    lanes: Value | None = None
    """Those that are written, if not all. In the others, `value` is what the place held."""

    @property
    def count(self) -> int:
        return max(self.value.lanes, 1)

    def applied_to(self, held: Value) -> Value:
        """The contents of the register afterwards."""
        if self.when.constant is True:
            return insert(held, self.start, self.value)
        return insert(held, self.start, select(self.when, self.value, element(held, self.start)))


@record(eq=False, slots=True)
class Check:
    slot: Slot
    passes: Value
    hazard: Hazard
    message: str
    """A format string over `values`."""
    values: Mapping[str, Value] = field(default_factory=dict)


class NoteKind(Enum):
    TABLE = "table"
    TABLE_START = "first row of the table"
    ROW = "row"
    ADDRESS = "address"
    """In bytes."""
    LANE = "lane"
    """The first lane of the accumulator that is written."""
    MASK = "effective mask"
    LANES_IN_USE = "lanes in use"
    """How many of a multiply's lanes pass the mask and are valid."""
    FACTOR = "scalar"
    """The number by which a multiply scales every lane."""


@record(eq=False, slots=True)
class Note:
    """An intermediate value of an instruction, for the debugger and the lints."""

    slot: Slot
    kind: NoteKind
    value: Value


class CautionKind(Enum):
    FIXED_BASE = auto()
    FIXED_SHAPE = auto()
    NO_VALID_LANE = auto()
    MASK_NOT_LOADED = auto()
    FLOAT_AS_INTEGER = auto()
    LEAVES_FLOAT = auto()
    MISLEADING_KEYWORD = auto()
    IGNORED_OPERAND = auto()


@record(eq=False, slots=True)
class Caution:
    """Something legal that an author is unlikely to mean. Lints read it, and engines do not."""

    slot: Slot
    kind: CautionKind
    message: str
    when: Value
    place: Place | None


@record(eq=False, slots=True)
class Jump:
    slot: Slot
    target: Value
    when: Value


@dataclass(eq=False, slots=True)
class Semantics:
    """What one bundle does. Shared through a cache, so never change one."""

    operations: list[Operation] = field(default_factory=list)
    """In the order in which they run, no-ops left out."""
    reads: list[Read] = field(default_factory=list)
    scaled_reads: list[ScaledRead] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    """In order of priority. Each may rely on those before it, and all else on all of them."""
    writes: list[Write] = field(default_factory=list)
    jump: Jump | None = None
    pause: Value = FALSE
    """Whether a debugger stops before the bundle."""
    raised: dict[str, Value] = field(default_factory=dict)
    """For each sticky flag that the bundle can raise, whether it does."""
    notes: list[Note] = field(default_factory=list)
    cautions: list[Caution] = field(default_factory=list)

    def values(self) -> list[Value]:
        """All that an engine computes once the checks have passed."""
        values = [v for write in self.writes for v in (write.value, write.start, write.when)]
        return values + ([self.jump.when, self.jump.target] if self.jump else [])

    def extend(self, later: Semantics) -> None:
        """Add what a later slot does, while the bundle is being built."""
        self.operations += later.operations
        self.reads += later.reads
        self.scaled_reads += later.scaled_reads
        self.checks += later.checks
        self.writes += later.writes
        self.notes += later.notes
        self.cautions += later.cautions
        self.jump = later.jump or self.jump
        if later.pause is not FALSE:
            self.pause = later.pause
        for name, when in later.raised.items():
            self.raised[name] = self.raised.get(name, FALSE) | when


@lru_cache(maxsize=CACHED_BUNDLES)
def semantics(setup: Setup, word: int) -> Semantics:
    return _composed(setup, word, with_vectors=True)


@lru_cache(maxsize=CACHED_BUNDLES)
def scalar_semantics(setup: Setup, word: int) -> Semantics:
    """The same accesses and checks, for an analysis that computes no vector.

    No vector is forwarded from slot to slot, and none that is written lazily is built, so only the
    values that come from scalars alone are right. In return, it takes a third of the time.
    """
    return _composed(setup, word, with_vectors=False)


def _composed(setup: Setup, word: int, *, with_vectors: bool) -> Semantics:
    bundle, revision = Semantics(), setup.revision
    forwarded = 0
    for slot, no_op in _no_op_bits(revision):
        bits = word & slot.bits.mask
        if bits == no_op:
            continue
        own = _executed(setup, slot, bits, (), with_vectors)
        if wanted := own.depends_on & forwarded:
            earlier = tuple(w for w in bundle.writes if revision.register_set(w.place) & wanted)
            own = _executed(setup, slot, bits, earlier, with_vectors)
        bundle.extend(own.result)
        forwarded |= own.written if with_vectors else own.written & revision.scalar_registers
    bundle.checks.sort(key=lambda check: check.hazard.priority)
    return bundle


@lru_cache(maxsize=CACHED_BUNDLES)
def _executed(
    setup: Setup, slot: Slot, bits: int, earlier: tuple[Write, ...], with_vectors: bool
) -> Cycle:
    """One instruction, after some writes of earlier slots. It repeats more often than a bundle."""
    cycle = Cycle(setup, slot, earlier, with_vectors)
    cycle.run(decode_slot(setup.revision, slot, bits))
    return cycle


@cache
def _no_op_bits(revision: Revision) -> list[tuple[Slot, int | None]]:
    """Each slot in running order, with its bits when it is empty, if it then does nothing."""
    fillers = (filler(revision, slot, 0) for slot in revision.slots_in_running_order)
    return [(each.slot, each.bits if each.instruction.is_nop else None) for each in fillers]


class Cycle:
    """The machine as the behaviour of one instruction sees it."""

    def __init__(
        self, setup: Setup, slot: Slot, earlier: tuple[Write, ...], with_vectors: bool
    ) -> None:
        self.setup = setup
        self.mode = setup.mode
        self.result = Semantics()
        self.written = 0
        """A register set, like the next."""
        self.depends_on = 0
        """The places at which an earlier slot's write would change the result."""
        self._slot = slot
        self._earlier = earlier
        self._with_vectors = with_vectors

    def run(self, operation: Operation | None) -> None:
        meanings = (None,) if operation is None else operation.meanings
        if operation is None or None in meanings:
            what = operation.instruction.mnemonic if operation else "opcode"
            problem = f"the {self._slot.kind} slot holds a reserved {what} encoding"
            self.require(False, self.setup.revision.bad_encoding, problem)
        elif operation.instruction.behaviour:
            self.result.operations.append(operation)
            operation.instruction.behaviour(self, *meanings)

    # ---- Reading

    def old(self, what: Register | Place) -> Value:
        """The value when the cycle started."""
        return self._read(_place(what), "old")

    def new(self, what: Register | Place) -> Value:
        """The value after the slots that have already run."""
        return self._read(_place(what), "new")

    def load(self, memory: Register, start: Value, count: int | None = None) -> Value:
        """Elements of a memory, or just one, from before this cycle's stores."""
        held = self._contents(memory.whole, "old")
        value = element(held, start) if count is None else part(held, start, count)
        self.result.reads.append(Read(self._slot, memory.whole, "old", value, start))
        return value

    def read_part(
        self,
        register: Register,
        timing: Timing,
        start: Value,
        take: Callable[[Value, Value], Value],
    ) -> Value:
        """Read the elements that `take`, such as `window` or `element`, picks from `start` on."""
        held = self._contents(register.whole, timing)
        used = Window(start, take(held, start))
        self.result.reads.append(Read(self._slot, register.whole, timing, held, window=used))
        return used.value

    def scaled(
        self, register: Register, metadata: Register, format: Value, start: Value, value: Value
    ) -> Value:
        """Declare `value` to be a `ScaledRead` of the register's old contents, and return it."""
        assert self.mode.scaling
        storages = register.storage(self.mode), metadata.storage(self.mode)
        self.result.scaled_reads.append(
            ScaledRead(*storages, self.mode.scaling, format, start, value)
        )
        return value

    def _read(self, place: Place, timing: Timing) -> Value:
        held = self._contents(place, timing)
        value = _extracted(held, place.start, place.count, place.half)
        self.result.reads.append(Read(self._slot, place, timing, value))
        return value

    def _contents(self, place: Place, timing: Timing) -> Value:
        """The contents of a place's register, which are up to date only at that place."""
        held = _at_start(place.register, self.mode)
        if timing == "new":
            self.depends_on |= self.setup.revision.register_set(place)
            for write in (*self._earlier, *self.result.writes):
                if write.place.register is place.register:
                    held = write.applied_to(held)
        return held

    # ---- Writing

    def write(
        self,
        what: Register | Place,
        data: Number,
        *,
        at: Number | None = None,
        when: Value = TRUE,
        listed_to_end: bool = False,
    ) -> None:
        """Write a place, or its elements from `at` on. `when` is one truth, or one per lane."""
        place = _place(what)
        held = self._contents(place, "new")
        start = lift(place.start if at is None else at)
        value = lift(data, held.kind)
        if value.kind is INT:
            width = held.kind.bits
            value = signed(value, width) if held.kind.is_signed else value & (1 << width) - 1
        covers = max(value.lanes, 1) == (place.count or held.lanes)
        partial = not covers or when.constant is not True
        lanes = when if when.lanes else None
        if when.lanes:
            value, when = blend(when, value, part(held, start, value.lanes)), TRUE
        self._refuse_second_write(place)
        storage = _at_start(place.register, self.mode).attr
        self.result.writes.append(
            Write(self._slot, place, storage, start, value, when, partial, listed_to_end, lanes)
        )
        self.written |= self.setup.revision.register_set(place)

    def write_lazily(self, register: Register, compute: Callable[[], Value]) -> None:
        """Write a whole vector that is costly to build, and that `scalar_semantics` leaves out.

        So `compute` may make notes, but no read and no check.
        """
        self.write(register, compute() if self._with_vectors else _at_start(register, self.mode))

    def _refuse_second_write(self, place: Place) -> None:
        if place.is_scalar and any(
            write.place.name == place.name and write.slot.kind == "lr" for write in self._earlier
        ):
            problem = f"LR conflict: {place.name} is written twice in this bundle"
            self.require(False, self.setup.revision.lr_conflict, problem)

    def raise_flag(self, name: str, when: Value) -> None:
        revision = self.setup.revision
        self.result.raised[name] = self.result.raised.get(name, FALSE) | when
        flags = revision.places["flags"]
        raised = select(when, 1 << revision.flags.index(name), 0)
        self.write(flags, element(self._contents(flags, "new"), 0) | raised)

    # ---- Control

    def require(self, passes: Value | bool, hazard: Hazard, message: str, **values: Value) -> None:
        """Fault unless `passes`. The bundle then changes nothing."""
        truth = lift(passes)
        if truth.constant is not True and not self.setup.disables(hazard):
            self.result.checks.append(Check(self._slot, truth, hazard, message, values))

    def jump(self, target: Number, when: Value = TRUE) -> None:
        self.result.jump = Jump(self._slot, lift(target), when)

    def halt(self) -> None:
        self.jump(const(HALT))

    def pause(self, when: Value = TRUE) -> None:
        self.result.pause = when

    def caution(
        self, kind: CautionKind, when: Value | bool, message: str, place: Place | None = None
    ) -> None:
        if when is not False:
            self.result.cautions.append(Caution(self._slot, kind, message, lift(when), place))

    def note(self, kind: NoteKind, value: Value) -> Value:
        self.result.notes.append(Note(self._slot, kind, value))
        return value


@shared
def _extracted(held: Value, start: int, count: int, half: int | None) -> Value:
    if not count:
        return held
    value = element(held, start) if count == 1 else part(held, start, count)
    return value if half is None else signed(value >> 16 * half, 16) & 0xFFFF_FFFF


@cache
def _at_start(register: Register, mode: Mode) -> Value:
    return contents(register.storage(mode))


def _place(what: Register | Place) -> Place:
    return what if isinstance(what, Place) else what.whole
