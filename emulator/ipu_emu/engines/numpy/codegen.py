"""Python and NumPy code generation for value graphs.

The result has two stages. The outer function runs once for a machine and its CRs, and makes views
and all that depends on CRs alone. The function that it returns runs on every cycle.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, Protocol

import numpy as np

from ipu_emu.engines.emitter import Emitter
from ipu_emu.engines.invariants import Invariants
from ipu_emu.engines.lowering import LoweredBundle, Store
from ipu_emu.engines.numpy import ops
from ipu_emu.engines.numpy.ops import Array
from ipu_lang.isa.ops import Kind, Op
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.values import (
    ALL_LANES,
    BOOL,
    F32,
    I32,
    INT,
    MASK,
    U32,
    Value,
    const,
    element,
    part,
)
from ipu_lang.records import record

REFUSED = -2
"""What a step returns, having changed nothing, when one of its guards fails."""


class Views(Protocol):
    def array(self, storage: Storage) -> Array: ...

    def scalars(self, storage: Storage) -> memoryview: ...


Binder = Callable[[Views, int], Callable[[], Any]]


@lru_cache(maxsize=4096)
def compile_step(step: LoweredBundle, looping: bool = False) -> Binder:
    """A function from a state and the following address to the step, which returns the next.

    A `looping` step is faster, and holds only until another bundle runs.
    """
    source = _Source(Invariants.of(step.stores) if looping else Invariants.of_any_program())
    for guard in step.guards:
        source.guard(guard)
    for value in step.values():
        source.emit(value)
    source.commit(step)
    jumps, target = source.emit(step.jumps), source.emit(step.target)
    return source.finish(f"{target} if {jumps} else following")


@lru_cache(maxsize=4096)
def compile_values(values: tuple[Value, ...]) -> Binder:
    source = _Source(Invariants.of_any_program())
    return source.finish(f"[{', '.join(map(source.emit, values))}]")


@lru_cache(maxsize=4096)
def table(function: Callable[..., Value], *parameters: int) -> Array:
    """The results of a tabulated function for each byte."""
    bind = _compile_table(function, len(parameters))
    with np.errstate(all="ignore"):
        results: Array = bind(_Parameters(np.array(parameters, np.int64)), 0)()[0]
    return results


@cache
def _compile_table(function: Callable[..., Value], count: int) -> Binder:
    parameters = contents(Storage("parameters", INT, count))
    arguments = (element(parameters, index) for index in range(count))
    return compile_values((function(const(range(256), I32), *arguments),))


@record
class _Parameters:
    numbers: Array

    def array(self, storage: Storage) -> Array:
        return self.numbers

    def scalars(self, storage: Storage) -> memoryview:
        return self.numbers.data


_GLOBALS = {
    **{kind.name: np.dtype(kind.value) for kind in Kind if kind is not MASK},
    **{f.__name__: f for f in (ops.mask_lanes, ops.splat, ops.insert)},
    "libm": ops.libm,
    "np": np,
    "table": table,
    "from_bytes": int.from_bytes,
}

_INFIX = {
    Op.ADD: "+", Op.SUB: "-", Op.MUL: "*", Op.DIV: "/", Op.AND: "&", Op.OR: "|",
    Op.SHL: "<<", Op.SHR: ">>", Op.LT: "<", Op.LE: "<=", Op.EQ: "==", Op.NE: "!=",
}  # fmt: skip
_ON_SCALARS = {
    Op.MIN: "{0} if {0} < {1} else {1}",
    Op.MAX: "{0} if {0} > {1} else {1}",
    Op.SELECT: "{1} if {0} else {2}",
}
_CALLS = {
    Op.MIN: "np.minimum({0}, {1})",
    Op.MAX: "np.maximum({0}, {1})",
    Op.SELECT: "np.where({0}, {1}, {2})",
    Op.FINITE: "np.isfinite({0})",
    Op.SQRT: "np.sqrt({0})",
    Op.RINT: "np.rint({0})",
    Op.CONCAT: "np.concatenate(({0}, {1}))",
    # Several times faster than `.any()` and `.all()`.
    Op.ANY: "1 in {0}.tobytes()",
    Op.ALL: "0 not in {0}.tobytes()",
}


class _Source(Emitter[str]):
    def __init__(self, invariants: Invariants) -> None:
        super().__init__()
        self.invariants = invariants
        self.globals: dict[str, Any] = dict(_GLOBALS)
        self.outer: list[str] = []
        self.inner: list[str] = []
        self.lines, self.indent = self.inner, ""
        self.names = 0
        self.hoisted: dict[Value, str] = {}
        self.views: dict[tuple[str, Storage], str] = {}

    def finish(self, result: str) -> Binder:
        outer, inner = "\n    ".join(self.outer), "\n        ".join(self.inner)
        text = (
            f"def bind(state, following):\n    {outer}\n"
            f"    def step():\n        {inner}\n        return {result}\n    return step"
        )
        exec(compile(text, "<bundle>", "exec"), self.globals)
        bind: Binder = self.globals["bind"]
        return bind

    # ---- Statements

    def guard(self, passes: Value) -> None:
        name = self.emit(passes)
        if self._is_invariant(passes):
            self.outer.append(f"if not {name}: return lambda: {REFUSED}")
        else:
            self._line(f"if not {name}: return {REFUSED}")

    def commit(self, step: LoweredBundle) -> None:
        for view in step.overwritten_views():
            self.known[view] = self._let(f"{self.emit(view)}.copy()")
        for store in step.stores:
            condition = "" if store.when.constant else f"if {self.emit(store.when)}: "
            self._line(f"{condition}{self._destination(store)} = {self.emit(store.value)}")

    def _destination(self, store: Store) -> str:
        start, lanes = self.emit(store.start), store.value.lanes
        if not lanes:
            return f"{self._elements(store.storage)}[{start}]"
        whole = contents(store.storage)
        if store.start not in self.invariants:
            return f"{self.emit(whole)}[{start}:{start} + {lanes}]"
        return f"{self.emit(part(whole, store.start, lanes))}[...]"

    def _line(self, text: str) -> None:
        self.lines.append(self.indent + text)

    def _name(self) -> str:
        self.names += 1
        return f"v{self.names}"

    def _let(self, expression: str) -> str:
        name = self._name()
        self._line(f"{name} = {expression}")
        return name

    def _global(self, value: object) -> str:
        name = self._name()
        self.globals[name] = value
        return name

    # ---- The two stages

    def emit(self, value: Value) -> str:
        if value not in self.known and self.lines is self.inner and self._is_invariant(value):
            with self._outer_stage():
                return super().emit(value)
        return super().emit(value)

    @contextmanager
    def _outer_stage(self) -> Iterator[None]:
        inner = self.known, self.lines, self.indent
        self.known, self.lines, self.indent = self.hoisted, self.outer, ""
        yield
        self.hoisted = self.known
        self.known, self.lines, self.indent = inner

    def _is_invariant(self, value: Value) -> bool:
        """Whether the name that holds a value can be bound once. A view follows its storage."""
        return value in self.invariants or self._is_view(value)

    def _is_view(self, value: Value) -> bool:
        if value.op is Op.SLICE:
            return value.args[1] in self.invariants and self._is_view(value.args[0])
        if value.op is Op.BITCAST and value.lanes and value.args[0].lanes:
            return self._is_view(value.args[0])
        return value.op is Op.STATE

    def _view(self, method: str, storage: Storage) -> str:
        if (method, storage) not in self.views:
            name = self.views[method, storage] = self._name()
            self.outer.insert(0, f"{name} = state.{method}({self._global(storage)})")
        return self.views[method, storage]

    def _elements(self, storage: Storage) -> str:
        """Indexing a memoryview is the fastest way to a Python integer."""
        return self._view("array" if storage.kind.is_float else "scalars", storage)

    # ---- Expressions

    def branch(self, value: Value) -> str:
        condition, *sides = value.args
        name, indent = self._name(), self.indent
        for header, side in zip((f"if {self.emit(condition)}:", "else:"), sides, strict=True):
            self._line(header)
            self.indent = indent + "    "
            with self.arm():
                self._line(f"{name} = {self.emit(side)}")
            self.indent = indent
        return name

    def compute(self, value: Value) -> str:
        if value.op is Op.STATE:
            return self._view("array", value.attr)
        if value.op is not Op.CONST:
            return self._let(self._expression(value))
        if value.lanes:
            return self._global(np.array(value.attr, value.kind.value))
        if value.kind.is_float:
            return self._global(np.dtype(value.kind.value).type(value.attr))
        return f"({value.attr})"

    def _expression(self, value: Value) -> str:
        op, kind, first = value.op, value.kind, value.args[0]
        if op is Op.ELEMENT and first.op is Op.STATE:
            return f"{self._elements(first.attr)}[{self.emit(value.args[1])}]"
        if op is Op.SIGNED and value.attr == 32 and (word := _stored_word(first)):
            return f"{self._elements(replace(word, kind=I32))}[{self.emit(first.args[1])}]"
        if op in _INFIX or op in _CALLS:
            return self._lanewise(value)
        a, *rest = map(self.emit, value.args)
        match op:
            case Op.NOT:
                return (
                    f"~{a}" if value.lanes else f"{a} ^ {ALL_LANES}" if kind is MASK else f"not {a}"
                )
            case Op.SIGNED:
                half = 1 << value.attr - 1
                return f"({a} & {2 * half - 1} ^ {half}) - {half}"
            case Op.CONVERT if value.lanes:
                return f"{a}.astype({kind.name})"
            case Op.CONVERT:
                return f"int({a})" if kind is INT else f"np.{kind.value}({a})"
            case Op.BITCAST:
                return _bitcast(a, first, kind)
            case Op.LIBM:
                return f"libm({value.attr!r}, {', '.join([a, *rest])})"
            case Op.TABLE:
                lookup = f"table({', '.join([self._global(value.attr), *rest])})"
                if not rest:
                    lookup = self._global(table(value.attr))
                return f"{lookup}.take({a})" if value.lanes else f"{lookup}[{a}]"
            case Op.SPLAT:
                return f"splat({a}, {kind.name}, {value.lanes})"
            case Op.ELEMENT:
                return f"{a}[{rest[0]}]" if kind.is_float else f"{a}.item({rest[0]})"
            case Op.SLICE:
                return f"{a}[{rest[0]}:{rest[0]} + {value.lanes}]"
            case Op.INSERT:
                return f"insert({a}, {rest[0]}, {value.args[2].lanes or 1}, {rest[1]})"
            case Op.SHUFFLE:
                return f"{a}.take({self._global(np.array(value.attr))})"
            case Op.SUM:
                # `sum` would add floats pairwise. The zero is where a sum starts.
                return (
                    f"np.add.accumulate({a})[-1] + 0.0"
                    if kind.is_float
                    else f"int(np.add.reduce({a}))"
                )
            case Op.GREATEST:
                return f"{a}[{a}.argmax()]" if kind.is_float else f"{a}.item({a}.argmax())"
        raise NotImplementedError(op)

    def _lanewise(self, value: Value) -> str:
        op, operands = value.op, value.args[1:] if value.op is Op.SELECT else value.args
        lanes = next((arg.kind for arg in operands if arg.lanes), None)
        args = [
            # NumPy takes an array of no dimensions much faster than a number.
            self._global(np.array(arg.attr, lanes.value))
            if lanes and arg.constant is not None and arg in operands
            else self.emit(arg)
            for arg in value.args
        ]
        if op not in _INFIX:
            return (_CALLS if value.lanes or op not in _ON_SCALARS else _ON_SCALARS)[op].format(
                *args
            )
        if value.kind is BOOL and not value.lanes and op in (Op.AND, Op.OR):
            return f" {op.name.lower()} ".join(args)
        expression = f" {_INFIX[op]} ".join(args)
        return f"{expression} & {ALL_LANES}" if value.kind is MASK and op is Op.SHL else expression


def _bitcast(name: str, value: Value, kind: Kind) -> str:
    if kind is MASK:
        return f"from_bytes({name}.tobytes(), 'little')"
    if value.kind is MASK:
        return f"mask_lanes({name})"
    if value.lanes:
        return f"{name}.view({kind.name})"
    if kind is INT:
        return f"int({name}.view(np.uint{value.kind.bits}))"
    return f"np.uint{32 if kind is F32 else 64}({name}).view({kind.name})"


def _stored_word(value: Value) -> Storage | None:
    """The storage of 32-bit words that a value is read straight from, if it is."""
    source = value.args[0] if value.op is Op.ELEMENT else value
    return source.attr if source.op is Op.STATE and source.kind is U32 else None
