"""Eight-bit floats: a sign, `exponent_bits`, and a fraction in the bits that are left."""

from __future__ import annotations

import math

from ipu_lang.isa.registers import Mode
from ipu_lang.isa.values import (
    F16,
    F32,
    I8,
    I32,
    U8,
    U16,
    Value,
    bitcast,
    convert,
    select,
    tabulated,
)
from ipu_lang.records import record


@record
class Fp8:
    exponent_bits: int
    largest: int
    """The code of the largest finite value. Those above it are NaN."""
    infinity: bool = False
    """Whether the code after `largest` is infinity instead."""

    @classmethod
    def saturating(cls, exponent_bits: int) -> Fp8:
        """The format in which the highest exponent means NaN, whatever the fraction."""
        return cls(exponent_bits, 0x7F - (1 << (7 - exponent_bits)))

    @property
    def fraction_bits(self) -> int:
        return 7 - self.exponent_bits

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def one(self) -> int:
        """The code of 1.0, which is subnormal when there is a single exponent bit."""
        return self.bias << self.fraction_bits or 1 << (self.fraction_bits - 1)

    def magnitude(self, code: int) -> float:
        """The value of a positive, finite code."""
        exponent, fraction = divmod(code, 1 << self.fraction_bits)
        significand = fraction + (1 << self.fraction_bits if exponent else 0)
        return math.ldexp(significand, max(exponent, 1) - self.bias - self.fraction_bits)

    def mode(self, name: str, doc: str) -> Mode:
        return Mode(name, doc, U8, F32, self)

    def __call__(self, codes: Value) -> Value:
        fits_binary16 = self.exponent_bits <= 5
        return tabulated(self._through_binary16 if fits_binary16 else self._decode, codes)

    def _through_binary16(self, codes: Value) -> Value:
        """The same as `_decode` in half the work, as CPUs convert binary16."""
        shift = 10 - self.fraction_bits
        word = convert(convert(codes, I8), U16) << shift
        magnitude = word & 0x7F << shift
        halves = select(magnitude > self.largest << shift, 0x7E00, magnitude)
        if self.infinity:
            halves = select(magnitude.eq(self.largest + 1 << shift), 0x7C00, halves)
        return convert(bitcast(halves | word & 0x8000, F16), F32) * 2.0 ** (15 - self.bias)

    def _decode(self, codes: Value) -> Value:
        magnitude = codes & 0x7F
        normal = (magnitude << (23 - self.fraction_bits)) + ((127 - self.bias) << 23)
        subnormal = convert(magnitude, F32) * 2.0 ** (1 - self.bias - self.fraction_bits)
        value = select(magnitude < 1 << self.fraction_bits, subnormal, bitcast(normal, F32))
        value = select(magnitude > self.largest, math.nan, value)
        if self.infinity:
            value = select(magnitude.eq(self.largest + 1), math.inf, value)
        return bitcast(bitcast(value, I32) | (codes << 24) & -(2**31), F32)
