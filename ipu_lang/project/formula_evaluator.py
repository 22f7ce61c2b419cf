"""Evaluating the formulas of one case into addresses, shapes and register words."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from ipu_lang.diagnostics import Diagnostic, quoted
from ipu_lang.isa import Revision
from ipu_lang.isa.formats.constants import nearest_constant
from ipu_lang.isa.formats.cr_words import DS_LAYOUT
from ipu_lang.isa.operands import Packed, pack
from ipu_lang.isa.registers import Mode
from ipu_lang.isa.values import F32, LANES
from ipu_lang.project.case import WORD_MASK, Case, Region
from ipu_lang.project.expressions import BUILDERS, ExpressionScope
from ipu_lang.project.schema import Invalid, wrong
from ipu_lang.project.tensor_layout import RowFormat
from ipu_lang.source import NOWHERE, Span

_DEFAULT_NX8 = RowFormat.named("e4")
_NAMED_FORMATS = ("fp32", "dynamic", *(f"e{bits}" for bits in range(1, 8)))
_NOT_YET = "is listed later, or has no `shape` of its own"


class FormulaEvaluator:
    """Regions are evaluated in order, so that each may follow an earlier one."""

    def __init__(self, case: Case, revision: Revision, mode: Mode) -> None:
        self.problems: list[Diagnostic] = []
        self.notes: list[str] = []
        self._revision, self._mode = revision, mode
        self._row_bytes = LANES * mode.element.size
        counts_rows = any(o.unit == "row" for i in revision.instructions for o in i.operands)
        self._unit = self._row_bytes if counts_rows else 1
        self._format = (case.format or _DEFAULT_NX8) if mode.scaled else RowFormat("fp32")
        given = {**case.params, **case.define}
        numbers = {n: v for n, v in given.items() if isinstance(v, int | float) and _is_finite(v)}
        names = [region.name for region in (*case.load, *case.expect)]
        self._ends: dict[str, Fraction | str] = dict.fromkeys(names, _NOT_YET)
        self._formats: dict[str, Fraction | str] = {
            name: Fraction(RowFormat.named(name).qf) for name in _NAMED_FORMATS
        }
        queries = {"end": self._ends} | ({"qf": self._formats} if "qf" in revision.packed else {})
        numbers |= {"row_bytes": self._row_bytes, "case_qf": self._format.qf}
        self._scope = ExpressionScope(
            {name: Fraction(value) for name, value in numbers.items()},
            dict.fromkeys(names, "is listed later"),
            queries=queries,
            builders=_builders(revision),
            float_names=frozenset(n for n, value in numbers.items() if isinstance(value, float)),
        )
        for region in case.unjudged:
            self._declare(region)

    @contextmanager
    def reporting(self, subject: str, span: Span) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            problem = f"{subject} {error.problem}"
            self.problems.append(Diagnostic("config", problem, span, error.remedy))

    def region(self, region: Region, natural_type: str) -> Region:
        if region.is_untyped:
            region = replace(region, **self._default_type(natural_type))
        span, name = region.span or NOWHERE, quoted(region.name)
        if "shape" in region.formulas:
            with self.reporting(f"the shape of {name}", span):
                shape = tuple(self._at_least(1, size) for size in region.formulas["shape"])
                region = replace(region, shape=shape)
        if "row" in region.formulas:
            with self.reporting(f"the row of {name}", span):
                size = region.format.row_bytes if region.format else self._row_bytes
                region = replace(region, address=size * self._at_least(0, region.formulas["row"]))
        self._declare(region)
        return region

    def word(self, bank: str, index: int, formula: float | str) -> int:
        if isinstance(formula, str) and not self._scope.is_float(formula):
            word = self._scope.whole(formula, "for a float, write a number in it like `1.0`")
        elif isinstance(formula, float) and _is_word(formula):
            word = self._whole_float(bank, index, formula)
        elif bank == "lr":
            raise Invalid("is a float, which only a CR can hold")
        else:
            word = self._constant(index, self._scope.real(formula))
        if not -(2**31) <= word <= WORD_MASK:
            raise wrong(f"from {-(2**31)} to {WORD_MASK}", word)
        return word & WORD_MASK

    def _whole_float(self, bank: str, index: int, value: float) -> int:
        """It means the integer, as in version 0.1.0 and in JSON, which cannot tell them apart."""
        with suppress(ValueError):
            constant, _ = nearest_constant(value, self._revision, self._mode)
            is_fixed = index in self._revision.fixed_crs
            if bank == "cr" and not is_fixed and constant != int(value) & WORD_MASK:
                self.notes.append(
                    f"cr{index} = {value} is the integer {int(value)}; "
                    f'for the constant that multiplies by it, write "float({int(value)})"'
                )
        return int(value)

    def _constant(self, index: int, value: float) -> int:
        if self._revision.fixed_crs.get(index) == value:
            return int(value)
        try:
            word, held = nearest_constant(value, self._revision, self._mode)
        except ValueError as error:
            raise Invalid(f"is {value:.9g}, {error}") from None
        if held != value:
            self.notes.append(
                f"cr{index} = {value:.9g} is rounded to {held:.9g} in `{self._mode.name}` "
                f"({word:#x}, relative error {abs(held - value) / abs(value):.2g})"
            )
        return word

    def _default_type(self, natural_type: str) -> dict[str, Any]:
        if self._mode.scaled or self._mode.element is F32:
            return {"format": self._format}
        return {"dtype": "fp8" if natural_type == "uint8" else natural_type}

    def _at_least(self, lowest: int, expression: int | str) -> int:
        value = self._scope.whole(expression)
        if not lowest <= value <= 2**40:
            raise wrong(f"from {lowest} to {2**40}", value)
        return value

    def _declare(self, region: Region) -> None:
        self._scope.bases[region.name] = Fraction(region.address, self._unit)
        if region.format:
            self._formats[region.name] = Fraction(region.format.qf)
        with suppress(ValueError):
            if size := region.size:
                rows = -(-(region.address + size) // self._row_bytes)
                self._ends[region.name] = Fraction(rows)


def _builders(revision: Revision) -> Mapping[str, Callable[..., int]]:
    layout = revision.packed.get("ds")
    if layout is DS_LAYOUT:
        return BUILDERS
    return {"ds": partial(_whole_word_ds, layout)} if layout else {}


def _whole_word_ds(
    layout: tuple[Packed, ...], valid: int, partitions: int = 1, mask_type: int = 0
) -> int:
    """The dstructure of a revision that has no valid groups, and writes one group as 0."""
    try:
        groups = 0 if partitions == 1 else partitions
        return pack(layout, valid_elements=valid, partition=groups, pad=mask_type)
    except ValueError as error:
        raise Invalid(f"calls `ds` wrongly: {error}") from None


def _is_finite(number: float) -> bool:
    return isinstance(number, int) or math.isfinite(number)


def _is_word(number: float) -> bool:
    return number.is_integer() and -(2**31) <= number <= WORD_MASK
