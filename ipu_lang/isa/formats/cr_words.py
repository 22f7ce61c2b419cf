"""The layouts of the DS, QF and NX8 constant words that CRs hold, and functions that pack them."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ipu_lang.isa.operands import Field, Packed, pack

PADS = ("zero", "+inf", "-inf")
GROUP_COUNTS = (1, 2, 4, 8)

DS_LAYOUT = (
    Packed("valid elements", Field(7, 0)),
    Packed("groups", Field(9, 8), tuple(map(str, GROUP_COUNTS))),
    Packed("pad", Field(11, 10), PADS),
    Packed("valid groups", Field(15, 12)),
)
QF_LAYOUT = (
    Packed("width", Field(3, 0)),
    Packed("exponent bits", Field(7, 4)),
    Packed("sign bits", Field(11, 8)),
    Packed("dynamic", Field(15, 12), ("no", "yes")),
)
CONSTANT_LAYOUT = (
    Packed("element", Field(7, 0)),
    Packed("scale", Field(15, 8)),
    Packed("exponent bits", Field(19, 16)),
    Packed("sign bits", Field(23, 20)),
)
HALVES_LAYOUT = (Packed("low", Field(15, 0)), Packed("high", Field(31, 16)))


def ds_word(valid: int, groups: int, pad: int, valid_groups: int) -> int:
    code = GROUP_COUNTS.index(groups)
    return pack(DS_LAYOUT, valid_elements=valid, groups=code, pad=pad, valid_groups=valid_groups)


def qf_word(sign: int, exponent: int, width: int, dynamic: int) -> int:
    return pack(QF_LAYOUT, width=width, exponent_bits=exponent, sign_bits=sign, dynamic=dynamic)


def halves_word(low: int, high: int) -> int:
    """Pack two numbers of 16 bits, each signed or not."""
    return pack(HALVES_LAYOUT, low=low & 0xFFFF, high=high & 0xFFFF)


def constant_word(element: int, scale: int, exponent: int, sign: int) -> int:
    """Pack the CR that multiplies by an NX8 element."""
    fields = {"exponent_bits": exponent, "sign_bits": sign}
    return pack(CONSTANT_LAYOUT, element=element, scale=scale, **fields)


def exact_constant(value: float, exponent: int, sign: int) -> int | None:
    """The constant of that format that equals `value`, at the lowest scale, if there is one."""
    found = min(_encodings(value, exponent, sign), default=None)
    return None if found is None else constant_word(found[1], found[0], exponent, sign)


def nearest_constant(value: float) -> int:
    """The constant nearest to a finite number: 8 significant bits, or 7 if it is negative."""
    sign = int(value < 0)
    fraction_bits = 7 - sign
    mantissa, power = math.frexp(abs(value))
    steps = round(mantissa * 2 ** (fraction_bits + 1))
    scale = 126 + power + (steps >> fraction_bits + 1)
    if not value or scale < 0:
        return constant_word(0x80, 0, 1, 0)
    return constant_word(sign << 7 | steps % 2**fraction_bits, min(scale, 255), 1, sign)


def _encodings(value: float, exponent_bits: int, sign_bits: int) -> Iterator[tuple[int, int]]:
    """Each scale and byte that decode to `value`; for zero, at scale 0 only."""
    fraction_bits, top = 8 - exponent_bits - sign_bits, 2**exponent_bits - 1
    mantissa, power = math.frexp(value)
    for byte in range(256):
        down, fraction = byte >> fraction_bits & top, byte % 2**fraction_bits / 2**fraction_bits
        unscaled = math.ldexp(fraction + (down < top), -min(down, top - 1))
        own_mantissa, own_power = math.frexp(-unscaled if sign_bits and byte >> 7 else unscaled)
        scale = 127 + power - own_power if value else 0
        if own_mantissa == mantissa and 0 <= scale <= 255:
            yield scale, byte
