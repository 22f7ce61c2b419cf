"""NX8: rows of small floats that share a scale, from which each exponent counts down.

A row's metadata holds the scale in bits 7:0. For the dynamic format, bit 8 says whether the row
has one exponent bit or two.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ipu_lang.isa.formats.cr_words import CONSTANT_LAYOUT, QF_LAYOUT
from ipu_lang.isa.operands import unpack
from ipu_lang.isa.registers import Scaling
from ipu_lang.isa.values import (
    F32,
    F64,
    I32,
    INT,
    U8,
    Value,
    any_of,
    bitcast,
    bits,
    clamp,
    const,
    convert,
    either,
    greatest,
    maximum,
    minimum,
    select,
    shared,
    tabulated,
    total,
)

SCALING = Scaling(
    "qf",
    0x0148,
    is_legal=lambda qf: Format.of(qf).is_legal,
    decode=lambda codes, qf, meta: decode(codes, Format.of(qf), meta),
)


@dataclass(frozen=True, eq=False)
class Format:
    """The fields of a QF operand."""

    width: Value
    exponent_bits: Value
    sign_bits: Value
    dynamic: Value

    @classmethod
    @shared
    def of(cls, qf: Value) -> Format:
        return cls(*unpack(qf, QF_LAYOUT))

    @classmethod
    @shared
    def of_constant(cls, cr: Value) -> Format:
        _, _, exponent_bits, sign_bits = unpack(cr, CONSTANT_LAYOUT)
        return cls(const(8), exponent_bits, sign_bits, const(0))

    @cached_property
    def is_legal(self) -> Value:
        w, e, s = self.width, self.exponent_bits, self.sign_bits
        static = self.dynamic.eq(0) & (e >= 1) & (e <= 7) & (s <= 1) & (w >= e + s) & (w <= 8)
        return static | self.dynamic.eq(1) & w.eq(8) & s.eq(1)

    def exponent_bits_for(self, split: Value) -> Value:
        return either(self.dynamic.eq(0), self.exponent_bits, split + 1)


@shared
def decode(codes: Value, format: Format, meta: Value) -> Value:
    """The elements of a row, or one of them, rounded to binary32."""
    return _doubled(codes, format, meta) * convert(_power_of_two((meta & 0xFF) - 128), F32)


def decode_constant(cr: Value) -> Value:
    """The element in bits 7:0 of a CR, with the scale and format beside it, unrounded."""
    code, scale, _, _ = unpack(cr, CONSTANT_LAYOUT)
    doubled = _doubled(code, Format.of_constant(cr), const(0))
    return convert(doubled, F64) * _power_of_two(scale - 128)


def _doubled(codes: Value, format: Format, meta: Value) -> Value:
    # Apart, so that all that a static format implies is computed once, outside a loop.
    static = tabulated(_element_value, codes, format.width, format.exponent_bits, format.sign_bits)
    dynamic = tabulated(_element_value, codes, 8, bits(meta, 8, 8) + 1, 1)
    return either(format.dynamic.eq(0), static, dynamic)


def _element_value(codes: Value, width: Value, exponent_bits: Value, sign_bits: Value) -> Value:
    """What an element is worth at a scale of two, where no step below is subnormal or inexact.

    With its exponent negated, an element is an ordinary small float. Read as if it were normal, a
    subnormal one is `u / 2 + x / 2`, where `u` is the least normal number.
    """
    fraction_field = 8 - sign_bits - exponent_bits
    top = (1 << exponent_bits) - 1
    used = (0xFF >> sign_bits) & (0xFF00 >> width)
    fraction = used & ((1 << fraction_field) - 1)
    fields = codes & fraction | (-1 - codes) & (used - fraction)
    as_normal = bitcast((fields << (23 - fraction_field)) + ((128 - top) << 23), F32)
    value = minimum(as_normal, as_normal + as_normal - bitcast((129 - top) << 23, F32))
    return bitcast(bitcast(value, I32) | (codes << 24) & (0 - (sign_bits << 31)), F32)


def _power_of_two(exponent: Value) -> Value:
    return bitcast((exponent + 1023) << 52, F64)


@dataclass(frozen=True, eq=False)
class Row:
    codes: Value
    meta: Value
    saturated: Value


def encode(values: Value, active: Value, format: Format) -> Row:
    """A row for the `active` lanes of binary32 `values`, none of which may be NaN."""
    word = bitcast(values, I32)
    exponent, significand = bits(word, 30, 23), bits(word, 22, 0) | 1 << 23
    infinite = exponent.eq(255)
    counted = active & ~infinite
    scale = greatest(select(counted, exponent, 0))
    below = maximum(scale - exponent, 0)
    split = either(format.dynamic.eq(0), 0, _split(significand, below, counted))

    exponent_bits = format.exponent_bits_for(split)
    fraction_bits = format.width - exponent_bits - format.sign_bits
    top, hidden = (1 << exponent_bits) - 1, 1 << fraction_bits
    zero, largest = top << fraction_bits, hidden - 1

    normal = below < top
    dropped = clamp(below - top + 1, 0, 26) + (23 - fraction_bits)
    rounded = _round_half_up(significand, minimum(dropped, 26))
    carried = rounded >= select(normal, hidden * 2, hidden)
    level = minimum(below, top)
    code = (select(carried, level - 1, level) << fraction_bits) | rounded & largest

    too_large = infinite | carried & below.eq(0)
    too_small = (word < 0) & word.ne(-(2**31)) & format.sign_bits.eq(0)
    code = select(too_small | ~active, zero, select(too_large, largest, code))
    sign = select(active & (word < 0), format.sign_bits << 7, 0)
    codes = convert(code << (8 - format.width) | sign, U8)
    return Row(codes, scale + split * 256, any_of(active & (too_large | too_small)))


def _split(significand: Value, below: Value, counted: Value) -> Value:
    """1 if a second exponent bit gains the small lanes more than it costs the largest."""
    wide, depth = convert(significand, INT), convert(minimum(below, 8), INT)

    def loss(kept_bits: Value, shift: Value, lanes: Value) -> Value:
        coarse, fine = wide & (2 << kept_bits) - 1, wide & (1 << kept_bits) - 1
        return total(
            select(lanes & counted, _round_half_up(coarse * coarse - fine * fine, shift), 0)
        )

    cost = loss(const(17), const(34), below.eq(0))
    gain = loss(depth + 15, depth * 2 + 32, (below >= 3) & (below <= 8))
    return select(gain >= cost * 4, 1, 0)


def _round_half_up(value: Value, dropped: Value) -> Value:
    return (value + (1 << (dropped - 1))) >> dropped
