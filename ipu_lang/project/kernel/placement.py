"""XMEM placement of a library kernel's tensors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.isa.values import LANES
from ipu_lang.project.kernel.expressions import ExpressionScope
from ipu_lang.project.kernel.variables import Instance
from ipu_lang.project.kernel_toml.definition import EXPRESSION, Kernel, Table
from ipu_lang.project.schema import TEXT, Invalid, reporting, shown, wrong
from ipu_lang.project.tensor_layout import Layout
from ipu_lang.project.toml_file import TomlEntry
from ipu_lang.source import Source

# A layout is Python that we never run, so it is known by its family and name. None is any family.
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


@dataclass(frozen=True)
class KernelTensor:
    role: str
    name: str
    table: Table
    at: TomlEntry
    layout: Layout | None
    """None if the user has given ready-made rows in place of a Python hook."""
    rows: int


def tensors_of(instance: Instance) -> Iterator[KernelTensor]:
    """The tensors that exist in a case, each with its layout and size."""
    for role, name, table in instance.selection.kernel.tensors():
        if name not in instance.shapes:
            continue
        at = instance.at / role / name
        if table.get("unit") == "bytes":
            (at / "unit").report(f"`{name}` is addressed in bytes, but tensors must be whole rows")
        layout = _layout(instance, str(table.get("pack", "")))
        hook = "bytes" if "bytes" in table else None if layout else "pack"
        key = "expect" if role == "outputs" else "load"
        given = instance.selection.given.get((key, name))
        if hook and not given:
            problem = f"`{name}` needs {quoted(str(table[hook]))}, which is Python and is never run"
            remedy = f"`{key}` ready-made rows as `{name}`: a [rows, 128] `.npy`, or raw bytes"
            (at / hook).report(problem, remedy)
            continue
        try:
            if given and hook:
                rows = _rows_in(given["file"], instance.format.row_bytes)
            if layout:
                rows = layout.rows(instance.shapes[name])
            yield KernelTensor(role, name, table, at, None if hook else layout, rows)
        except (OSError, ValueError) as error:
            at.report(f"cannot lay out `{name}`: {error}")


def _layout(instance: Instance, pack: str) -> Layout | None:
    kernel = instance.selection.kernel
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
    with path.open("rb") as file:
        shape = re.search(rb"'shape': *\((\d+), *(\d+),? *\)", file.read(4096))
    if shape is None or int(shape[2]) != LANES:
        raise ValueError(f"{path.name} must be an array of shape [rows, {LANES}]")
    return int(shape[1])


def place(instance: Instance, tensors: list[KernelTensor], xmem_rows: int) -> dict[str, range]:
    """The rows of each tensor: pinned ones first, then each other at the lowest row that fits."""
    scope = ExpressionScope(
        instance.scope.values | {"row_bytes": Fraction(instance.format.row_bytes)}
    )
    placed: dict[str, range] = {}
    for tensor in sorted(_in_order(instance, tensors), key=lambda t: "row" not in t.table):
        with reporting(tensor.at / "row", f"the row of `{tensor.name}`"):
            if "row" in tensor.table:
                start = scope.whole(EXPRESSION.convert(tensor.table["row"], tensor.at))
                if start < 0:
                    raise wrong("at least 0", start)
                if other := _overlap(placed, start, tensor.rows):
                    raise Invalid(f"is {start}, which overlaps `{other}`")
            else:
                ends = sorted([0, *(rows.stop for rows in placed.values())])
                start = next(end for end in ends if not _overlap(placed, end, tensor.rows))
            end = start + tensor.rows
            if end > xmem_rows:
                raise Invalid(
                    f"is {start}, so it needs {shown(end)} rows, and XMEM has {xmem_rows}"
                )
            placed[tensor.name] = range(start, end)
    return placed


def _overlap(placed: dict[str, range], start: int, count: int) -> str | None:
    return next((n for n, r in placed.items() if r.start < start + count and start < r.stop), None)


def _in_order(instance: Instance, tensors: list[KernelTensor]) -> list[KernelTensor]:
    """Each tensor that has `after` moved to just behind its target, depth first."""
    followers: dict[str | None, list[KernelTensor]] = {}
    for tensor in tensors:
        target = None
        with reporting(tensor.at / "after"):
            if "after" in tensor.table:
                target = TEXT.convert(tensor.table["after"], tensor.at)
                if "row" in tensor.table:
                    raise Invalid("cannot be combined with `row`")
                if target not in instance.scope.bases:
                    raise Invalid("names no tensor", did_you_mean(target, instance.scope.bases))
        followers.setdefault(target if target in instance.shapes else None, []).append(tensor)
    ordered, pending = [], followers.pop(None, [])[::-1]
    while pending:
        ordered.append(pending.pop())
        pending += followers.pop(ordered[-1].name, [])[::-1]
    for tensor, *_ in followers.values():
        (tensor.at / "after").report(f"`{tensor.name}` comes after a cycle of tensors")
    return ordered
