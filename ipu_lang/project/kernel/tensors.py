"""The layout and size of each tensor of a library kernel's case."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ipu_lang.diagnostics import Diagnostic, quoted
from ipu_lang.isa.values import LANES
from ipu_lang.project.hook import unavailable
from ipu_lang.project.kernel.variables import Instance
from ipu_lang.project.kernel_toml.definition import Kernel, Table
from ipu_lang.project.kernel_toml.variants import Provided
from ipu_lang.project.tensor_layout import Layout, Shape
from ipu_lang.project.toml_file import TomlEntry
from ipu_lang.records import record
from ipu_lang.source import Source

# These stand in for a layout's Python where it is not run or not found. None is any family.
_LAYOUTS = {
    (None, "output_major_weights"): "plain",
    (None, "channel_major"): "channel_major",
    (None, "chunk_interleaved"): "chunk_interleaved",
    ("projections", "projection_output"): "plain",
    ("attention", "padded"): "padded",
    ("linear", "transposed"): "transposed",
    ("pooling", "tiled"): "tiled",
    ("pooling", "halo_tiled"): "halo_tiled",
    ("convolutions", "tiled_guard"): "tiled_guard",
    ("convolutions", "lane0_rows"): "lane0_rows",
    ("convolutions", "conv_weight_groups"): "conv_weight_groups",
}


@record
class KernelTensor:
    role: str
    name: str
    table: Table
    at: TomlEntry
    layout: Layout | None
    """None if it is taken as plain rows: ready-made ones, or those of an unknown layout."""
    rows: int
    most_rows: int = 0
    """For an output whose layout is unknown, how many rows it may turn out to take."""


def tensors_of(instance: Instance) -> Iterator[KernelTensor]:
    """The tensors that exist in a case, each with its layout and size."""
    for role, name, table in instance.kernel.tensors():
        if name not in instance.shapes:
            continue
        at = instance.at / role / name
        if table.get("unit") == "bytes":
            (at / "unit").report(f"`{name}` is addressed in bytes, but tensors must be whole rows")
        try:
            yield _tensor(instance, KernelTensor(role, name, table, at, None, 0))
        except (OSError, ValueError) as error:
            at.report(f"cannot lay out `{name}`: {error}")


def _tensor(instance: Instance, tensor: KernelTensor) -> KernelTensor:
    name, shape = tensor.name, instance.shapes[tensor.name]
    provided = instance.selection.provided or Provided()
    file = instance.selection.given_for(tensor.role, name).get("file")
    built_in = _layout(instance, str(tensor.table.get("pack", "")))
    layout = provided.layouts.get(name, built_in)
    if "bytes" in tensor.table:
        if not (file or name in provided.data):
            instance.at.document.diagnostics.append(_needs_python(tensor, "bytes", provided))
        return replace(tensor, rows=Layout().rows(shape))
    if layout:
        is_ready_made = file and not built_in and _array_shape(file) != shape
        return replace(tensor, layout=None if is_ready_made else layout, rows=layout.rows(shape))
    if file:
        return replace(tensor, rows=_rows_in(file, instance.format.row_bytes))
    if tensor.role == "inputs":
        instance.at.document.diagnostics.append(_needs_python(tensor, "pack", provided))
    rows = Layout().rows(shape)
    return replace(tensor, rows=rows, most_rows=rows + math.prod(shape))


def _needs_python(tensor: KernelTensor, key: str, provided: Provided) -> Diagnostic:
    instead = f"`load` ready-made rows as `{tensor.name}`: a [rows, 128] `.npy`, or raw bytes"
    if missing := provided.missing.get(tensor.name):
        return replace(missing, remedy=f"{missing.remedy}, or {instead}")
    hook = quoted(str(tensor.table[key]))
    problem = f"`{tensor.name}` needs {hook}, which is Python, and hooks are switched off"
    return unavailable(problem, (tensor.at / key).key, instead)


def _layout(instance: Instance, pack: str) -> Layout | None:
    kernel = instance.kernel
    name = _LAYOUTS.get((kernel.family, pack)) if pack else "plain"
    if name is None and (None, pack) in _LAYOUTS and not _is_redefined(kernel, pack):
        name = _LAYOUTS[None, pack]
    padding, pad = (instance.parameters.get(key) for key in ("padding", "pad"))
    if name == "padded":
        return Layout(pad=float(pad) if isinstance(pad, float | int) else 0.0)
    if name in ("tiled", "halo_tiled"):
        return Layout(name, padding if isinstance(padding, int) else 0)
    return Layout(name) if name else None


def _is_redefined(kernel: Kernel, pack: str) -> bool:
    """Whether the kernel's or the family's `pack.py` hides a shared layout."""
    for folder in (kernel.folder, kernel.folder.parent):
        try:
            if re.search(rf"^(def {pack}\b|{pack} *=)", Source.read(folder / "pack.py").text, re.M):
                return True
        except OSError:
            continue
    return False


def _rows_in(path: Path, row_bytes: int) -> int:
    if path.suffix != ".npy":
        return -(-path.stat().st_size // row_bytes)
    shape = _array_shape(path)
    if shape is None or shape[1:] != (LANES,):
        raise ValueError(f"{path.name} must be an array of shape [rows, {LANES}]")
    return shape[0]


def _array_shape(path: Path) -> Shape | None:
    if path.suffix != ".npy":
        return None
    with path.open("rb") as file:
        found = re.search(rb"'shape': *\(([\d, ]*)\)", file.read(4096))
    return tuple(map(int, re.findall(rb"\d+", found[1]))) if found else None
