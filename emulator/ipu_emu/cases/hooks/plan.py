"""`CasePlan`, which tells a hook about its case, and the other names that hooks import."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from ipu_emu.cases import tensor_layout
from ipu_emu.cases.data_files import Array
from ipu_emu.host.formats import ElementFormat, Nx8Format
from ipu_lang.isa.values import LANES
from ipu_lang.project import Layout, Region, RowFormat
from ipu_lang.project.kernel.placement import pin_of
from ipu_lang.project.kernel.regions import fill_of, range_of
from ipu_lang.project.kernel.variables import Instance
from ipu_lang.project.schema import Invalid
from ipu_lang.project.tensor_layout import Shape
from ipu_lang.records import record

_ROLES = {"inputs": "input", "outputs": "output", "scratch": "scratch"}


class CaseFormat(str):
    """A format's name, with its properties."""

    def __init__(self, name: str) -> None:
        own = RowFormat.named(str(name))
        self.name = self.value = own.name
        self.row_bytes, self.nx8, self.qf_half = own.row_bytes, own.is_nx8, own.qf
        self.mode = ElementFormat(own.mode)
        is_dynamic = own.name == "dynamic"
        self.qf = Nx8Format(own.sign, own.exponent, own.width, is_dynamic) if own.is_nx8 else None


class _Formats(dict[str, CaseFormat]):
    def __missing__(self, name: str) -> CaseFormat:
        try:
            return CaseFormat(name)
        except ValueError:
            raise KeyError(name) from None


class _Ranges(dict[str, tuple[float, float]]):
    """The declared ranges by format. Any other format has the default one."""

    def __missing__(self, name: str) -> tuple[float, float]:
        return Region.range


@record
class TensorSpec:
    name: str
    role: str
    value_range: Mapping[str, tuple[float, float]]


@record
class Manifest:
    name: str
    directory: Path
    tensors: Mapping[str, TensorSpec]


@record(eq=False)
class CasePlan:
    params: Mapping[str, Any]
    shapes: Mapping[str, Shape]
    derived: Mapping[str, int]
    format: CaseFormat
    manifest: Manifest
    pins: Mapping[str, int]
    fills: Mapping[str, float]


class RowMajor:
    """The plain layout, as a base class for others."""

    def rows(self, shape: Shape, plan: CasePlan | None = None) -> int:
        return Layout().rows(tuple(shape))

    def to_rows(self, a: Array, plan: CasePlan | None = None) -> Array:
        values = np.asarray(a, np.float64)
        rows = np.zeros((Layout().rows(values.shape), LANES))
        rows.flat[tensor_layout.positions(values.shape, Layout())] = values
        return rows

    def from_rows(self, r: Array, plan: CasePlan | None, shape: Shape) -> Array:
        return np.asarray(r).reshape(-1)[tensor_layout.positions(tuple(shape), Layout())]


_COMMON_FORMATS = ("fp32", "dynamic", *(f"e{bits}" for bits in range(1, 8)))
SUPPLIED_MODULES: Mapping[str, Mapping[str, object]] = {
    "ipu_isa.geometry": {"LANES": LANES},
    "ipu_isa.formats": {"FORMATS": _Formats({name: CaseFormat(name) for name in _COMMON_FORMATS})},
    "ipu_harness.params": {"CasePlan": CasePlan},
    "ipu_harness.packing": {"RowMajor": RowMajor},
}


def plan_of(instance: Instance) -> CasePlan:
    """A `row`, `fill` or `range` that is wrong is left out, and reported by the case's set-up."""
    kernel = instance.kernel
    formats = (*kernel.tables["kernel"]["formats"], instance.format)
    tensors, pins, fills = {}, {}, {}
    for role, name, table in kernel.tensors():
        ranges = {CaseFormat(f.name): range_of(instance, name, f) for f in formats}
        declared = _Ranges({key: bounds for key, bounds in ranges.items() if bounds})
        tensors[name] = TensorSpec(name, _ROLES[role], declared)
        if name in instance.shapes and "row" in table:
            with suppress(Invalid):
                pins[name] = pin_of(instance, table, instance.at)
        if name in instance.shapes and role == "scratch" and "fill" in table:
            fills[name] = fill_of(instance, name)
    name = instance.selection.seed_name.partition("/")[0]
    return CasePlan(
        params=MappingProxyType(dict(instance.parameters)),
        shapes=MappingProxyType(dict(instance.shapes)),
        derived=MappingProxyType(instance.derived),
        format=CaseFormat(instance.format.name),
        manifest=Manifest(name, kernel.folder, MappingProxyType(tensors)),
        pins=MappingProxyType(pins),
        fills=MappingProxyType(fills),
    )
