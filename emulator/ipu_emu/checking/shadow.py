"""Shadow propagation: a tag for each lane of a value, which is 0 where the lane is defined.

A tag names the undefined element that the lane came from. Where several meet, the greatest wins.
Only the vocabulary is known here, so a new instruction is checked without a line more.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple, TypeVar

from ipu_lang.isa import Revision
from ipu_lang.isa.ops import Op, OpClass
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.semantics import Semantics, Write
from ipu_lang.isa.subroutines import inlined
from ipu_lang.isa.values import (
    BOOL,
    INT,
    MASK,
    Value,
    all_of,
    concat,
    const,
    either,
    element,
    greatest,
    insert,
    maximum,
    part,
    select,
    shuffle,
    splat,
)

# From the low bits up, a tag has its source, its element, and the first store that it went through.
_SOURCE_BITS = 16
_LOAD = 1 << _SOURCE_BITS - 1
_STORE_SHIFT = _SOURCE_BITS + 30

_STORES_NAMED = 2048
PROGRAMS_NAMED = 32
"""Together, the 16 bits of a `store_code`."""

_Number = TypeVar("_Number", int, Value)

Tags = tuple[Value, ...]
"""Tags that are yet to be joined. Keeping them apart shows which a value already has."""


class UndefinedOrigin(NamedTuple):
    """What a tag says: an element of a register at reset, or of a memory that a bundle loaded."""

    element: int
    register: int | None = None
    """Its index among the revision's."""
    load: int | None = None
    """The address of the bundle."""

    store: int | None = None
    """The address of the first bundle that stored it, once it has been in XMEM."""
    program: int = 0
    """The number of that bundle's program."""

    @property
    def tag(self) -> int:
        """Before any store."""
        code = _LOAD + self.load if self.load is not None else 1 + (self.register or 0)
        return self.element << _SOURCE_BITS | code

    @classmethod
    def of(cls, tag: int) -> UndefinedOrigin:
        store, tag = divmod(tag, 1 << _STORE_SHIFT)
        index, code = divmod(tag, 1 << _SOURCE_BITS)
        origin = cls(index, load=code - _LOAD) if code >= _LOAD else cls(index, register=code - 1)
        program, address = divmod(store - 1, _STORES_NAMED)
        return origin._replace(store=address, program=program) if store else origin


def store_code(program: _Number, address: int) -> _Number:
    """Name a store by one number that is not 0."""
    return program * _STORES_NAMED + (address + 1)


def through_store(tags: Value, store: Value) -> Value:
    """Add a `store_code` to the tags that have none yet."""
    is_new = tags.ne(0) & (tags < 1 << _STORE_SHIFT)
    return select(is_new, tags + (store << _STORE_SHIFT), tags)


