"""The base of both code generators, which emits each needed value once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

from ipu_lang.isa.ops import Op
from ipu_lang.isa.subroutines import inlined
from ipu_lang.isa.values import Value

Handle = TypeVar("Handle")


class Emitter(ABC, Generic[Handle]):
    def __init__(self) -> None:
        self.known: dict[Value, Handle] = {}

    def emit(self, value: Value) -> Handle:
        if value not in self.known:
            if value.op is Op.EITHER:
                condition, a, b = value.args
                self.emit(condition)
                for shared in self.needed_by_both(a, b):
                    self.emit(shared)
                self.known[value] = self.branch(value)
            elif value.op is Op.CALL:
                self.known[value] = self.emit(inlined(value))
            else:
                self.known[value] = self.compute(value)
        return self.known[value]

    @abstractmethod
    def compute(self, value: Value) -> Handle:
        """Emit one operation, and whichever of its arguments it needs."""

    @abstractmethod
    def branch(self, value: Value) -> Handle:
        """Emit an `EITHER`, with each side in an `arm`."""

    def needed_by_both(self, a: Value, b: Value) -> Sequence[Value]:
        """Choose what to compute before a branch."""
        return _common(a, b)

    @contextmanager
    def arm(self) -> Iterator[None]:
        """What is computed on one side of a branch is not available after it."""
        before = dict(self.known)
        yield
        self.known = before


def _certain_arguments(value: Value) -> tuple[Value, ...]:
    return value.args[:1] if value.op is Op.EITHER else value.args


def _common(a: Value, b: Value) -> list[Value]:
    """The outermost values that both sides are sure to compute."""
    in_a, pending = {a}, [a]
    while pending:
        fresh = [arg for arg in _certain_arguments(pending.pop()) if arg not in in_a]
        in_a.update(fresh)
        pending += fresh
    common, seen, pending = [], {b}, [b]
    while pending:
        value = pending.pop()
        if value in in_a:
            common.append(value)
        else:
            fresh = [arg for arg in _certain_arguments(value) if arg not in seen]
            seen.update(fresh)
            pending += fresh
    return common
