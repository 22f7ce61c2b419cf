"""Conversion of a library kernel's case to a `Case`."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from ipu_lang.diagnostics import errors
from ipu_lang.isa import LIBRARY_DEFAULT, REVISIONS
from ipu_lang.isa.values import LANES
from ipu_lang.paths import is_inside, link_targets
from ipu_lang.project.case import Case, Region
from ipu_lang.project.case_keys import with_settings
from ipu_lang.project.kernel.abi import register_values
from ipu_lang.project.kernel.expressions import ExpressionScope
from ipu_lang.project.kernel.placement import KernelTensor, place, tensors_of
from ipu_lang.project.kernel.variables import Instance, instantiate
from ipu_lang.project.kernel_toml.definition import FLOAT_EXPRESSION, lenient
from ipu_lang.project.schema import (
    ANY,
    PATH,
    Invalid,
    ValueSchema,
    list_of,
    number,
    one_of,
    reporting,
    table,
    table_of,
    wrong,
)
from ipu_lang.project.tensor_layout import RowFormat
from ipu_lang.project.toml_file import KERNEL_FILE, TomlEntry
from ipu_lang.source import NOWHERE

_MAX_CYCLES = 1_000_000
_FLOAT32_MAX = Fraction(2**128 - 2**104)
_TIERS: Mapping[str, Mapping[str, float]] = {
    "EXACT": {},
    "FP32_ORDER": {"rtol": 1e-5, "atol": 1e-6},
    "FP32_LONG": {"rtol": 1e-4, "atol": 1e-5},
    "TRANSCENDENT": {"rtol": 1e-3, "atol": 1e-4},
    "NX8_STEP": {"ulps": 1},
}
_TIER = one_of(_TIERS)
_LIMITS = dict.fromkeys(("rtol", "atol", "ulps"), number(0))
_TOLERANCE = lenient({"tier": _TIER, **_LIMITS}, "why")


def case_of(instance: Instance) -> Case:
    """Never raises: what stands in the way of a run is in the case's `obstacles`."""
    selection, document = instance.selection, instance.at.document
    case = Case(
        name=selection.name,
        program=selection.kernel.program,
        isa=LIBRARY_DEFAULT,
        mode=instance.format.mode,
        define=instance.parameters,
        max_cycles=_MAX_CYCLES,
        folder=selection.kernel.folder,
        kernel=selection,
        span=selection.at.key,
    )
    obstacles = document.diagnostics
    if not obstacles:
        run = replace(instance, at=document.fresh(code="config").root)
        case, obstacles = _set_up(case, run), run.at.document.diagnostics
    for settings, at in selection.overrides:
        case = with_settings(case, settings, at)
    return replace(case, obstacles=tuple(errors(obstacles)))


def _set_up(case: Case, instance: Instance) -> Case:
    problems = instance.at.document.diagnostics
    if "stages" in instance.selection.kernel.tables["kernel"]:
        problem = "a Python script runs this kernel's `stages`, and it is never run here"
        (instance.at / "kernel" / "stages").report(problem, "give each stage a case in ipu.toml")
    tensors = list(tensors_of(instance))
    placed = {} if problems else place(instance, tensors, _xmem_rows(instance.format))
    if problems:
        return case
    words = register_values(instance, placed)
    cr, lr = ({int(r[2:]): w for r, w in words.items() if r[:2] == b} for b in ("CR", "LR"))
    regions = [_region(instance, tensor, placed[tensor.name].start) for tensor in tensors]
    inputs = _files(instance, "inputs", "inputs")
    expected, unjudged_because = _goldens(instance)
    tolerance = _tolerance(instance)
    load, outputs = [], []
    for tensor, region in zip(tensors, regions, strict=True):
        if tensor.role == "outputs":
            region = replace(region, file=expected.get(tensor.name), **tolerance)
            outputs.append(_with_given(instance, "expect", region))
        elif tensor.role == "inputs":
            load.append(_with_given(instance, "load", _input(instance, tensor, region, inputs)))
        else:
            load.append(_with_given(instance, "load", _scratch(instance, tensor, region)))
    notes = []
    if "generator" in instance.selection.table and any(r.seed is not None for r in load):
        notes.append("the inputs are seeded data, not those of the project's Python generator")
    if unjudged := tuple(region for region in outputs if not region.file):
        names = ", ".join(f"`{region.name}`" for region in unjudged)
        notes.append(f"no golden for {names}: {unjudged_because}")
    return replace(
        case,
        cr=cr,
        lr=lr,
        load=tuple(load),
        expect=tuple(region for region in outputs if region.file),
        unjudged=unjudged,
        notes=tuple(notes),
        allowed_crs=frozenset({0, 1, 15, *cr}),
    )


def _xmem_rows(row_format: RowFormat) -> int:
    places = REVISIONS[LIBRARY_DEFAULT].places
    if row_format.is_nx8:
        return places["xmem_meta"].register.count
    return places["xmem"].register.size // row_format.row_bytes


