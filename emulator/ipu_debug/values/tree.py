"""The variable tree: a named value and its children."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ipu_debug.state_slice import StateSlice
from ipu_debug.values.formatting import text_of
from ipu_debug.values.names import NameResolver
from ipu_lang.isa.operands import Packed

OPTIMIZED_OUT = "<optimized out>"


@dataclass(frozen=True, eq=False)
class Item:
    name: str
    value: object = ""
    """`StateSlice` if it is some state, which can then be set and watched; else plain data."""
    remark: str = ""
    expression: str = ""
    """What gives it again, if anything does."""
    members: Callable[[], Sequence[Item]] | None = None
    """Its named children. The others are its `element`s."""

    @property
    def text(self) -> str:
        return self.shown(as_hex=False)

    def shown(self, *, as_hex: bool) -> str:
        value = text_of(self.value, as_hex=as_hex)
        return f"{value} ({self.remark})" if value and self.remark else value or self.remark

    @property
    def children(self) -> Sequence[Item]:
        return self.members() if self.members else ()

    @property
    def length(self) -> int:
        """How many `element`s it has."""
        value = self.value
        if isinstance(value, StateSlice | np.ndarray):
            return int(value.shape[0]) if value.shape else 0
        return len(value) if isinstance(value, list | tuple) else 0

    def element(self, index: int) -> Item:
        elements: Any = self.value
        expression = self.expression and f"{self.expression}[{index}]"
        return Item(f"[{index}]", elements[index], expression=expression)


def titled(names: NameResolver, register: str) -> str:
    aliases = names.aliases(register)
    return f"{register} ({', '.join(aliases)})" if aliases else register


def unpacked(item: Item, word: int, layout: Sequence[Packed]) -> Item:
    """With the numbers that a word packs as its children, and in its remark."""
    codes = ((packed, packed.field.get(word)) for packed in layout)
    fields = [Item(p.name, p.meanings[c] if c < len(p.meanings) else c) for p, c in codes]
    remarks = [item.remark, *(f"{field.name} {field.text}" for field in fields)]
    remark = ", ".join(filter(None, remarks))
    return replace(item, remark=remark, members=lambda: fields) if fields else item
