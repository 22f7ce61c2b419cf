"""Layouts that are written in Python: finding the one that a `pack` names, and calling it."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from dataclasses import field
from importlib.util import find_spec
from inspect import Parameter
from types import ModuleType

import numpy as np

from ipu_emu.cases.data_files import Array
from ipu_emu.cases.hooks.calling import Function, HookLoader, UnavailableError
from ipu_emu.cases.hooks.plan import CasePlan
from ipu_emu.cases.tensor_layout import CustomLayout
from ipu_lang.diagnostics import Diagnostic, DiagnosticError, did_you_mean, quoted
from ipu_lang.isa.values import LANES
from ipu_lang.paths import is_file
from ipu_lang.project.hook import unavailable
from ipu_lang.project.kernel_toml.checkout import PACKAGE
from ipu_lang.project.tensor_layout import Shape
from ipu_lang.records import record
from ipu_lang.source import Span

_METHODS = ("rows", "to_rows", "from_rows")
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


@record(kw_only=True)
class PythonLayout(CustomLayout):
    """The layout of one tensor in one case."""

    count: int
    plan: CasePlan = field(repr=False)
    packer: Function = field(repr=False)
    unpacker: Function = field(repr=False)

    def rows(self, shape: Shape) -> int:
        return self.count

    def to_rows(self, tensor: Array) -> Array:
        rows = self.packer.array(self.packer(tensor.copy(), self.plan), "the rows", None)
        if rows.size != self.count * LANES:
            problem = f"gave {rows.size} elements, not {self.count} rows of {LANES}"
            raise self.packer.refusal(problem, "`rows` and `to_rows` must agree")
        return rows.astype(np.float64).reshape(self.count, LANES)

    def from_rows(self, rows: Array, shape: Shape) -> Array:
        return self.unpacker.array(self.unpacker(rows, self.plan, shape), "the tensor", shape)


def layout_named(
    loader: HookLoader, name: str, span: Span, plan: CasePlan, shape: Shape
) -> PythonLayout:
    """The first of that name in the kernel's, the family's and the library's `pack`."""
    known: list[str] = []
    for module in _pack_modules(loader, plan, span):
        if hasattr(module, name):
            return _layout(loader, getattr(module, name), name, span, plan, shape)
        known += (key for key, value in vars(module).items() if hasattr(value, "to_rows"))
    problem = f"the layout {quoted(name)} is in no `pack.py` of the kernel, its family or {PACKAGE}"
    raise UnavailableError(
        unavailable(problem, span, did_you_mean(name, known) or "define it there")
    )


def _pack_modules(loader: HookLoader, plan: CasePlan, span: Span) -> Iterator[ModuleType]:
    folder = plan.manifest.directory
    for path in filter(is_file, (folder / "pack.py", folder.parent / "pack.py")):
        yield loader.file(path, span)
    for name in (f"{PACKAGE}.{folder.parent.name}.pack", f"{PACKAGE}.pack"):
        with loader.running(quoted(name), span):
            exists = _exists(name)
        if exists:
            yield loader.module(name, span)


def _exists(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        return False


def _layout(
    loader: HookLoader, layout: object, name: str, span: Span, plan: CasePlan, shape: Shape
) -> PythonLayout:
    if isinstance(layout, type) and not _has_static_methods(layout):
        problem = f"the layout {quoted(name)} is a class, not an object"
        raise DiagnosticError([Diagnostic("hook", problem, span, "name an instance of it")])
    if lacking := [method for method in _METHODS if not callable(getattr(layout, method, None))]:
        problem = f"the layout {quoted(name)} has no method `{lacking[0]}`"
        remedy = "a layout has `rows`, `to_rows` and `from_rows`"
        raise DiagnosticError([Diagnostic("hook", problem, span, remedy)])
    rows, packer, unpacker = (
        Function(loader, getattr(layout, method), f"`{name}.{method}`", span) for method in _METHODS
    )
    count = _row_count(rows, shape, plan)
    return PythonLayout(name, count=count, plan=plan, packer=packer, unpacker=unpacker)


def _has_static_methods(layout: type) -> bool:
    return isinstance(inspect.getattr_static(layout, "to_rows", None), staticmethod | classmethod)


def _row_count(rows: Function, shape: Shape, plan: CasePlan) -> int:
    """Older layouts take only the shape."""
    kinds = {parameter.name: parameter.kind for parameter in rows.parameters}
    positional = sum(kind in _POSITIONAL for kind in kinds.values())
    if kinds.get("plan") in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
        result = rows(shape, plan=plan)
    elif positional >= 2 or Parameter.VAR_POSITIONAL in kinds.values():
        result = rows(shape, plan)
    else:
        result = rows(shape)
    if not isinstance(result, int | np.integer) or result <= 0:
        raise rows.refusal(f"gave {quoted(repr(result))}, not a positive integer")
    return int(result)
