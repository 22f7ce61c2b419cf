"""The text of LLVM IR: types, constants, and a few helper functions."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from ipu_lang.isa.ops import Kind, Op
from ipu_lang.isa.values import BOOL, F32, F64, LANES

LIKELY = '!prof !{!"branch_weights", i32 200, i32 1}'
RARELY_FAILS = '!prof !{!"branch_weights", i32 1000000, i32 1}'


def type_of(kind: Kind, lanes: int = 0) -> str:
    scalar = {F32: "float", F64: "double"}.get(kind) or f"i{kind.bits}"
    return f"<{lanes} x {scalar}>" if lanes else scalar


def size_of(kind: Kind, lanes: int = 0) -> int:
    """Count the bytes that LLVM stores, where a truth value takes a bit."""
    return -(-kind.bits * max(lanes, 1) // 8)


def comparison(op: Op, kind: Kind) -> str:
    if kind.is_float:
        return "fcmp une" if op is Op.NE else f"fcmp o{op.name.lower()}"
    sign = "" if op in (Op.EQ, Op.NE) else "s" if kind.is_signed else "u"
    return f"icmp {sign}{op.name.lower()}"


def literal(number: float, kind: Kind) -> str:
    if not kind.is_float:
        return str(bool(number)).lower() if kind is BOOL else str(int(number))
    if kind is F32:
        (number,) = struct.unpack("f", struct.pack("f", number))
    return f"0x{struct.pack('>d', number).hex()}"


def vector_literal(numbers: Iterable[float], kind: Kind) -> str:
    return f"<{', '.join(f'{type_of(kind)} {literal(number, kind)}' for number in numbers)}>"


def lane_by_lane(name: str, scalars: int) -> str:
    """The symbol is not the C name, or LLVM would swap in what it takes for the same function."""
    leading = "".join(f"double %a{i}, " for i in range(scalars))
    return f"""
declare double @libm.{name}({"double, " * scalars}double)
define private void @each.{name}({leading}ptr %lanes) noinline {{
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %lane = getelementptr double, ptr %lanes, i64 %i
  %x = load double, ptr %lane
  %y = call double @libm.{name}({leading}double %x)
  store double %y, ptr %lane
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, {LANES}
  br i1 %more, label %loop, label %done
done:
  ret void
}}"""


ORDERED_SUM = """
define private double @sum(ptr %lanes, i64 %count) noinline {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %before = phi double [0.0, %entry], [%after, %loop]
  %lane = getelementptr double, ptr %lanes, i64 %i
  %x = load double, ptr %lane
  %after = fadd double %before, %x
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret double %after
}"""
