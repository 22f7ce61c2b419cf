"""The values that `[abi]` puts in registers."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from fractions import Fraction

from ipu_lang.isa.formats.cr_words import exact_constant
from ipu_lang.project.case_keys import WORD
from ipu_lang.project.kernel.expressions import ExpressionScope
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
            if (word := exact_constant(value, exponent, sign)) is not None:
                return word
        raise Invalid(f"is {value}, which no NX8 constant equals", "choose a value that one does")
    try:
        bits = struct.pack("<f", value)
    except OverflowError:
        raise Invalid(f"is {value}, beyond the range of binary32") from None
    (nearest,) = struct.unpack("<f", bits)
    if nearest != value:
        raise Invalid(f"is {value}, which no binary32 equals", f"the nearest is {nearest}")
    return int.from_bytes(bits, "little")
