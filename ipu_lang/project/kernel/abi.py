"""The values that `[abi]` puts in registers."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Mapping
from fractions import Fraction

from ipu_lang.project.case_keys import WORD
from ipu_lang.project.kernel.expressions import ExpressionScope, constant_word
from ipu_lang.project.kernel.variables import Instance, derive
from ipu_lang.project.schema import Invalid, reporting
from ipu_lang.project.tensor_layout import RowFormat


def register_values(instance: Instance, placed: Mapping[str, range]) -> dict[str, int]:
    """Unsigned words by names like `CR7`. CR0 is checked, but left out."""
    tables = instance.selection.kernel.tables
    scope = ExpressionScope(
        instance.scope.values
        | {
            "row_bytes": Fraction(instance.format.row_bytes),
            "case_qf": Fraction(instance.format.qf),
        },
        dict.fromkeys(instance.scope.bases, "does not exist in this case")
        | {name: Fraction(rows.start) for name, rows in placed.items()},
    )
    derive(scope, tables["derived"], instance.at / "derived", "needs a tensor that is not there")
    if instance.at.document.diagnostics:
        return {}
    words = {"CR0": 0}
    for name, register in instance.registers.items():
        at, value = instance.at / "abi" / name, instance.parameters.get(name)
        with reporting(at):
            if name in placed:
                word = placed[name].start + scope.whole(tables["abi"][name].get("offset", 0))
            elif isinstance(value, float):
                word = float_word(value, instance.format)
            else:
                word = scope.whole(name)
            word = WORD.convert(word, at)
            if words.setdefault(register, word) != word:
                raise Invalid(f"is {word}, but {register} already holds {words[register]}")
    del words["CR0"]
    return words


def float_word(value: float, row_format: RowFormat) -> int:
    """The CR that multiplies by exactly `value`. It is never rounded."""
    if row_format.is_nx8:
        own = [(row_format.exponent, row_format.sign)] if row_format.exponent else [(2, 1), (1, 1)]
        for exponent, sign in (*own, *((exponent, 1) for exponent in range(1, 8))):
            if found := min(_nx8_spellings(value, exponent, sign), default=None):
                scale, byte = found
                return constant_word(byte, scale, exponent, sign)
        raise Invalid(f"is {value}, which no NX8 constant equals", "choose a value that one does")
    try:
        bits = struct.pack("<f", value)
    except OverflowError:
        raise Invalid(f"is {value}, beyond the range of binary32") from None
    (nearest,) = struct.unpack("<f", bits)
    if nearest != value:
        raise Invalid(f"is {value}, which no binary32 equals", f"the nearest is {nearest}")
    return int.from_bytes(bits, "little")


def _nx8_spellings(value: float, exponent_bits: int, sign_bits: int) -> Iterator[tuple[int, int]]:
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
