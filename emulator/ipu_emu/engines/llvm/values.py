"""LLVM IR generation for value graphs, on whole vectors.

Nothing here is undefined for any input: indices are clamped and shift counts are masked. So no
word, however it was made, can reach outside a buffer, and any value may be computed early.
"""

from __future__ import annotations

import math
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ipu_emu.engines.emitter import Emitter
from ipu_emu.engines.llvm.cpu import Cpu
from ipu_emu.engines.llvm.syntax import (
    LIKELY,
    ORDERED_SUM,
    comparison,
    lane_by_lane,
    literal,
    size_of,
    type_of,
    vector_literal,
)
from ipu_emu.engines.numpy.codegen import table
from ipu_lang.isa.ops import COMPARISONS, Kind, Op
from ipu_lang.isa.registers import Storage
from ipu_lang.isa.values import (
    BOOL,
    F16,
    F32,
    F64,
    I32,
    INT,
    U16,
    Value,
    bitcast,
    convert,
    element,
    finite,
    is_nan,
    minimum,
    scalar_kind,
    select,
    splat,
)

_WIDEST_REGISTER = 16
"""In lanes of 32 bits."""
_INTEGER_OPS = {Op.ADD: "add", Op.SUB: "sub", Op.MUL: "mul", Op.AND: "and", Op.OR: "or"}
_REDUCTIONS = {Op.SUM: "add", Op.ANY: "or", Op.ALL: "and"}
_FLOAT_OPS = {Op.ADD: "fadd", Op.SUB: "fsub", Op.MUL: "fmul", Op.DIV: "fdiv"}


class LlvmValue(NamedTuple):
    """An SSA name or a constant; or, for a vector that is left in memory, its address."""

    text: str
    in_memory: bool = False


