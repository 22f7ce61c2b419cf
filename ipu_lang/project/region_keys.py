"""The keys of an entry of `load` or `expect`, and laying such entries over a case's regions."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.project.case import Case, Region
from ipu_lang.project.hook import HOOK
from ipu_lang.project.limits import LIMITS
from ipu_lang.project.schema import (
    PATH,
    RANGE,
    TEXT,
    ValueSchema,
    integer,
    list_of,
    located,
    number,
    one_of,
    or_expression,
    table,
)
from ipu_lang.project.tensor_layout import FORMAT
from ipu_lang.project.toml_file import KeyPath, TomlEntry

_DTYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "fp8")
_SOURCES = ("file", "function", "seed", "fill")
_EXCLUSIVE = (_SOURCES, ("file", "function", "range", "fill"), ("address", "row"))
_KEYS = {
    "name": TEXT.doc("What reports and the debugger call the data. By default, the file's stem."),
    "file": PATH.doc("A `.npy` array, or raw bytes."),
    "function": HOOK.doc(
        "`FILE.py:FUNCTION`, which gives the array. It gets the inputs and `params` it names."
    ),
    "address": integer(0, 2**40).doc(
        "The XMEM address, in bytes. An override may give only the `name` that it replaces."
    ),
    "row": or_expression(integer(0, 2**40)).doc("The first XMEM row, in place of an `address`."),
    "dtype": one_of(_DTYPES).doc(
        "The type of the elements. An array is converted to it, and raw bytes are read as it. "
        "`fp8` is the format of the case's mode."
    ),
    "shape": list_of(or_expression(integer(1, 2**40))).doc(
        "The dimensions. An array must have exactly this shape."
    ),
    "format": FORMAT.doc(
        "Store floats as rows of 128 lanes: `fp32`, or the NX8 format `e1` to `e7`, `dynamic`, "
        "or one like `s0e3w6`. The last dimension is padded with zeros to whole rows."
    ),
    "fill": number().doc("The value of every element, in place of a file."),
}
_LOAD_KEYS = {
    "seed": integer(0, 2**64 - 1).doc("Load uniform random data from this seed."),
    "range": RANGE.doc("`[low, high]` of the random data. Default: `[-1, 1]`."),
}


def _region_list(keys: Mapping[str, ValueSchema]) -> ValueSchema:
    """An entry with any mistake is left out whole, so that the mistake has no echoes."""
    entry = located(table(keys))

    def convert(value: object, at: TomlEntry) -> object:
        before = len(at.document.diagnostics)
        fields = entry.convert(value, at)
        for group in _EXCLUSIVE:
            given = [key for key in group if key in fields]
            if len(given) > 1 and len(at.document.diagnostics) == before:
                (at / given[1]).report(f"`{given[0]}` and `{given[1]}` exclude each other")
        return fields if len(at.document.diagnostics) == before else None

    sourced = {
        "anyOf": [{"required": [key]} for key in (*_SOURCES, "range", "name") if key in keys]
    }
    return list_of(ValueSchema(entry.schema | sourced, convert))


LOAD = _region_list(_KEYS | _LOAD_KEYS)
EXPECT = _region_list(_KEYS | LIMITS)


def overlaid_regions(
    case: Case,
    key: str,
    settings: Mapping[str, Any],
    format_at: TomlEntry,
    places: dict[KeyPath, TomlEntry],
) -> tuple[Region, ...]:
    """Lay `settings` over `load` or `expect`. `places` notes those with the case's `format`."""
    earlier: tuple[Region, ...] = getattr(case, key)
    named = earlier + case.unjudged if key == "expect" else earlier
    regions, default = list(earlier), settings.get("format")
    for index, region in enumerate(earlier if default else ()):
        has_own = region.dtype or (region.format and (key, index, "format") not in places)
        if _holds_numbers(region) and not has_own:
            regions[index] = replace(region, format=default)
            places[key, index, "format"] = format_at
            _check_region(regions[index], format_at)
    for entry in settings.get(key, ()):
        at, index = entry["at"], len(regions)
        if old := replaced_region(earlier, entry):
            index = earlier.index(old)
            region = _replacement(old, entry)
        elif entry.keys() & {"address", "row"}:
            limits = {name: settings[name] for name in LIMITS if name in settings and key != "load"}
            blank = Region(_default_name(entry, key, index), 0, **limits)
            region = with_entry(blank, entry)
        else:
            _report_unplaced(entry.get("name"), at, [region.name for region in named])
            continue
        if "format" in entry:
            places.pop((key, index, "format"), None)
        elif default and _holds_numbers(region) and "dtype" not in entry:
            region = replace(region, format=default)
            places[key, index, "format"] = format_at
        if _is_complete(region, key, at):
            regions[index : index + 1] = [replace(region, span=at.value)]
            _check_region(region, at)
            if entry.get("ulps") and not (region.format and region.format.is_nx8):
                (at / "ulps").report("`ulps` needs an NX8 `format`", "use `rtol` and `atol`")
    return tuple(regions)