class Shadow:
    """The shadows of one bundle's values."""

    def __init__(
        self,
        revision: Revision,
        bundle: Semantics,
        address: int,
        registers: Mapping[Storage, Storage],
        uses: Mapping[Storage, Storage],
        stored: Storage | None = None,
    ) -> None:
        """`registers` have their tags in a storage. Of a memory, `uses` is 0 where unwritten.

        `stored` has the tags of what was stored there. Without it, that counts as defined.
        """
        self._revision, self._stored = revision, stored
        self._address, self._registers, self._uses = address, registers, uses
        self._partial = {w.value: w for w in bundle.writes if w.lanes is not None}
        self._tags: dict[Value, Tags] = {}
        self._joined: dict[Tags, Value] = {}

    def __call__(self, value: Value) -> Value:
        """As many tags as `value` has lanes."""
        tags = self._join(self.tags(value))
        return splat(tags, INT, value.lanes) if value.lanes and not tags.lanes else tags

    def tags(self, value: Value) -> Tags:
        """Empty if the value is defined whatever the state."""
        if value not in self._tags:
            tags = self._derive(value)
            if tags and value in self._partial:
                tags = (self._unless(self._padding(self._partial[value], tags), tags, value.lanes),)
            self._tags[value] = tags
        return self._tags[value]

    def _padding(self, write: Write, tags: Tags) -> Value:
        """Mark the lanes that a write turns off, which count as defined.

        Where outputs are known, a stale undefined result there is still followed.
        """
        assert write.lanes is not None
        if self._stored is None:
            return ~write.lanes
        at_reset = UndefinedOrigin(0, self._revision.registers.index(write.place.register)).tag
        source = self._spread(tags, write.count) & (1 << _SOURCE_BITS) - 1
        return ~write.lanes & source.eq(at_reset)

    def _join(self, tags: Tags) -> Value:
        if tags not in self._joined:
            self._joined[tags] = reduce(maximum, tags) if tags else const(0)
        return self._joined[tags]

    def _derive(self, value: Value) -> Tags:
        op, args = value.op, value.args
        if op is Op.STATE:
            return (contents(self._registers[value.attr]),) if value.attr in self._registers else ()
        if op in (Op.SLICE, Op.ELEMENT) and args[0].op is Op.STATE and args[0].attr in self._uses:
            return (self._loaded(contents(self._uses[args[0].attr]), args[1], value.lanes),)
        every = _union(*map(self.tags, args))
        if not every:
            return ()
        match op.op_class:
            case OpClass.LANE_WISE:
                return self._lane_wise(value, every)
            case OpClass.MOVEMENT:
                return self._moved(value, every)
            case OpClass.REDUCTION:
                return (greatest(self(args[0])),)
            case OpClass.COMPOSITE:
                return self.tags(inlined(value))
        raise NotImplementedError(op)

    def _lane_wise(self, value: Value, every: Tags) -> Tags:
        """Pass each lane's tags on, unless the result does not depend on that argument."""
        match value.op:
            case Op.SELECT:
                return self._chosen(value)
            case Op.MUL if factor := [a for a in value.args if not a.lanes and not self.tags(a)]:
                # Multiplying by a CR that holds 0 is the way to clear lanes.
                return (self._unless(factor[0].eq(0), every, value.lanes),)
            case Op.AND | Op.OR if value.kind is BOOL:
                return (self._unless(self._decided(value), every, value.lanes),)
        return every

    def _moved(self, value: Value, every: Tags) -> Tags:
        """Move the tags as the operation moves the data."""
        args = value.args
        match value.op:
            case Op.EITHER:
                return self._chosen(value)
            case Op.BITCAST if value.kind is MASK:
                return (greatest(self(args[0])),)
            case Op.BITCAST if args[0].lanes not in (0, value.lanes):
                return _regrouped(self(args[0]), value.lanes)
            case Op.BITCAST | Op.SPLAT:
                return every
            case Op.ELEMENT:
                return (element(self(args[0]), args[1]),)
            case Op.SLICE:
                return (part(self(args[0]), args[1], value.lanes),)
            case Op.INSERT:
                return (insert(self(args[0]), args[1], self(args[2])),)
            case Op.CONCAT:
                return (concat(self(args[0]), self(args[1])),)
            case Op.SHUFFLE:
                return (shuffle(self(args[0]), value.attr),)
        raise NotImplementedError(value.op)

    def _loaded(self, uses: Value, start: Value, lanes: int) -> Value:
        first = (start << _SOURCE_BITS) + UndefinedOrigin(0, load=self._address).tag
        if not lanes:
            held = element(contents(self._stored), start) if self._stored else const(0)
            return select(element(uses, start).eq(0), first, held)
        held = part(contents(self._stored), start, lanes) if self._stored else splat(0, INT, lanes)
        written = part(uses, start, lanes).ne(0)
        tags = const([lane << _SOURCE_BITS for lane in range(lanes)]) + first
        return either(all_of(written), held, select(written, held, tags))

    def _chosen(self, value: Value) -> Tags:
        condition, a, b = value.args
        # The condition of an `either` only picks the cheaper of two ways to one result.
        deciding = self.tags(condition) if value.op is Op.SELECT else ()
        if set(self.tags(a) + self.tags(b)) <= set(deciding) or self.tags(a) == self.tags(b):
            return _union(deciding, self.tags(a))
        choose = select if value.op is Op.SELECT else either
        sides = (self._spread(self.tags(side), value.lanes) for side in (a, b))
        return _union(deciding, (choose(condition, *sides),))

    def _decided(self, value: Value) -> Value:
        """Where a defined side of an `and` or an `or` makes the other one irrelevant."""
        a, b = (
            (~side if value.op is Op.AND else side) & self._join(self.tags(side)).eq(0)
            for side in value.args
        )
        return a | b

    def _unless(self, condition: Value, tags: Tags, lanes: int) -> Value:
        choose = select if condition.lanes else either
        return choose(~condition, self._spread(tags, lanes), self._spread((), lanes))

    def _spread(self, tags: Tags, lanes: int) -> Value:
        joined = self._join(tags)
        return splat(joined, INT, lanes) if lanes and not joined.lanes else joined


def _union(*groups: Tags) -> Tags:
    return tuple(dict.fromkeys(tag for group in groups for tag in group))


def _regrouped(tags: Value, lanes: int) -> Tags:
    """The tags of the same bytes, cut into another number of lanes."""
    if lanes > tags.lanes:
        return (shuffle(tags, [lane * tags.lanes // lanes for lane in range(lanes)]),)
    step = tags.lanes // lanes
    return tuple(shuffle(tags, range(first, tags.lanes, step)) for first in range(step))
