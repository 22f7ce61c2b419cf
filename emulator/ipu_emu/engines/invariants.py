"""Invariant analysis: the values that can be hoisted out of some code."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ipu_emu.engines.lowering import Store
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Storage
from ipu_lang.isa.values import Value

Changes = Callable[[Storage, int | None], bool]
"""Whether an element of a storage may change, or with None, whether any may."""


class Invariants:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._known: dict[Value, bool] = {}

    @classmethod
    def of_any_program(cls) -> Invariants:
        return cls(lambda storage, _: storage.name != "cr")

    @classmethod
    def of(cls, stores: Iterable[Store]) -> Invariants:
        written: dict[Storage, set[int | None]] = {}
        for store in stores:
            index = None if store.value.lanes else store.start.constant
            written.setdefault(store.storage, set()).add(index)

        def changes(storage: Storage, index: int | None) -> bool:
            return storage in written and (index is None or bool(written[storage] & {index, None}))

        return cls(changes)

    def __contains__(self, value: Value) -> bool:
        if value not in self._known:
            self._known[value] = self._decide(value)
        return self._known[value]

    def _decide(self, value: Value) -> bool:
        if value.op is Op.STATE:
            return not self._changes(value.attr, None)
        if value.op is Op.ELEMENT and value.args[0].op is Op.STATE:
            vector, index = value.args
            return index in self and not self._changes(vector.attr, index.constant)
        return all(arg in self for arg in value.args)
