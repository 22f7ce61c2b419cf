"""The expressions of configuration files, computed in exact fractions and without `eval`."""

from __future__ import annotations

import ast
import inspect
import math
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.isa.formats.cr_words import GROUP_COUNTS, constant_word, ds_word, halves_word, qf_word
from ipu_lang.isa.values import LANES
from ipu_lang.project.schema import Invalid

_MAX_LENGTH = 1000
_MAX_BITS = 4096


class Unavailable(Invalid):
    """An expression needs a value that exists, but not here or not yet."""


@dataclass
class ExpressionScope:
    """The names of an expression. Text in place of a value says why there is none."""

    values: dict[str, Fraction | str] = field(default_factory=dict)
    bases: dict[str, Fraction | str] = field(default_factory=dict)
    """The first row of each tensor."""
    queries: Mapping[str, Mapping[str, Fraction | str]] = field(default_factory=dict)
    """More functions of a tensor's name, like `base`."""
    builders: Mapping[str, Callable[..., int]] = field(default_factory=lambda: BUILDERS)
    float_names: frozenset[str] = frozenset()

    def whole(self, expression: int | str, remedy: str = "round it with `ceil` or `//`") -> int:
        """Raises `Invalid`, as the other methods do."""
        return _whole(self.exact(expression, floats=False), remedy)

    def real(self, expression: float | str) -> float:
        try:
            return float(self.exact(expression, floats=True))
        except OverflowError:
            raise Invalid("is too large for a float") from None

    def exact(self, expression: float | str, *, floats: bool) -> Fraction:
        if not isinstance(expression, str):
            return Fraction(expression)
        try:
            return self._value(_parse(expression), floats)
        except ZeroDivisionError:
            raise Invalid("divides by zero") from None
        except RecursionError:
            raise Invalid("is nested too deeply") from None

    def is_float(self, expression: str) -> bool:
        """Tell whether a float takes part in the result, whatever value that comes to."""
        pending = [_parse(expression)]
        while pending:
            match pending.pop():
                case ast.Constant(float()):
                    return True
                case ast.Name(name) if name in self.float_names:
                    return True
                case ast.Call(ast.Name(name)) if name in _REAL_FUNCTIONS:
                    return True
                case ast.Call(ast.Name("min" | "max"), arguments):
                    pending += arguments
                case ast.UnaryOp(_, operand):
                    pending.append(operand)
                case ast.BinOp(left, _, right):
                    pending += (left, right)
        return False

    def _value(self, node: ast.expr, floats: bool) -> Fraction:
        match node:
            case ast.Constant(int(value)):
                return Fraction(value)
            case ast.Constant(float(value)) if floats and math.isfinite(value):
                return Fraction(value)
            case ast.Name(name):
                return _look_up(name, self.values, "name")
            case ast.UnaryOp(ast.USub(), operand):
                return -self._value(operand, floats)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                operands = self._value(left, floats), self._value(right, floats)
                result = Fraction(_OPERATORS[type(op)](*operands))
                if max(result.numerator.bit_length(), result.denominator.bit_length()) > _MAX_BITS:
                    raise Invalid(f"needs a number of more than {_MAX_BITS} bits")
                return result
            case ast.Call(ast.Name("base"), [ast.Name(name)], []):
                return _look_up(name, self.bases, "tensor")
            case ast.Call(ast.Name(query), [ast.Name(name)], []) if query in self.queries:
                return _look_up(name, self.queries[query], "tensor")
            case ast.Call(ast.Name(name), [argument], []) if floats and name in _REAL_FUNCTIONS:
                return _real(name, self._value(argument, floats))
            case ast.Call(ast.Name(name), arguments, keywords) if name != "base":
                positional = [self._value(argument, floats) for argument in arguments]
                named = {str(k.arg): self._value(k.value, floats) for k in keywords}
                return Fraction(_call(name, positional, named, self.builders))
        remedy = "expressions have integers, names, `+ - * / // %` and calls"
        raise Invalid(f"cannot use {quoted(ast.unparse(node))}", remedy)


