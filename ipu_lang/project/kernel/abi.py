"""The values that `[abi]` puts in registers."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction

from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.isa.formats.constants import nearest_binary32
from ipu_lang.isa.formats.cr_words import exact_constant
from ipu_lang.project.case_keys import WORD
from ipu_lang.project.expressions import ExpressionScope
from ipu_lang.project.hook import unavailable
from ipu_lang.project.kernel.variables import FIXED_CRS, Instance, derive
from ipu_lang.project.schema import Invalid, reporting
from ipu_lang.project.tensor_layout import RowFormat


def register_values(
    instance: Instance, placed: Mapping[str, range], numbers: Mapping[str, int] | None
) -> dict[str, int]:
    """Unsigned words by names like `CR7`. CR0 and CR1 are checked, but left out.

    A tensor's register holds its first row, or with `numbers` its table number.
    """
    tables = instance.kernel.tables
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
    words, values = dict(FIXED_CRS), instance.values
    scope.values |= {name: Fraction(v) for name, v in values.items() if isinstance(v, int)}
    for name, register in instance.registers.items():
        at, binding = instance.at / "abi" / name, instance.abi[name]
        with reporting(at):
            if numbers is not None and instance.needs_flat_rows(name, binding):
                raise Invalid("binds an LR or a row number, which a kernel with tables may not")
            if name in placed:
                start = placed[name].start + scope.whole(binding.get("offset", 0))
                word = start if numbers is None else numbers[name]
            elif isinstance(values.get(name), float):
                word = float_word(values[name], instance.format)
            elif name in scope.values:
                word = scope.whole(name)
            elif tensor := instance.tensor_of_qf(name):
                word = instance.format_of(tensor).qf
            else:
                _require_override(instance, name, register)
                continue
            word = WORD.convert(word, at)
            if words.setdefault(register, word) != word:
                raise Invalid(f"is {word}, but {register} already holds {words[register]}")
    return {register: word for register, word in words.items() if register not in FIXED_CRS}


def _require_override(instance: Instance, name: str, register: str) -> None:
    """A name that nothing declares is one that some other harness gives a value."""
    bank, index = register[:2].lower(), int(register[2:])
    if any(index in settings.get(bank, ()) for settings, _ in instance.selection.overrides):
        return
    problem = f"{quoted(name)} has no value: it is not a parameter, a tensor or a derived value"
    remedy = f"give it one with `--{bank} {index}=VALUE`, or with `{bank}` in a case of ipu.toml"
    remedy = did_you_mean(name, instance.bindable_names) or remedy
    found = unavailable(problem, (instance.at / "abi" / name).key, remedy)
    instance.at.document.diagnostics.append(found)


def float_word(value: float, row_format: RowFormat) -> int:
    """The CR that multiplies by exactly `value`. It is never rounded."""
    if row_format.is_nx8:
        own = [(row_format.exponent, row_format.sign)] if row_format.exponent else [(2, 1), (1, 1)]
        for exponent, sign in (*own, *((exponent, 1) for exponent in range(1, 8))):
            if (word := exact_constant(value, exponent, sign)) is not None:
                return word
        raise Invalid(f"is {value}, which no NX8 constant equals", "choose a value that one does")
    try:
        word, nearest = nearest_binary32(value)
    except ValueError as error:
        raise Invalid(f"is {value}, {error}") from None
    if nearest != value:
        raise Invalid(f"is {value}, which no binary32 equals", f"the nearest is {nearest}")
    return word