def _region(instance: Instance, tensor: KernelTensor, row: int) -> Region:
    address = row * instance.format.row_bytes
    region = Region(tensor.name, address, format=instance.format, span=tensor.at.key)
    if tensor.layout and tensor.role != "scratch":
        return replace(region, shape=instance.shapes[tensor.name], layout=tensor.layout)
    given = instance.selection.given
    entry = given.get(("expect" if tensor.role == "outputs" else "load", tensor.name))
    if entry and entry["file"].suffix != ".npy":
        return replace(region, format=None, dtype=None if instance.format.is_nx8 else "float32")
    return replace(region, shape=(tensor.rows, LANES))


def _with_given(instance: Instance, key: str, region: Region) -> Region:
    if entry := instance.selection.given.get((key, region.name)):
        return replace(region, **entry, seed=None, fill=None, span=NOWHERE)
    return region


def _input(
    instance: Instance, tensor: KernelTensor, region: Region, files: Mapping[str, Path]
) -> Region:
    region = replace(region, held=tensor.layout is not None)
    if tensor.name in files:
        return replace(region, file=files[tensor.name])
    bounds, at = tensor.table.get("range"), tensor.at / "range"
    if isinstance(bounds, Mapping):
        bounds, at = _for_format(bounds, at, instance.format)
    if bounds is not None:
        region = replace(region, range=_RANGE.read(bounds, at) or region.range)
    return replace(
        region, seed=zlib.crc32(f"{instance.selection.seed_name}/{tensor.name}".encode())
    )


def _scratch(instance: Instance, tensor: KernelTensor, region: Region) -> Region:
    region = replace(region, scratch=True)
    floats = {n: Fraction(v) for n, v in instance.parameters.items() if isinstance(v, float)}
    with reporting(tensor.at / "fill"):
        expression = FLOAT_EXPRESSION.convert(tensor.table.get("fill", 0), tensor.at)
        fill = ExpressionScope(instance.scope.values | floats).exact(expression, floats=True)
        return replace(region, fill=float(max(-_FLOAT32_MAX, min(fill, _FLOAT32_MAX))))
    return region


def _goldens(instance: Instance) -> tuple[Mapping[str, Path], str]:
    """The case's expected files if they still apply, and why an output may have none."""
    selection = instance.selection
    files = _files(instance, "expected", "outputs")
    if files and any(key == "load" for key, _ in selection.given):
        return {}, "an input was replaced, but not the expected file"
    if files and instance.parameters != instantiate(replace(selection, define={})).parameters:
        return {}, "a parameter was changed, but not the expected file"
    return files, "the case names no expected file, and its Python is never run"


def _files(instance: Instance, key: str, role: str) -> dict[str, Path]:
    """The data files that a case names for tensors, less any Python hooks."""
    kernel, at = instance.selection.kernel, instance.at / "cases" / instance.selection.key / key
    named = instance.selection.table.get(key, {})
    if _is_hook(named):
        return {}

    def data_file(value: object, at: TomlEntry) -> Path | None:
        if _is_hook(value):
            return None
        path: Path = PATH.convert(value, at)
        targets = link_targets(kernel.folder / KERNEL_FILE, [kernel.folder])
        if not is_inside(path, [kernel.folder, *targets]):
            raise Invalid("leads out of the kernel's folder")
        return path

    return table_of(ValueSchema({}, data_file), one_of(kernel.tables[role])).read(named, at) or {}


def _is_hook(value: object) -> bool:
    return isinstance(value, str) and ".py:" in value


def _tolerance(instance: Instance) -> dict[str, Any]:
    at = instance.at / "golden"
    golden = _GOLDEN.read(instance.selection.kernel.tables["golden"], at) or {}
    value, at = _for_format(golden.get("tolerance", {}), at / "tolerance", instance.format)
    if value is None:
        return {}
    given = (
        _TOLERANCE.read(value, at)
        if isinstance(value, Mapping)
        else {"tier": _TIER.read(value, at)}
    )
    limits = {**_TIERS[given.get("tier") or "EXACT"], **given}
    return {key: limits[key] for key in _LIMITS if key in limits}


def _for_format(
    choices: Mapping[str, Any], at: TomlEntry, row_format: RowFormat
) -> tuple[Any, TomlEntry]:
    """The entry for a format. The key `nx8` covers the NX8 formats that are not named."""
    key = row_format.name if row_format.name in choices else row_format.mode
    return choices.get(key), at / key


def _pair(bounds: tuple[float, ...]) -> tuple[float, ...]:
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise wrong("`[low, high]`", list(bounds))
    return bounds


_RANGE = list_of(number()).then(_pair)
_GOLDEN = table({"tolerance": table_of(ANY)}, rest=ANY)
