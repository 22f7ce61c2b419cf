"""The keys of a case, which are the same in `ipu.toml`, flags and launch attributes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ipu_lang.diagnostics import Diagnostic, did_you_mean, quoted
from ipu_lang.isa import REVISIONS
from ipu_lang.project.case import WORD_MASK, Case, Region, check_case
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
    number,
    one_of,
    table,
    table_of,
)
from ipu_lang.project.tensor_layout import FORMAT
from ipu_lang.project.toml_file import KeyPath, TomlEntry

REVISION = one_of(tuple(REVISIONS))
DEFINES = table_of(PLAIN, NAME)
WORD = integer(-(2**31), WORD_MASK).then(lambda value: value & WORD_MASK)
_DTYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "fp8")


def _registers(bank: str) -> ValueSchema:
    pattern = f"^(?:{bank}|{bank.upper()})?([0-9]|1[0-5])$"

    def index(key: str, _: TomlEntry) -> int:
        if not (match := re.fullmatch(pattern, key)):
            raise Invalid("is not a register", f"the {bank.upper()}s are numbered 0 to 15")
        return int(match[1])

    return table_of(WORD, ValueSchema({"pattern": pattern}, index))


def located(kind: ValueSchema) -> ValueSchema:
    """A table, with its place under the key `at`."""
    return replace(kind, convert=lambda value, at: {**kind.convert(value, at), "at": at})


def _region_list(keys: Mapping[str, ValueSchema]) -> ValueSchema:
    """An entry with any mistake is left out whole, so that the mistake has no echoes."""
    entry = located(table(keys))

    def convert(value: object, at: TomlEntry) -> object:
        before = len(at.document.diagnostics)
        fields = entry.convert(value, at)
        return fields if len(at.document.diagnostics) == before else None

    return list_of(replace(entry, convert=convert))


_LOAD_KEYS = {
    "name": TEXT.doc("What reports and the debugger call the data. By default, the file's stem."),
    "file": PATH.doc("A `.npy` array, or raw bytes.", required=True),
    "address": integer(0, 2**40).doc(
        "The XMEM address, in bytes. An override may give only the `name` that it replaces."
    ),
    "dtype": one_of(_DTYPES).doc(
        "The type of the elements. An array is converted to it, and raw bytes are read as it. "
        "`fp8` is the format of the case's mode."
    ),
    "shape": list_of(integer(1, 2**40)).doc(
        "The dimensions. An array must have exactly this shape."
    ),
    "format": FORMAT.doc(
        "Store floats as rows of 128 lanes: `fp32`, or the NX8 format `e1` to `e7`, `dynamic`, "
        "or one like `s0e3w6`. The last dimension is padded with zeros to whole rows."
    ),
}
_EXPECT_KEYS = {
    **_LOAD_KEYS,
    "rtol": number(0).doc("The error allowed, as a fraction of the expected value. Default 0."),
    "atol": number(0).doc("The absolute error allowed, on top of `rtol`. Default 0."),
    "ulps": number(0).doc("For an NX8 `format`: the error allowed in quantization steps instead."),
    "snr": number().doc("The lowest signal-to-noise ratio allowed, in dB, over the whole array."),
}

CASE_KEYS: Mapping[str, ValueSchema] = {
    "name": TEXT.doc("The name to choose the case by, unique for its program."),
    "program": PATH.doc("The `.asm`, `.bin` or `.mem` file to run."),
    "isa": REVISION.doc("The ISA revision for this case."),
    "mode": TEXT.doc("The machine's number mode, such as `int8`, `fp32` or `nx8`."),
    "options": table_of(PLAIN).doc("Machine options by name, such as `elu_alpha`."),
    "define": DEFINES.doc("Template variables, or the parameters of a header or library kernel."),
    "format": FORMAT.doc(
        "A library kernel's number format. Otherwise, the `format` of each `.npy` file of "
        "the case that has no `format` or `dtype` of its own."
    ),
    "cr": _registers("cr").doc("Constant registers by number: 32-bit values, signed or not."),
    "lr": _registers("lr").doc("Starting values of the LRs by number."),
    "xmem_meta": table_of(integer(0, 0xFFFF), integer(0, WORD_MASK)).doc(
        "The 16-bit NX8 metadata of XMEM rows, by row number."
    ),
    "load": _region_list(_LOAD_KEYS).doc("Files to write to XMEM before the run."),
    "expect": _region_list(_EXPECT_KEYS).doc("Files that XMEM must match after the run."),
    "app": matching(r"[^\s:]+:[^\s:]+", "`MODULE:CLASS`").doc(
        "A Python harness, as `MODULE:CLASS`, that sets the machine up and collects the results."
    ),
    "args": table_of(PLAIN, NAME).doc("Keyword arguments for the harness."),
    "max_cycles": integer(1, 2**63 - 1).doc("Stop with an error after this many cycles."),
    "check": FLAG.doc(
        "Report undefined lanes that are stored, and stores over inputs or unread results."
    ),
    "optimize": FLAG.doc("Schedule the program with the optimizer, as `-O` does."),
}

_REPLACED = ("name", "program", "isa", "mode", "app", "max_cycles", "check", "optimize")
_MERGED = ("options", "define", "cr", "lr", "xmem_meta", "args")


def with_settings(case: Case, settings: Mapping[str, Any], at: TomlEntry) -> Case:
    """A case with checked `CASE_KEYS` laid over it. Problems go to the document of `at`."""
    changes = {key: settings[key] for key in _REPLACED if key in settings}
    places: dict[KeyPath, TomlEntry] = {**case.places, **{(key,): at / key for key in changes}}
    for key in _MERGED:
        changes[key] = {**getattr(case, key), **settings.get(key, {})}
        for name in settings.get(key, ()):
            places[key, name] = _entry(at / key, name)
    for key in ("load", "expect"):
        changes[key] = _regions(case, key, settings, at / "format", places)
    if settings.get("args") and not changes.get("app", case.app) and not at.document.diagnostics:
        (at / "args").report("`args` are for a Python harness", "name one with `app`")
    return replace(case, **changes, places=places)


def _entry(at: TomlEntry, name: str | int) -> TomlEntry:
    """The place of a table's entry; that of register 2 may be spelt `cr2`."""
    bank = str(at.path[-1])
    spellings = (at / f"{prefix}{name}" for prefix in ("", bank, bank.upper()))
    return next((p for p in spellings if p.path in at.document.spans), at / str(name))


