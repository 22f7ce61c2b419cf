"""Schemas of configuration values, for validation and for JSON Schema."""

from __future__ import annotations

import ast
import math
import os
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ipu_lang.diagnostics import Severity, did_you_mean, quoted
from ipu_lang.paths import absolute
from ipu_lang.project.toml_file import BACKSLASH_REMEDY, TomlEntry
from ipu_lang.records import record
from ipu_lang.spelling import correct

Schema = dict[str, Any]


class Invalid(ValueError):
    """A value is wrong. `problem` continues a sentence that starts with the value's name."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem}; {remedy}" if remedy else problem)
        self.problem, self.remedy = problem, remedy

    def report(self, at: TomlEntry, subject: str = "") -> None:
        problem = f"{subject or at} {self.problem}"
        at.document.diagnostics.append(at.diagnostic(problem, self.remedy))


@contextmanager
def reporting(at: TomlEntry, subject: str = "") -> Iterator[None]:
    """Turn `Invalid` into an error at a value, and carry on after the block."""
    try:
        yield
    except Invalid as error:
        error.report(at, subject)


@record
class ValueSchema:
    schema: Schema
    convert: Callable[[Any, TomlEntry], Any]
    """Gives the value in the form that the program uses, or raises `Invalid`."""
    required: bool = False

    def read(self, value: object, at: TomlEntry) -> Any:
        """The converted value, or None after reporting why there is none."""
        try:
            return self.convert(value, at)
        except Invalid as error:
            error.report(at)
        except RecursionError:
            Invalid("is nested too deeply").report(at)
        return None

    def doc(self, description: str, *, required: bool = False) -> ValueSchema:
        return replace(self, schema={"description": description, **self.schema}, required=required)

    def then(self, finish: Callable[[Any], object]) -> ValueSchema:
        return replace(self, convert=lambda value, at: finish(self.convert(value, at)))


def table(
    keys: Mapping[str, ValueSchema], *, unknown: Severity = "error", rest: ValueSchema | None = None
) -> ValueSchema:
    """Known keys, and others only if there is a kind for the `rest`. Bad entries are left out."""

    def convert(value: object, at: TomlEntry) -> dict[str, Any]:
        entries, result, meant = _entries(value), {}, set()
        for key, item in entries.items():
            if kind := keys.get(key, rest):
                result[key] = kind.read(item, at / key)
            else:
                meant.add(_report_unknown(key, keys, entries, at, unknown))
        for key, kind in keys.items():
            if kind.required and key not in entries and (key not in meant or unknown != "error"):
                at.report(f"{at if at.path else 'the file'} needs the key `{key}`")
        return {key: item for key, item in result.items() if item is not None}

    schema: Schema = {
        "type": "object",
        "properties": {key: kind.schema for key, kind in keys.items()},
        "additionalProperties": rest.schema if rest else False,
    }
    if required := [key for key, kind in keys.items() if kind.required]:
        schema["required"] = required
    return ValueSchema(schema, convert)


def _report_unknown(
    key: str, keys: Collection[str], written: Collection[str], at: TomlEntry, severity: Severity
) -> str | None:
    """Report a key that the table does not have, and return the one that it may misspell."""
    place, correction = at / key, correct(key, keys)
    match = correction.names[0] if correction else None
    remedy = f"did you mean `{match}`?" if match else f"the keys here are {', '.join(keys)}"
    # TOML allows a key only once, except in the headers of a list of tables.
    line = place.key.source.line_span(place.key.line).text.strip()
    is_taken = match in written and not line.startswith("[[")
    fix = correction.fix(place.key) if correction and not is_taken else None
    place.report(f"unknown key {quoted(key)}", remedy, severity, fix)
    return match


def table_of(item: ValueSchema, key: ValueSchema | None = None) -> ValueSchema:
    """Keys of the user's choosing, with values of one kind."""

    def convert(value: object, at: TomlEntry) -> dict[Any, Any]:
        result = {}
        for name, entry in _entries(value).items():
            try:
                converted = key.convert(name, at) if key else name
                if converted in result:
                    raise Invalid("is given twice")
            except Invalid as error:
                (at / name).report(f"{quoted(name)} in {at} {error.problem}", error.remedy)
            else:
                result[converted] = item.read(entry, at / name)
        return {name: entry for name, entry in result.items() if entry is not None}

    names = {"propertyNames": key.schema} if key else {}
    return ValueSchema({"type": "object", **names, "additionalProperties": item.schema}, convert)


def _entries(value: object) -> dict[str, object]:
    """A table's entries, less those that are JSON's null."""
    if not isinstance(value, Mapping):
        raise wrong("a table", value)
    return {str(key): item for key, item in value.items() if item is not None}


def list_of(item: ValueSchema) -> ValueSchema:
    def convert(value: object, at: TomlEntry) -> tuple[Any, ...]:
        if not isinstance(value, list | tuple):
            header = isinstance(value, Mapping) and at.in_file and at.key == at.value
            double = f"write `[[{'.'.join(s for s in at.path if isinstance(s, str))}]]`"
            raise wrong("a list", value, double if header else "put it in square brackets")
        items = (item.read(entry, at / index) for index, entry in enumerate(value))
        return tuple(entry for entry in items if entry is not None)

    return ValueSchema({"type": "array", "items": item.schema}, convert)