def _parse(expression: str) -> ast.expr:
    if len(expression) > _MAX_LENGTH:
        raise Invalid(f"is longer than {_MAX_LENGTH} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(expression.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Invalid(f"is not an expression: {quoted(expression)}") from None


def holds(condition: str, flags: Mapping[str, bool]) -> bool:
    """The value of a `when`: `bool` parameters with `not`, `and` and `or`."""

    def literal(text: str) -> bool:
        *negations, name = text.split() or [""]
        if not name.isidentifier() or set(negations) - {"not"}:
            remedy = "join `bool` parameters with `not`, `and` and `or`, without parentheses"
            raise Invalid(f"is not a condition: {quoted(condition)}", remedy)
        if name not in flags:
            raise Invalid(
                f"uses `{name}`, which is not a `bool` parameter", did_you_mean(name, flags)
            )
        return flags[name] != bool(len(negations) % 2)

    terms = [
        [literal(text) for text in re.split(r"\band\b", term)]
        for term in re.split(r"\bor\b", condition)
    ]
    return any(map(all, terms))


def _look_up(name: str, values: Mapping[str, Fraction | str], noun: str) -> Fraction:
    if name not in values:
        raise Invalid(f"uses the unknown {noun} `{name}`", did_you_mean(name, values))
    value = values[name]
    if isinstance(value, str):
        raise Unavailable(f"uses `{name}`, which {value}")
    return value


def _whole(value: Fraction, remedy: str = "round it with `ceil` or `//`") -> int:
    if value.denominator != 1:
        raise Invalid(f"evaluates to {value}, which is not an integer", remedy)
    return value.numerator


def _real(name: str, argument: Fraction) -> Fraction:
    try:
        return Fraction(_REAL_FUNCTIONS[name](argument))
    except (ValueError, OverflowError):
        raise Invalid(f"calls `{name}` with a number for which it has no finite value") from None


def _call(
    name: str,
    positional: list[Fraction],
    named: dict[str, Fraction],
    builders: Mapping[str, Callable[..., int]],
) -> Fraction | int:
    if name == "ceil" and len(positional) == 1 and not named:
        return math.ceil(positional[0])
    if name in ("min", "max") and positional and not named:
        return min(positional) if name == "min" else max(positional)
    if name in ("ceil", "min", "max"):
        raise Invalid(f"calls `{name}` with the wrong arguments")
    if name not in builders:
        known = ["ceil", "min", "max", "base", *builders]
        remedy = did_you_mean(name, known) or f"the functions are {', '.join(known)}"
        raise Invalid(f"calls the unknown function `{name}`", remedy)
    try:
        given = inspect.signature(builders[name]).bind(*positional, **named).arguments
    except TypeError as error:
        raise Invalid(f"calls `{name}` wrongly: {error}") from None
    return builders[name](**{key: _whole(value) for key, value in given.items()})


def _field(name: str, value: int, low: int, high: int) -> int:
    if not low <= value <= high:
        raise Invalid(f"gives `{name}` the value {value}, outside {low} to {high}")
    return value


def _ds(
    valid: int, partitions: int = 1, valid_partitions: int | None = None, mask_type: int = 0
) -> int:
    if partitions not in GROUP_COUNTS:
        raise Invalid(f"gives `partitions` the value {partitions}, not 1, 2, 4 or 8")
    groups = partitions if valid_partitions is None else valid_partitions
    return ds_word(
        _field("valid", valid, 0, LANES // partitions),
        partitions,
        _field("mask_type", mask_type, 0, 2),
        _field("valid_partitions", groups, 1, partitions),
    )


def _qf(sign: int, fe: int, bits: int = 8, dynamic: int = 0) -> int:
    if _field("dynamic", dynamic, 0, 1):
        return qf_word(
            _field("sign", sign, 1, 1), _field("fe", fe, 0, 15), _field("bits", bits, 8, 8), 1
        )
    return qf_word(
        _field("sign", sign, 0, 1), _field("fe", fe, 1, 7), _field("bits", bits, sign + fe, 8), 0
    )


def _constant(value: int, scale: int, fe: int, sign: int = 1) -> int:
    return constant_word(
        _field("value", value, 0, 255),
        _field("scale", scale, 0, 255),
        _field("fe", fe, 1, 7),
        _field("sign", sign, 0, 1),
    )


def _halves(low: int, high: int = 0) -> int:
    low, high = _field("low", low, -0x8000, 0xFFFF), _field("high", high, -0x8000, 0xFFFF)
    return halves_word(low, high)


_REAL_FUNCTIONS: Mapping[str, Callable[[Fraction], float]] = {
    "float": float,
    "sqrt": math.sqrt,
    "exp": math.exp,
    "log": math.log,
    "log2": math.log2,
}
BUILDERS: Mapping[str, Callable[..., int]] = {
    "ds": _ds,
    "qf": _qf,
    "constant": _constant,
    "halves": _halves,
}
_OPERATORS: Mapping[type, Callable[[Fraction, Fraction], Fraction | int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
