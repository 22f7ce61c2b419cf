"""The CR word that makes a multiply use a given number, in any revision and mode."""

from __future__ import annotations

import math
import struct

from ipu_lang.isa.formats.cr_words import exact_constant
from ipu_lang.isa.formats.fp8 import Fp8
from ipu_lang.isa.registers import Mode
from ipu_lang.isa.revision import Revision

_NX8_FORMATS = (*((exponent, 1) for exponent in range(1, 8)), (1, 0))


def nearest_constant(value: float, revision: Revision, mode: Mode) -> tuple[int, float]:
    """The word, and the number that it stands for. Raises `ValueError` if none is near."""
    if mode.scaled:
        return _nearest_nx8(value)
    if isinstance(mode.decoder, Fp8):
        return _nearest_fp8(value, mode.decoder)
    if any(other.scaled for other in revision.modes.values()):  # its constants fill a CR
        return nearest_binary32(value)
    if not value.is_integer():
        raise ValueError(
            f"but in `{mode.name}` of revision {revision.name} a CR multiplies as an integer"
        )
    return int(value), value


def nearest_binary32(value: float) -> tuple[int, float]:
    try:
        bits = struct.pack("<f", value)
    except OverflowError:
        raise ValueError("beyond the range of binary32") from None
    return int.from_bytes(bits, "little"), struct.unpack("<f", bits)[0]


def _nearest_nx8(value: float) -> tuple[int, float]:
    """A constant names its own format. One exponent bit leaves the most for the fraction."""
    mantissa, power = math.frexp(value)
    bits = 7 if value < 0 else 8
    rounded = math.ldexp(round(math.ldexp(mantissa, bits)), min(power, 1000) - bits)
    for exponent, sign in _NX8_FORMATS:
        if (word := exact_constant(rounded, exponent, sign)) is not None:
            return word, rounded
    raise ValueError("beyond the range of an NX8 constant")


def _nearest_fp8(value: float, format: Fp8) -> tuple[int, float]:
    if abs(value) > (largest := format.magnitude(format.largest)):
        raise ValueError(f"beyond the mode's largest value, {largest:g}")
    codes = range(format.largest + 1)
    code = min(codes, key=lambda code: (abs(format.magnitude(code) - abs(value)), code & 1))
    return code | 0x80 * (value < 0), math.copysign(format.magnitude(code), value)
