"""The regions of a library kernel's tensors: where their data comes from, and their tolerance."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from ipu_lang.isa.values import LANES
from ipu_lang.project.case import Case, Region
from ipu_lang.project.expressions import ExpressionScope
from ipu_lang.project.kernel.hooks import expected_of, input_files
from ipu_lang.project.kernel.tensors import KernelTensor
from ipu_lang.project.kernel.variables import Instance, instantiate
from ipu_lang.project.kernel_toml.keys import FLOAT_EXPRESSION, GOLDEN, TOLERANCE
from ipu_lang.project.region_keys import with_entry
from ipu_lang.project.schema import RANGE, reporting
from ipu_lang.project.tensor_layout import RowFormat
from ipu_lang.project.toml_file import TomlEntry
from ipu_lang.source import NOWHERE

INPUT_REPLACED = "an input was replaced, but not the expected output"

_FLOAT32_MAX = Fraction(2**128 - 2**104)


def loaded_regions(
    instance: Instance, tensors: Sequence[KernelTensor], placed: Mapping[str, range]
) -> Iterator[Region]:
    files, provided = input_files(instance), instance.selection.provided
    for tensor in (tensor for tensor in tensors if tensor.role != "outputs"):
        region = _region(instance, tensor, placed[tensor.name].start)
        compute = provided.data.get(tensor.name) if provided else None
        if tensor.role == "inputs":
            region = _input(instance, tensor, replace(region, compute=compute), files)
        elif compute:
            region = replace(region, format=None, dtype="uint8", compute=compute)
            region = replace(region, shape=(tensor.rows * instance.format.row_bytes,))
        else:
            region = replace(region, fill=fill_of(instance, tensor.name))
        region = replace(region, scratch=tensor.role == "scratch")
        yield _with_given(instance, "load", region)


def output_regions(
    instance: Instance, tensors: Sequence[KernelTensor], placed: Mapping[str, range]
) -> Iterator[Region]:
    """Those whose golden is a file have it."""
    expected = {} if stale_because(instance) else expected_of(instance)
    for tensor in (tensor for tensor in tensors if tensor.role == "outputs"):
        region = _region(instance, tensor, placed[tensor.name].start)
        file = expected.get(tensor.name)
        if isinstance(file, Path) and tensor.layout:
            region = replace(region, file=file)
        region = replace(region, **_tolerance(instance, instance.format_of(tensor.name)))
        yield _with_given(instance, "expect", region)


def golden_files(case: Case) -> set[Path]:
    """Those of `expect`, and those of outputs whose layout only a hook will tell."""
    named = expected_of(instantiate(case.kernel)).values() if case.kernel else ()
    files = (*(region.file for region in case.expect), *named)
    return {file for file in files if isinstance(file, Path)}


def stale_because(instance: Instance) -> str:
    """Why the case's expected files no longer apply, if they do not."""
    selection = instance.selection
    if not selection.table.get("expected"):
        return ""
    if any(("load", name) in selection.given for name in instance.kernel.tables["inputs"]):
        return INPUT_REPLACED
    if selection.define:
        as_written = instantiate(replace(selection, define={}))
        if instance.parameters != as_written.parameters:
            return "a parameter was changed, but not the expected file"
    return ""


def range_of(instance: Instance, name: str, row_format: RowFormat) -> tuple[float, float] | None:
    """The bounds of an input's seeded data, if the kernel gives any."""
    bounds = instance.kernel.tables["inputs"].get(name, {}).get("range")
    at = instance.at / "inputs" / name / "range"
    if isinstance(bounds, Mapping):
        bounds, at = _for_format(bounds, at, row_format)
    return None if bounds is None else RANGE.read(bounds, at)


def fill_of(instance: Instance, name: str) -> float:
    """The value of each lane of a scratch tensor."""
    floats = {n: Fraction(v) for n, v in instance.parameters.items() if isinstance(v, float)}
    at = instance.at / "scratch" / name / "fill"
    with reporting(at):
        written = instance.kernel.tables["scratch"][name].get("fill", 0)
        expression = FLOAT_EXPRESSION.convert(written, at)
        fill = ExpressionScope(instance.scope.values | floats).exact(expression, floats=True)
        return float(max(-_FLOAT32_MAX, min(fill, _FLOAT32_MAX)))
    return 0.0


def _region(instance: Instance, tensor: KernelTensor, row: int) -> Region:
    region = Region(tensor.name, row * instance.format.row_bytes, span=tensor.at.key)
    region = replace(region, format=instance.format_of(tensor.name), is_packed=not tensor.layout)
    if tensor.layout and tensor.role != "scratch":
        return replace(region, shape=instance.shapes[tensor.name], layout=tensor.layout)
    file = instance.selection.given_for(tensor.role, tensor.name).get("file")
    if file and file.suffix != ".npy":
        return replace(region, format=None, dtype=None if instance.format.is_nx8 else "float32")
    return replace(region, shape=(tensor.rows, LANES))


def _with_given(instance: Instance, key: str, region: Region) -> Region:
    if entry := instance.selection.given.get((key, region.name)):
        return replace(with_entry(region, entry), span=NOWHERE)
    return region


def _input(
    instance: Instance, tensor: KernelTensor, region: Region, files: Mapping[str, Path]
) -> Region:
    region = replace(region, held=tensor.layout is not None)
    if tensor.name in files:
        return replace(region, file=files[tensor.name], compute=None)
    if region.compute:
        return region
    seed = zlib.crc32(f"{instance.selection.seed_name}/{tensor.name}".encode())
    bounds = range_of(instance, tensor.name, instance.format)
    return replace(region, seed=seed, range=bounds or region.range)


def _tolerance(instance: Instance, row_format: RowFormat) -> dict[str, Any]:
    at = instance.at / "golden"
    golden = GOLDEN.read(instance.kernel.tables["golden"], at) or {}
    choices = golden.get("tolerance", {})
    chosen = row_format if row_format.name in choices else instance.format
    value, at = _for_format(choices, at / "tolerance", chosen)
    return {} if value is None else TOLERANCE.read(value, at) or {}


def _for_format(
    choices: Mapping[str, Any], at: TomlEntry, row_format: RowFormat
) -> tuple[Any, TomlEntry]:
    """The entry for a format. The key `nx8` covers the NX8 formats that are not named."""
    key = row_format.name if row_format.name in choices else row_format.mode
    return choices.get(key), at / key