def replaced_region(regions: Iterable[Region], entry: Mapping[str, Any]) -> Region | None:
    """The region that an entry stands in for: the one of its name, or else at its place."""

    def is_meant(region: Region) -> bool:
        if "name" in entry:
            return bool(region.name == entry["name"])
        if "row" in region.formulas:
            return bool(region.formulas["row"] == entry.get("row"))
        if region.format and isinstance(entry.get("row"), int):
            return bool(region.address == entry["row"] * region.format.row_bytes)
        return region.address == entry.get("address")

    return next(filter(is_meant, regions), None)


def with_entry(region: Region, entry: Mapping[str, Any]) -> Region:
    """A region with an entry's keys. A new source of data takes the place of the old one."""
    fields = {key: value for key, value in entry.items() if key not in ("at", "row")}
    if "range" in entry and "seed" not in entry:
        name = entry.get("name", region.name)
        fields["seed"] = zlib.crc32(name.encode()) if region.seed is None else region.seed
    if fields.keys() & _SOURCES:
        fields = dict.fromkeys((*_SOURCES, "compute")) | fields
    replaced = {"row" if key == "address" else key for key in entry}
    formulas = {key: value for key, value in region.formulas.items() if key not in replaced}
    if "row" in entry:
        formulas["row"] = entry["row"]
    if any(isinstance(size, str) for size in entry.get("shape", ())):
        formulas["shape"], fields["shape"] = entry["shape"], None
    return replace(region, **fields, formulas=formulas)


def _replacement(old: Region, entry: Mapping[str, Any]) -> Region:
    """A new file need not have the shape of the data that it replaces."""
    if "file" in entry:
        formulas = {key: value for key, value in old.formulas.items() if key != "shape"}
        old = replace(old, shape=None, formulas=formulas)
    return with_entry(old, entry)


def _holds_numbers(region: Region) -> bool:
    return region.file.suffix == ".npy" if region.file else True


def _default_name(entry: Mapping[str, Any], key: str, index: int) -> str:
    if "file" in entry:
        return str(entry["file"].stem)
    return str(entry["function"].name) if "function" in entry else f"{key}{index}"


def _is_complete(region: Region, key: str, at: TomlEntry) -> bool:
    if not region.has_data:
        others = "`function`, `seed`" if key == "load" else "`function`"
        at.report(f"{at} needs the key `file`", f"or give {others} or `fill` in its place")
    elif not (region.file or region.function or region.shape or "shape" in region.formulas):
        at.report(f"{at} needs the key `shape`, as it has no file")
    else:
        return True
    return False


def _report_unplaced(name: str | None, at: TomlEntry, names: list[str]) -> None:
    if name is None or (at.in_file and not names):
        at.report(f"{at} needs the key `address`", "or `row`")
    else:
        known = f"give an address, or one of {', '.join(names)}" if names else "give an address"
        key = next(step for step in at.path if step in ("load", "expect"))
        problem = f"the case has no array {quoted(name)} in `{key}`"
        at.report(problem, did_you_mean(name, names) or known)


def _check_region(region: Region, at: TomlEntry) -> None:
    if region.format and "row" not in region.formulas and region.address % region.format.row_bytes:
        size = region.format.row_bytes
        problem = f"address {region.address} is not the start of a row"
        (at / "address").report(problem, f"`{region.format.name}` rows are {size} bytes")
    if region.format and region.dtype == "fp8":
        (at / "dtype").report("a `format` is for floats, not for `fp8`", "leave one of the two out")