class ValueEmitter(Emitter[LlvmValue]):
    """Appends to `lines`, in the block named `block`."""

    def __init__(self, cpu: Cpu) -> None:
        super().__init__()
        self.cpu = cpu
        self.lines: list[str] = []
        self.block = "entry"
        self.storages: dict[Storage, str] = {}
        """The name of the pointer to each storage that has been used."""
        self.scratch: dict[tuple[int, int], str] = {}
        self.scratch_in_use: Counter[int] = Counter()
        self.definitions: dict[str, str] = {}
        """What the module needs beside its function, by name."""
        self.libm: set[str] = set()
        self.unlikely_arms = 0
        """How many of the branches around the current block are on their unlikely side."""
        self._names = 0

    # ---- Instructions

    def name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def let(self, instruction: str) -> str:
        name = f"%{self.name()}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def label(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self.block = block

    def call(self, result: str, intrinsic: str, *args: tuple[str, str]) -> str:
        """LLVM works out the overload of an intrinsic from the types in the call."""
        passed = ", ".join(f"{kind} {text}" for kind, text in args)
        return self.let(f"call {result} @llvm.{intrinsic}({passed})")

    def loaded(self, value: Value) -> str:
        operand = self.emit(value)
        if operand.in_memory:
            return self.let(f"load {type_of(value.kind, value.lanes)}, ptr {operand.text}, align 1")
        return operand.text

    def pointer(self, storage: Storage) -> str:
        return self.storages.setdefault(storage, f"%s{len(self.storages)}")

    def offset(self, base: str, kind: Kind, index: Value, last: int) -> str:
        at = self.loaded(index)
        if index.constant is None:
            at = self._at_most(at, last)
        elif not 0 <= index.constant <= last:
            raise IndexError(f"a behaviour reaches element {index.constant}; the last is {last}")
        return self.let(f"getelementptr {type_of(kind)}, ptr {base}, i64 {at}")

    def store(self, value: Value, kind: Kind, address: str) -> None:
        text = self._as(value, kind, value.lanes)
        self.lines.append(f"store {type_of(kind, value.lanes)} {text}, ptr {address}, align 1")

    def allocas(self) -> list[str]:
        return [
            f"{name} = alloca [{size} x i8], align 64" for (size, _), name in self.scratch.items()
        ]

    def _at_most(self, index: str, last: int) -> str:
        return self.call("i64", "umin", ("i64", index), ("i64", str(last)))

    def _scratch(self, size: int) -> str:
        """Stack space that lasts until `scratch_in_use` is cleared."""
        self.scratch_in_use[size] += 1
        return self.scratch.setdefault((size, self.scratch_in_use[size]), f"%t{len(self.scratch)}")

    def _copy(self, vector: Value, lanes: int = 0) -> str:
        address = self._scratch(size_of(vector.kind, lanes or vector.lanes))
        self.store(vector, vector.kind, address)
        return address

    def _address(self, vector: Value) -> str:
        operand = self.emit(vector)
        return operand.text if operand.in_memory else self._copy(vector)

    def _as(self, value: Value, kind: Kind, lanes: int) -> str:
        """A value as an operand of the given type, which a scalar is cut or spread to fit."""
        if value.constant is not None:
            number = literal(value.constant, kind)
            return f"splat ({type_of(kind)} {number})" if lanes else number
        if value.lanes:
            return self.loaded(value)
        text = self._resize(self.loaded(value), value.kind, kind, 0)
        if not lanes:
            return text
        one = self.let(f"insertelement {type_of(kind, 1)} poison, {type_of(kind)} {text}, i64 0")
        return self._shuffle(one, type_of(kind, 1), f"<{lanes} x i32> zeroinitializer")

    def _shuffle(self, text: str, vector_type: str, indices: str) -> str:
        return self.let(f"shufflevector {vector_type} {text}, {vector_type} poison, {indices}")

    def _picked(self, text: str, vector_type: str, lanes: Sequence[int]) -> str:
        indices = f"{type_of(I32, len(lanes))} {vector_literal(lanes, I32)}"
        return self._shuffle(text, vector_type, indices)

    def _resize(self, text: str, source: Kind, kind: Kind, lanes: int) -> str:
        if source.bits == kind.bits and source.is_float == kind.is_float:
            return text
        if source.is_float:
            how = "fptosi" if not kind.is_float else "fpext" if kind is F64 else "fptrunc"
        elif kind.is_float:
            how = "sitofp" if source.is_signed else "uitofp"
        else:
            how = "trunc" if kind.bits < source.bits else "sext" if source.is_signed else "zext"
        return self.let(f"{how} {type_of(source, lanes)} {text} to {type_of(kind, lanes)}")

    # ---- Values

    def needed_by_both(self, a: Value, b: Value) -> Sequence[Value]:
        # Where a product and its mask are in one block, they become one masked instruction.
        if a.op is Op.MUL and b.op is Op.SELECT and b.args[1] is a:
            return a.args
        return super().needed_by_both(a, b)

    def branch(self, value: Value) -> LlvmValue:
        condition, *sides = value.args
        in_memory = _is_usually_a_view(value)
        blocks, join, incoming = (self.name(), self.name()), self.name(), []
        test = self.loaded(condition)
        self.lines.append(f"br i1 {test}, label %{blocks[0]}, label %{blocks[1]}, {LIKELY}")
        for is_unlikely, (block, side) in enumerate(zip(blocks, sides, strict=True)):
            self.label(block)
            self.unlikely_arms += is_unlikely
            with self.arm():
                text = self._address(side) if in_memory else self._as(side, value.kind, value.lanes)
            self.unlikely_arms -= is_unlikely
            incoming.append(f"[{text}, %{self.block}]")
            self.lines.append(f"br label %{join}")
        self.label(join)
        result = "ptr" if in_memory else type_of(value.kind, value.lanes)
        return LlvmValue(self.let(f"phi {result} {', '.join(incoming)}"), in_memory)

    def compute(self, value: Value) -> LlvmValue:
        kind, args = value.kind, value.args
        match value.op:
            case Op.STATE:
                address = self.pointer(value.attr)
            case Op.SLICE:
                address = self.offset(
                    self._address(args[0]), kind, args[1], args[0].lanes - value.lanes
                )
            case Op.INSERT:
                address, last = self._copy(args[0]), value.lanes - max(args[2].lanes, 1)
                self.store(args[2], kind, self.offset(address, kind, args[1], last))
            case Op.CONCAT:
                address = self._copy(args[0], value.lanes)
                tail = self.let(
                    f"getelementptr {type_of(kind)}, ptr {address}, i64 {args[0].lanes}"
                )
                self.store(args[1], kind, tail)
            case Op.LIBM:
                address = self._libm(value)
            case Op.BITCAST if value.lanes and self.emit(args[0]).in_memory:
                return self.emit(args[0])
            case _:
                return LlvmValue(self._in_registers(value))
        return LlvmValue(address, in_memory=True)

    def _in_registers(self, value: Value) -> str:
        op, kind, lanes, args = value.op, value.kind, value.lanes, value.args
        result = type_of(kind, lanes)
        match op:
            case Op.CONST:
                return vector_literal(value.attr, kind) if lanes else literal(value.attr, kind)
            case Op.SPLAT:
                return self._as(args[0], kind, lanes)
            case Op.SELECT:
                test = f"{type_of(BOOL, args[0].lanes)} {self.loaded(args[0])}"
                a, b = (self._as(arg, kind, lanes) for arg in args[1:])
                return self.let(f"select {test}, {result} {a}, {result} {b}")
            case Op.ELEMENT:
                return self._element(args[0], args[1])
            case Op.TABLE:
                return self._tabulated(value)
            case Op.CONVERT if args[0].kind is F16:
                return self._widened(args[0])
            case Op.SUM if kind.is_float:
                self.definitions["sum"] = ORDERED_SUM
                return self.let(f"call double @sum(ptr {self._copy(args[0])}, i64 {args[0].lanes})")
            case Op.ALL | Op.ANY if (tested := _tested_floats(value)) is not None:
                return self._reduced_unless_finite(value, tested)
        if len(args) == 2:
            return self._binary(value)
        source, text = type_of(args[0].kind, args[0].lanes), self.loaded(args[0])
        match op:
            case Op.NOT:
                return self.let(f"xor {result} {text}, {'splat (i1 true)' if lanes else -1}")
            case Op.SIGNED:
                low = self.let(f"trunc i64 {text} to i{value.attr}")
                return self.let(f"sext i{value.attr} {low} to i64")
            case Op.CONVERT:
                return self._resize(text, args[0].kind, kind, lanes)
            case Op.BITCAST if not lanes and args[0].kind is F32:
                return self.let(f"zext i32 {self.let(f'bitcast float {text} to i32')} to i64")
            case Op.BITCAST if not lanes and kind is F32:
                return self.let(f"bitcast i32 {self.let(f'trunc i64 {text} to i32')} to float")
            case Op.BITCAST:
                return self.let(f"bitcast {source} {text} to {result}")
            case Op.FINITE:
                return self._finite(text, args[0].kind, lanes)
            case Op.SQRT | Op.RINT:
                return self.call(result, op.name.lower(), (result, text))
            case Op.SHUFFLE:
                return self._picked(text, source, value.attr)
            case Op.SUM | Op.ANY | Op.ALL:
                return self.call(result, f"vector.reduce.{_REDUCTIONS[op]}", (source, text))
            case Op.GREATEST:
                return self._greatest(args[0], source, text)
        raise NotImplementedError(op)

    def _binary(self, value: Value) -> str:
        op, lanes = value.op, value.lanes
        kind = next((arg.kind for arg in value.args if arg.lanes), value.args[0].kind)
        operands = type_of(kind, lanes)
        left, right = value.args
        if op is Op.SHL or op is Op.SHR:
            right &= kind.bits - 1
        a, b = self._as(left, kind, lanes), self._as(right, kind, lanes)
        if op is Op.MIN or op is Op.MAX:
            less = self.let(f"{comparison(Op.LT, kind)} {operands} {a}, {b}")
            a, b = (a, b) if op is Op.MIN else (b, a)
            return self.let(f"select {type_of(BOOL, lanes)} {less}, {operands} {a}, {operands} {b}")
        if op in COMPARISONS:
            how = comparison(op, kind)
        elif op is Op.SHL or op is Op.SHR:
            how = "shl" if op is Op.SHL else "ashr" if kind.is_signed else "lshr"
        else:
            how = (_FLOAT_OPS if kind.is_float else _INTEGER_OPS)[op]
        return self.let(f"{how} {operands} {a}, {b}")

    def _element(self, vector: Value, index: Value) -> str:
        kind = vector.kind
        if index.constant is not None and not self.emit(vector).in_memory:
            source = f"{type_of(kind, vector.lanes)} {self.loaded(vector)}"
            text = self.let(f"extractelement {source}, i64 {index.constant}")
        else:
            address = self.offset(self._address(vector), kind, index, vector.lanes - 1)
            text = self.let(f"load {type_of(kind)}, ptr {address}, align 1")
        return self._resize(text, kind, scalar_kind(kind), 0)

    def _tabulated(self, value: Value) -> str:
        codes, *parameters = value.args
        if codes.lanes:  # a few operations on whole vectors beat a gather
            return self.loaded(value.attr(convert(codes, I32), *parameters))
        if parameters:
            return self.loaded(element(value.attr(splat(codes, I32, 1), *parameters), 0))
        contents = vector_literal(table(value.attr).tolist(), F32)
        name = f"@table{zlib.crc32(contents.encode())}"
        self.definitions[name] = f"{name} = private constant <256 x float> {contents}"
        return self.let(f"load float, ptr {self.offset(name, F32, codes, 255)}")

    def _widened(self, halves: Value) -> str:
        """Convert binary16 to binary32. Everywhere else, LLVM sees such lanes as integers."""
        if self.cpu.converts_binary16:
            floats, integers = f"<{halves.lanes} x half>", type_of(F16, halves.lanes)
            text = self.let(f"bitcast {integers} {self.loaded(halves)} to {floats}")
            return self.let(f"fpext {floats} {text} to {type_of(F32, halves.lanes)}")
        word = convert(bitcast(halves, U16), I32)
        fields = (word & 0x7FFF) << 13
        as_normal = bitcast(fields + (112 << 23), F32)
        ordinary = bitcast(minimum(as_normal, as_normal + as_normal - 2.0**-14), I32)
        magnitude = select(fields < 31 << 23, ordinary, fields | 255 << 23)
        return self.loaded(bitcast(magnitude | (word << 16) & -(2**31), F32))

    def _finite(self, text: str, kind: Kind, lanes: int) -> str:
        difference = self.let(f"fsub {type_of(kind, lanes)} {text}, {text}")
        return self.let(f"fcmp ord {type_of(kind, lanes)} {difference}, {difference}")

    def _reduced_unless_finite(self, reduction: Value, vector: Value) -> str:
        """Skip an `ALL` that is true, or an `ANY` that is false, if `vector` is finite."""
        is_finite = self._is_surely_finite(vector)
        before, each_lane, join = self.block, self.name(), self.name()
        self.lines.append(f"br i1 {is_finite}, label %{join}, label %{each_lane}, {LIKELY}")
        self.label(each_lane)
        with self.arm():
            truths = type_of(BOOL, vector.lanes), self.loaded(reduction.args[0])
        exact = self.call("i1", f"vector.reduce.{_REDUCTIONS[reduction.op]}", truths)
        self.lines.append(f"br label %{join}")
        usual, last = literal(reduction.op is Op.ALL, BOOL), self.block
        self.label(join)
        return self.let(f"phi i1 [{usual}, %{before}], [{exact}, %{last}]")

    def _is_surely_finite(self, vector: Value) -> str:
        """A finite sum of products has finite factors. Computing one beats joining masks."""
        whole, text = type_of(F32, vector.lanes), self.loaded(vector)
        width = math.gcd(vector.lanes, _WIDEST_REGISTER)
        narrow, starts = type_of(F32, width), range(0, vector.lanes, width)
        terms = [self._picked(text, whole, range(at, at + width)) for at in starts]
        while len(terms) > 2:  # from the front, which makes a tree and not a chain
            terms = [*terms[3:], self.call(narrow, "fmuladd", *((narrow, t) for t in terms[:3]))]
        total = self.let(f"fadd {narrow} {terms[0]}, {terms[-1]}")
        truths = type_of(BOOL, width), self._finite(total, F32, width)
        return self.call("i1", "vector.reduce.and", truths)

    def _greatest(self, vector: Value, vector_type: str, text: str) -> str:
        kind, lanes = vector.kind, vector.lanes
        if not kind.is_float:
            largest = self.call(type_of(kind), "vector.reduce.smax", (vector_type, text))
            return self._resize(largest, kind, INT, 0)
        largest = self.call(f"nnan {type_of(kind)}", "vector.reduce.fmax", (vector_type, text))
        # That is either zero if there are both, so fetch the first lane that equals it.
        one = self.let(f"insertelement {type_of(kind, 1)} poison, {type_of(kind)} {largest}, i64 0")
        everywhere = self._shuffle(one, type_of(kind, 1), f"<{lanes} x i32> zeroinitializer")
        equal = self.let(f"fcmp oeq {vector_type} {text}, {everywhere}")
        matches = self.let(f"bitcast {type_of(BOOL, lanes)} {equal} to i{lanes}")
        first = self.call(f"i{lanes}", "cttz", (f"i{lanes}", matches), ("i1", "false"))
        index = self.let(f"trunc i{lanes} {first} to i64")
        index = self._at_most(index, lanes - 1)
        address = self.let(
            f"getelementptr {type_of(kind)}, ptr {self._address(vector)}, i64 {index}"
        )
        return self.let(f"load {type_of(kind)}, ptr {address}, align 1")

    def _libm(self, value: Value) -> str:
        *scalars, vector = value.args
        name, address = value.attr, self._copy(vector)
        self.libm.add(name)
        self.definitions[name] = lane_by_lane(name, len(scalars))
        leading = "".join(f"double {self.loaded(scalar)}, " for scalar in scalars)
        self.lines.append(f"call void @each.{name}({leading}ptr {address})")
        return address


def _is_usually_a_view(value: Value) -> bool:
    return _is_usually_a_view(value.args[1]) if value.op is Op.EITHER else value.op is Op.SLICE


def _tested_floats(reduction: Value) -> Value | None:
    """Give `x` of `all_of(finite(x))`, `all_of(x.eq(x))` or `any_of(some & is_nan(x))`."""
    [truths] = reduction.args
    test = truths.args[-1] if truths.op is Op.AND else truths
    if not test.lanes or not test.args or (x := test.args[0]).kind is not F32:
        return None
    if reduction.op is Op.ALL:
        return x if truths is finite(x) or truths is x.eq(x) else None
    return x if truths.op is Op.AND and test is is_nan(x) else None
