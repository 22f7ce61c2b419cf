"""The keys of a case, which are the same in `ipu.toml`, flags and launch attributes."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ipu_lang.isa import REVISIONS
from ipu_lang.project.case import WORD_MASK, Case
from ipu_lang.project.combinations import combinations, name_suffix
from ipu_lang.project.limits import LIMITS
from ipu_lang.project.region_keys import EXPECT, LOAD, overlaid_regions
from ipu_lang.project.schema import (
    FLAG,
    NAME,
    PATH,
    PLAIN,
    TEXT,
    Invalid,
    ValueSchema,
    integer,
    list_of,
    matching,
    one_of,
    or_expression,
    table_of,
    wrong,
)
from ipu_lang.project.tensor_layout import FORMAT
from ipu_lang.project.toml_file import KeyPath, TomlEntry

REVISION = one_of(tuple(REVISIONS))
DEFINES = table_of(PLAIN, NAME)
WORD = integer(-(2**31), WORD_MASK).then(lambda value: value & WORD_MASK)


def _registers(bank: str, values: ValueSchema) -> ValueSchema:
    pattern = f"^(?:{bank}|{bank.upper()})?([0-9]|1[0-5])$"

    def index(key: str, _: TomlEntry) -> int:
        if not (match := re.fullmatch(pattern, key)):
            raise Invalid("is not a register", f"the {bank.upper()}s are numbered 0 to 15")
        return int(match[1])

    return table_of(values, ValueSchema({"pattern": pattern}, index))


def _cr_value(value: object, at: TomlEntry) -> object:
    is_float = isinstance(value, float) and math.isfinite(value)
    return value if is_float else _LR_VALUE.convert(value, at)


def _scalar(value: object, _: TomlEntry) -> object:
    if not isinstance(value, str | int | float):
        raise wrong("a number, text or a boolean", value)
    return value


def _extent(numbers: tuple[int, ...]) -> tuple[int, ...]:
    if len(numbers) != 2 or numbers[1] < 1:
        raise wrong("`[first row, rows]`, with at least one row", list(numbers))
    return numbers


_LR_VALUE = or_expression(WORD)
_CR_VALUE = ValueSchema({"type": ["number", "string"]}, _cr_value)
_PARAMETER = ValueSchema({"type": ["number", "string", "boolean"]}, _scalar)

CASE_KEYS: Mapping[str, ValueSchema] = {
    "name": TEXT.doc("The name to choose the case by, unique for its program."),
    "program": PATH.doc("The `.asm`, `.bin` or `.mem` file to run."),
    "isa": REVISION.doc("The ISA revision for this case."),
    "mode": TEXT.doc("The machine's number mode, such as `int8`, `fp32` or `nx8`."),
    "options": table_of(PLAIN).doc("Machine options by name, such as `elu_alpha`."),
    "define": DEFINES.doc("Template variables, or the parameters of a header or library kernel."),
    "params": table_of(_PARAMETER, NAME).doc(
        "Values for the case's expressions and functions, and for the template if it uses them."
    ),
    "format": FORMAT.doc(
        "A library kernel's number format. Otherwise, the `format` of each array of "
        "the case that has no `format` or `dtype` of its own."
    ),
    "cr": _registers("cr", _CR_VALUE).doc(
        "Constant registers by number: 32-bit integers, floats, or expressions like `ds(100)`."
    ),
    "lr": _registers("lr", _LR_VALUE).doc("Starting values of the LRs by number."),
    "xmem_meta": table_of(integer(0, 0xFFFF), integer(0, WORD_MASK)).doc(
        "The 16-bit NX8 metadata of XMEM rows, by row number."
    ),
    "tables": table_of(list_of(integer(0, WORD_MASK)).then(_extent), integer(0, 15)).doc(
        "XMEM tables by number, each as `[first row, rows]`. A base CR then holds a table number."
    ),
    "load": LOAD.doc("Data to write to XMEM before the run."),
    "expect": EXPECT.doc("Data that XMEM must match after the run."),
    **LIMITS,
    "app": matching(r"[^\s:]+:[^\s:]+", "`MODULE:CLASS`").doc(
        "A Python harness, as `MODULE:CLASS`, that sets the machine up and collects the results."
    ),
    "args": table_of(PLAIN, NAME).doc("Keyword arguments for the harness."),
    "max_cycles": integer(1, 2**63 - 1).doc("Stop with an error after this many cycles."),
    "check": FLAG.doc(
        "Report undefined lanes that are stored, and stores over inputs or unread results."
    ),
    "optimize": FLAG.doc("Schedule the program with the optimizer, as `-O` does."),
    "scramble": FLAG.doc("Start with garbage in every register that the case does not set."),
    "hooks": FLAG.doc("Whether to call the case's Python functions. The default is true."),
}

_REPLACED = (
    *("name", "program", "isa", "mode", "format", "app", "max_cycles"),
    *("check", "optimize", "scramble", "hooks"),
)
_REGIONS = ("load", "expect")
_MERGED = ("options", "define", "params", "cr", "lr", "xmem_meta", "args", "tables")


class _Alternatives(NamedTuple):
    """A list that multiplies out."""

    values: tuple[object, ...]
    written: tuple[object, ...]


def _or_list(kind: ValueSchema) -> ValueSchema:
    def convert(value: object, at: TomlEntry) -> object:
        if not isinstance(value, list):
            return kind.convert(value, at)
        values = list_of(kind).convert(value, at)
        return _Alternatives(values, tuple(value)) if len(values) == len(value) else None

    return ValueSchema({"anyOf": [kind.schema, list_of(kind).schema]}, convert)


MULTIPLYING_KEYS: Mapping[str, ValueSchema] = {
    **CASE_KEYS,
    **{
        key: kind.doc(f"{CASE_KEYS[key].schema['description']} A list gives one case for each.")
        for key, kind in {
            "mode": _or_list(TEXT),
            "format": _or_list(FORMAT),
            "params": table_of(_or_list(_PARAMETER), NAME),
            "cr": _registers("cr", _or_list(_CR_VALUE)),
            "lr": _registers("lr", _or_list(_LR_VALUE)),
        }.items()
    },
}
"""`CASE_KEYS`, where some values may be lists for `multiplied`."""


def multiplied(settings: Mapping[str, Any], at: TomlEntry) -> Iterator[tuple[str, dict[str, Any]]]:
    """The settings of each combination of the lists, with a suffix for its name."""
    lists: dict[tuple[str, object], _Alternatives] = {}
    for key, value in settings.items():
        entries = value.items() if isinstance(value, dict) else [(None, value)]
        lists |= {(key, name): v for name, v in entries if isinstance(v, _Alternatives)}
    try:
        for indices in combinations({path: found.values for path, found in lists.items()}):
            chosen, labels = dict(settings), {}
            for (key, name), index in indices.items():
                value = lists[key, name].values[index]
                chosen[key] = value if name is None else {**chosen[key], name: value}
                label = name if key == "params" else f"{key}{'' if name is None else name}"
                labels[str(label)] = lists[key, name].written[index]
            yield name_suffix(labels), chosen
    except Invalid as error:
        at.report(f"the lists of the case {error.problem}")


def with_settings(case: Case, settings: Mapping[str, Any], at: TomlEntry) -> Case:
    """A case with checked `CASE_KEYS` laid over it. Problems go to the document of `at`."""
    changes = {key: settings[key] for key in _REPLACED if key in settings}
    places: dict[KeyPath, TomlEntry] = {**case.places, **{(key,): at / key for key in changes}}
    for key in (key for key in _MERGED if key in settings):
        changes[key] = {**(getattr(case, key) or {}), **settings[key]}
        for name in settings[key]:
            places[key, name] = _entry(at / key, name)
    formulas = dict(case.formulas)
    for bank in ("cr", "lr"):
        for index, value in settings.get(bank, {}).items():
            formulas.pop((bank, index), None)
            if not isinstance(value, int):
                formulas[bank, index], changes[bank][index] = value, 0
    case = _with_limits(case, settings)
    settings = {**settings, **{key: _reporting_to(at, settings.get(key, ())) for key in _REGIONS}}
    for key in _REGIONS:
        changes[key] = overlaid_regions(case, key, settings, at / "format", places)
    if settings.get("args") and not changes.get("app", case.app) and not _has_bad_app(at):
        (at / "args").report("`args` are for a Python harness", "name one with `app`")
    return replace(case, **changes, formulas=formulas, places=places)


def _reporting_to(at: TomlEntry, entries: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Entries may be laid over a case again, so their problems stay out of the cached file."""
    return [{**entry, "at": replace(entry["at"], document=at.document)} for entry in entries]


def _has_bad_app(at: TomlEntry) -> bool:
    """Tell whether `app` is there but could not be read, so that `args` would only echo that."""
    return bool(at.document.diagnostics) or (at / "app").path in at.document.spans


def _with_limits(case: Case, settings: Mapping[str, Any]) -> Case:
    """The case's own limits replace those of the outputs that it has so far."""
    given = {key: settings[key] for key in LIMITS if key in settings}
    if not given:
        return case
    limits: dict[str, Any] = {"ulps": 0.0} | given  # or it would take their place
    expect, unjudged = (
        tuple(replace(region, **limits) for region in regions)
        for regions in (case.expect, case.unjudged)
    )
    return replace(case, expect=expect, unjudged=unjudged)


def _entry(at: TomlEntry, name: str | int) -> TomlEntry:
    """The place of a table's entry; that of register 2 may be spelt `cr2`."""
    bank = str(at.path[-1])
    spellings = (at / f"{prefix}{name}" for prefix in ("", bank, bank.upper()))
    return next((p for p in spellings if p.path in at.document.spans), at / str(name))
