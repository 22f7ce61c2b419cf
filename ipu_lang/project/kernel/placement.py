"""XMEM placement of a library kernel's tensors."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction

from ipu_lang.diagnostics import did_you_mean
from ipu_lang.project.expressions import ExpressionScope
from ipu_lang.project.kernel.tensors import KernelTensor
from ipu_lang.project.kernel.variables import Instance
from ipu_lang.project.kernel_toml.definition import Table
from ipu_lang.project.kernel_toml.keys import EXPRESSION
from ipu_lang.project.schema import TEXT, Invalid, reporting, shown, wrong
from ipu_lang.project.toml_file import TomlEntry


def pin_of(instance: Instance, table: Table, at: TomlEntry) -> int:
    """The value of a tensor's `row`. Raises `Invalid`."""
    scope = ExpressionScope(
        instance.scope.values | {"row_bytes": Fraction(instance.format.row_bytes)}
    )
    return scope.whole(EXPRESSION.convert(table["row"], at))


def place(
    instance: Instance, tensors: list[KernelTensor], overheads: Mapping[str, int], xmem_rows: int
) -> dict[str, range]:
    """The rows reserved for each tensor: pinned ones first, then each at the lowest that fits.

    An output of unknown layout gets a share of the free rows, so that it overwrites nothing.
    """
    sizes = {tensor.name: tensor.rows + overheads.get(tensor.name, 0) for tensor in tensors}
    unknown = [tensor for tensor in tensors if tensor.most_rows]
    share = max(xmem_rows - sum(sizes.values()), 0) // (len(unknown) + 1)
    ordered = _in_order(instance, tensors)
    placed: dict[str, range] = {}

    def put(tensor: KernelTensor, start: int, size: int) -> None:
        if start + size > xmem_rows:
            needs = shown(start + size)
            raise Invalid(f"is {start}, so it needs {needs} rows, and XMEM has {xmem_rows}")
        placed[tensor.name] = range(start, start + size)

    for tensor in (tensor for tensor in ordered if "row" in tensor.table):
        with reporting(tensor.at / "row", f"the row of `{tensor.name}`"):
            start = pin_of(instance, tensor.table, tensor.at)
            if start < 0:
                raise wrong("at least 0", start)
            if other := _overlap(placed, start, sizes[tensor.name]):
                raise Invalid(f"is {start}, which overlaps `{other}`")
            put(tensor, start, sizes[tensor.name])
    for tensor in unknown:
        sizes[tensor.name] += min(tensor.most_rows, share)
        if rows := placed.get(tensor.name):
            limits = (other.start for other in placed.values() if other.start > rows.start)
            end = min(rows.start + sizes[tensor.name], xmem_rows, *limits)
            placed[tensor.name] = range(rows.start, end)
    for tensor in (tensor for tensor in ordered if "row" not in tensor.table):
        with reporting(tensor.at / "row", f"the row of `{tensor.name}`"):
            ends, size = sorted([0, *(rows.stop for rows in placed.values())]), sizes[tensor.name]
            put(tensor, next(end for end in ends if not _overlap(placed, end, size)), size)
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
