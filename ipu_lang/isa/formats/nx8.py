"""NX8: rows of small floats that share a scale, from which each exponent counts down.

A row's metadata holds the scale in bits 7:0. For the dynamic format, bit 8 says whether the row
has one exponent bit or two.
"""

from __future__ import annotations

from functools import cached_property, partial
from typing import NamedTuple

from ipu_lang.isa.formats.cr_words import CONSTANT_LAYOUT, QF_LAYOUT
from ipu_lang.isa.operands import unpack
from ipu_lang.isa.registers import Scaling
from ipu_lang.isa.subroutines import call
from ipu_lang.isa.values import (
    F16,
    F32,
    F64,
    FALSE,
    I8,
    I32,
    U8,
    U16,
    Value,
    all_of,
    any_of,
    bitcast,
    bits,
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
from ipu_lang.records import record

SCALING = Scaling(
    "qf",
    0x0148,
    is_legal=lambda qf: Format.of(qf).is_legal,
    decode=lambda codes, qf, meta: decode(codes, qf, meta),
)

_BINARY16_EXPONENT_BITS = 4
"""With five, the largest elements would be infinities and NaNs."""
_NOT_COUNTED = -(2**31)
"""A magnitude that is too far below any scale to affect it, or the split."""
_INFINITY = 0x7F80_0000


@record(eq=False)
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
        return select(self.dynamic.eq(0), self.exponent_bits, split + 1)


def decode(codes: Value, qf: Value, meta: Value) -> Value:
    """The elements of a row, or one of them, rounded to binary32."""
    return tabulated(_decoded, codes, qf, meta)


def decode_constant(cr: Value) -> Value:
    """The element in bits 7:0 of a CR, with the scale and format beside it, unrounded."""
    code, scale, exponent_bits, sign_bits = unpack(cr, CONSTANT_LAYOUT)
    doubled = tabulated(_element_value, code, 8, exponent_bits, sign_bits)
    return convert(doubled, F64) * _power_of_two(scale - 128)


@shared
def _decoded(codes: Value, qf: Value, meta: Value) -> Value:
    """The three ways give the same bits. On a row, the first two take half the work of the last."""
    format, scale, split = Format.of(qf), meta & 0xFF, bits(meta, 8, 8)
    doubled = _element_value(codes, format.width, format.exponent_bits_for(split), format.sign_bits)
    general = doubled * convert(_power_of_two(scale - 128), F32)
    if codes.lanes == 1:
        return general
    # Apart, so that all that a static format implies is computed once, outside a loop.
    static = _Binary16.of(format.width, format.exponent_bits, format.sign_bits)
    one_bit, two_bits = (_Binary16.of(const(8), const(count), const(1)) for count in (1, 2))
    dynamic = _Binary16(*map(partial(select, split.eq(0)), one_bit, two_bits))
    is_narrow = format.dynamic.eq(0) & (format.exponent_bits <= _BINARY16_EXPONENT_BITS)
    return either(
        is_narrow & static.fits(scale),
        static.decode(codes, scale),
        either(format.dynamic.ne(0) & dynamic.fits(scale), dynamic.decode(codes, scale), general),
    )


class _Binary16(NamedTuple):
    """With its exponent negated and its fields shifted, an element is a binary16.

    CPUs convert those quickly, subnormal ones included.
    """

    shift: Value
    kept: Value
    negated: Value
    excess: Value
    """Added to a row's scale, it gives the exponent field of the factor for that row."""

    @classmethod
    def of(cls, width: Value, exponent_bits: Value, sign_bits: Value) -> _Binary16:
        fraction_field, fraction, exponent = _fields(width, exponent_bits, sign_bits)
        shift = 10 - fraction_field
        kept = fraction << shift | sign_bits << 15
        return cls(shift, kept, exponent << shift, 16 - (1 << exponent_bits))

    def fits(self, scale: Value) -> Value:
        """Whether the factor is a normal binary32."""
        return (scale + self.excess >= 1) & (scale + self.excess <= 254)

    def decode(self, codes: Value, scale: Value) -> Value:
        word = convert(convert(codes, I8), U16) << self.shift
        halves = bitcast(word & self.kept | (0xFFFF - word) & self.negated, F16)
        return convert(halves, F32) * bitcast((scale + self.excess) << 23, F32)


def _element_value(codes: Value, width: Value, exponent_bits: Value, sign_bits: Value) -> Value:
    """What an element is worth at a scale of two, where no step below is subnormal or inexact.

    With its exponent negated, an element is an ordinary small float. Read as if it were normal, a
    subnormal one is `u / 2 + x / 2`, where `u` is the least normal number.
    """
    fraction_field, fraction, exponent = _fields(width, exponent_bits, sign_bits)
    top = (1 << exponent_bits) - 1
    fields = codes & fraction | (-1 - codes) & exponent
    as_normal = bitcast((fields << (23 - fraction_field)) + ((128 - top) << 23), F32)
    value = minimum(as_normal, as_normal + as_normal - bitcast((129 - top) << 23, F32))
    return bitcast(bitcast(value, I32) | (codes << 24) & (0 - (sign_bits << 31)), F32)


def _fields(width: Value, exponent_bits: Value, sign_bits: Value) -> tuple[Value, Value, Value]:
    """The number of bits below a byte's exponent, and the masks of its fraction and exponent."""
    fraction_field = 8 - sign_bits - exponent_bits
    used = (0xFF >> sign_bits) & (0xFF00 >> width)
    fraction = used & ((1 << fraction_field) - 1)
    return fraction_field, fraction, used - fraction


def _power_of_two(exponent: Value) -> Value:
    return bitcast((exponent + 1023) << 52, F64)


@record(eq=False)
class Row:
    codes: Value
    meta: Value
    saturated: Value


def encode(values: Value, active: Value, qf: Value) -> Row:
    """A row for the `active` lanes of binary32 `values`, none of which may be NaN."""
    return Row(*call(_encoded, values, active, all_of(active), qf))


def _encoded(values: Value, active: Value, are_all_active: Value, qf: Value) -> tuple[Value, ...]:
    format, word = Format.of(qf), bitcast(values, I32)
    magnitude = word & 0x7FFF_FFFF
    magnitude = either(are_all_active, magnitude, select(active, magnitude, _NOT_COUNTED))
    is_negative = either(are_all_active, word, select(active, word, 0)) < 0

    largest = greatest(magnitude)
    is_finite, finite = largest < _INFINITY, select(magnitude < _INFINITY, magnitude, _NOT_COUNTED)
    scale = maximum(either(is_finite, largest, greatest(finite)) >> 23, 0)
    split = either(format.dynamic.eq(0), 0, _split(either(is_finite, magnitude, finite), scale))

    exponent_bits = format.exponent_bits_for(split)
    fraction_bits = format.width - exponent_bits - format.sign_bits
    # The greatest magnitude that does not round up to the next scale.
    limit = (scale << 23) + (0x7F_FFFF - (1 << (22 - fraction_bits)))
    rounded = _rounded(minimum(magnitude, limit), scale + 2 - (1 << exponent_bits), fraction_bits)

    is_signed = format.sign_bits.ne(0)
    too_small = is_negative & magnitude.ne(0) & ~is_signed
    rounded = either(are_all_active & is_signed, rounded, select(active & ~too_small, rounded, 0))
    fields = convert(rounded, U8) << (8 - format.width)
    _, fraction, exponent = _fields(format.width, exponent_bits, format.sign_bits)
    codes = fields & fraction | (0xFF - fields) & exponent
    codes = select(is_negative, codes | format.sign_bits << 7, codes)
    saturated = (largest > limit) | either(is_signed, FALSE, any_of(too_small))
    return codes, scale + split * 256, saturated


def _rounded(magnitude: Value, least_exponent: Value, fraction_bits: Value) -> Value:
    """The exponent and fraction of an ordinary small float, with ties rounded up."""
    above = (magnitude >> 23) - least_exponent
    level = maximum(above, 0)
    first_dropped = minimum(level - above + (22 - fraction_bits), 25)
    # The hidden bit, and any carry, add to the exponent.
    significand = magnitude & 0x7F_FFFF | 1 << 23
    return (level << fraction_bits) + _round_half_up(significand, first_dropped)


def _split(magnitude: Value, scale: Value) -> Value:
    """1 if a second exponent bit gains the small lanes four times what it costs the largest.

    A lane's squared error changes by `(2**bit + rest)**2 - rest**2` if `bit` is set in it, where
    `rest` is the bits below. That is a multiple of `2**bit`, and so fits in 32 bits without it.
    """
    significand, depth = magnitude & 0x7F_FFFF | 1 << 23, minimum(scale - (magnitude >> 23), 9)
    bit = 1 << select(depth.eq(0), 17, depth + 15)
    change = _round_half_up(bit + ((significand & bit - 1) << 1), depth + 16)
    change = select((significand & bit).ne(0), change, 0)
    balance = total(select(depth.eq(0), change * -4, select(depth >= 3, change, 0)))
    return select(balance >= 0, 1, 0)


def _round_half_up(value: Value, first_dropped: Value) -> Value:
    """Drop the bits from `first_dropped` down."""
    return ((value >> first_dropped) + 1) >> 1