def located(kind: ValueSchema) -> ValueSchema:
    """A table, with its place under the key `at`."""
    return replace(kind, convert=lambda value, at: {**kind.convert(value, at), "at": at})


def or_expression(kind: ValueSchema) -> ValueSchema:
    """An integer of that kind, or the text of an expression, which is evaluated later."""

    def convert(value: object, at: TomlEntry) -> object:
        is_expression = isinstance(value, str) and value.strip() and parse_integer(value) is None
        return value if is_expression else kind.convert(value, at)

    return ValueSchema({key: v for key, v in kind.schema.items() if key != "pattern"}, convert)


def integer(low: int, high: int) -> ValueSchema:
    """An integer, or its text in any base, since JSON has only decimal numbers."""

    def convert(value: object, _: TomlEntry) -> int:
        number = parse_integer(value) if isinstance(value, str) else value
        if isinstance(number, float) and number.is_integer():
            number = int(number)
        if not isinstance(number, int) or isinstance(number, bool):
            raise wrong("an integer", value)
        if not low <= number <= high:
            raise wrong(f"from {low} to {high}", number)
        return number

    digits = "^[+-]?(0[xX][0-9a-fA-F_]+|0[oO][0-7_]+|0[bB][01_]+|[0-9][0-9_]*)$"
    schema = {"type": ["integer", "string"], "minimum": low, "maximum": high, "pattern": digits}
    return ValueSchema(schema, convert)


def number(low: float = -math.inf) -> ValueSchema:
    def convert(value: Any, _: TomlEntry) -> float:
        try:
            result = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            result = math.nan
        if not math.isfinite(result):
            raise wrong("a finite number", value)
        if result < low:
            raise wrong(f"at least {low}", value)
        return result

    limit = {"minimum": low} if math.isfinite(low) else {}
    return ValueSchema({"type": ["number", "string"], **limit}, convert)


def matching(pattern: str, expected: str) -> ValueSchema:
    def convert(value: object, _: TomlEntry) -> str:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise wrong(expected, value)
        return value

    return ValueSchema({"type": "string", "pattern": f"^({pattern})$"}, convert)


def one_of(choices: Collection[str]) -> ValueSchema:
    def convert(value: object, at: TomlEntry) -> str:
        if isinstance(value, str):
            return chosen(value, choices)
        written = at.value.text
        raise wrong("text", value, f'write "{written}" in quotes' if written in choices else "")

    return ValueSchema({"type": "string", "enum": list(choices)}, convert)


def chosen(value: str, choices: Collection[str]) -> str:
    if value not in choices:
        remedy = f"it can be {', '.join(choices)}"
        hint = did_you_mean(value, choices)
        raise Invalid(f"cannot be {quoted(value)}", f"{remedy}; {hint}" if hint else remedy)
    return value


def _text(value: object, _: TomlEntry) -> str:
    if not isinstance(value, str) or not value:
        raise wrong("text", value)
    return value


def _flag(value: object, _: TomlEntry) -> bool:
    if not isinstance(value, bool):
        raise wrong("true or false", value)
    return value


def _path(value: object, at: TomlEntry) -> Path:
    text = _text(os.fspath(value) if isinstance(value, os.PathLike) else value, at)
    if re.search("[\x00-\x1f]", text):
        raise Invalid(f"holds a control character: {quoted(text)}", BACKSLASH_REMEDY)
    if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]", text):
        raise Invalid("starts with a Windows drive", "write a relative path, with `/`")
    # A project that was written on Windows also works elsewhere.
    return absolute(at.document.folder / text.replace("\\", "/"))


def _plain(value: object, at: TomlEntry) -> object:
    if isinstance(value, Mapping):
        return {key: _plain(item, at) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_plain(item, at) for item in value)
    if not isinstance(value, str | int | float | None):
        raise wrong("a number, text, a boolean, a list or a table", value, "put it in quotes")
    return value


def _bounds(bounds: tuple[float, ...]) -> tuple[float, ...]:
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise wrong("`[low, high]`", list(bounds))
    return bounds


TEXT = ValueSchema({"type": "string", "minLength": 1}, _text)
PATH = ValueSchema({"type": "string", "minLength": 1}, _path)
FLAG = ValueSchema({"type": "boolean"}, _flag)
ANY = ValueSchema({}, lambda value, _: value)
PLAIN = ValueSchema({}, _plain)
NAME = matching("[A-Za-z_][A-Za-z0-9_]*", "a name of letters, digits and `_`")
RANGE = list_of(number()).then(_bounds)


def wrong(expected: str, value: object, remedy: str = "") -> Invalid:
    return Invalid(f"must be {expected}, not {shown(value)}", remedy)


def shown(value: object) -> str:
    """A value, for a message."""
    if isinstance(value, Mapping):
        return "a table"
    if isinstance(value, int) and value.bit_length() > 128:
        return "a number this large"
    if isinstance(value, bool):
        return quoted(str(value).lower())
    return quoted(f'"{value}"' if isinstance(value, str) else str(value))


def parse_integer(text: str) -> int | None:
    try:
        return int(text, 0)
    except ValueError:
        return None


def literal_or_text(text: str) -> object:
    """The value of a Python literal; any other text stands for itself."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text.strip())
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text