def _regions(
    case: Case,
    key: str,
    settings: Mapping[str, Any],
    format_at: TomlEntry,
    places: dict[KeyPath, TomlEntry],
) -> tuple[Region, ...]:
    """Lay `settings` over a list of regions. `places` notes those with the case's `format`."""
    earlier: tuple[Region, ...] = getattr(case, key)
    named = earlier + case.unjudged if key == "expect" else earlier
    regions, default = list(earlier), settings.get("format")
    for index, region in enumerate(earlier if default else ()):
        has_own = region.dtype or (region.format and (key, index, "format") not in places)
        if region.file and region.file.suffix == ".npy" and not has_own:
            regions[index] = replace(region, format=default)
            places[key, index, "format"] = format_at
            _check_region(regions[index], format_at)
    for entry in settings.get(key, ()):
        fields = dict(entry)
        at = fields.pop("at")
        if default and fields["file"].suffix == ".npy" and "dtype" not in fields:
            fields.setdefault("format", default)
        index = len(regions)
        if old := replaced_region(earlier, entry):
            index = earlier.index(old)
            # A new file need not have the shape of the one that it replaces.
            region = replace(replace(old, shape=None), **fields, span=at.value)
            regions[index] = region
        elif "address" in fields:
            region = Region(**{"name": fields["file"].stem, **fields}, span=at.value)
            regions.append(region)
        else:
            _report_unplaced(fields.get("name"), at, [region.name for region in named])
            continue
        if "format" in entry:
            places.pop((key, index, "format"), None)
        elif "format" in fields:
            places[key, index, "format"] = format_at
        _check_region(region, at)
    return tuple(regions)


def _report_unplaced(name: str | None, at: TomlEntry, names: list[str]) -> None:
    if name is None or at.in_file:
        at.report(f"{at} needs the key `address`")
    else:
        known = f"give an address, or one of {', '.join(names)}" if names else "give an address"
        problem = f"the case has no array {quoted(name)} in `{at.path[0]}`"
        at.report(problem, did_you_mean(name, names) or known)


def replaced_region(regions: Iterable[Region], entry: Mapping[str, Any]) -> Region | None:
    """The region that an entry of `load` or `expect` stands in for: by name, else by address."""
    key = "name" if "name" in entry else "address"
    return next((region for region in regions if getattr(region, key) == entry.get(key)), None)


def _check_region(region: Region, at: TomlEntry) -> None:
    if region.format and region.address % region.format.row_bytes:
        size = region.format.row_bytes
        problem = f"address {region.address} is not the start of a row"
        (at / "address").report(problem, f"`{region.format.name}` rows are {size} bytes")
    if region.format and region.dtype == "fp8":
        (at / "dtype").report("a `format` is for floats, not for `fp8`", "leave one of the two out")
    if region.ulps and not (region.format and region.format.is_nx8):
        (at / "ulps").report("`ulps` needs an NX8 `format`", "use `rtol` and `atol`")


def check_for_revision(case: Case, isa: str | None) -> list[Diagnostic]:
    """The case's conflicts with a revision. With none named, those that no revision is free of."""
    settings = replace(case, obstacles=())
    attempts = []
    for name in [isa] if isa else REVISIONS:
        attempts.append(check_case(settings, REVISIONS[name]))
        if not attempts[-1]:
            break
    return min(attempts, key=len)
