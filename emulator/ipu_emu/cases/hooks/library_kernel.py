"""Working a library kernel's case out again, with what its hooks give."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ipu_emu.cases.data_files import Array
from ipu_emu.cases.hooks.calling import Function, HookLoader, UnavailableError
from ipu_emu.cases.hooks.expectations import with_goldens
from ipu_emu.cases.hooks.layouts import layout_named
from ipu_emu.cases.hooks.plan import CasePlan, plan_of
from ipu_lang.diagnostics import Diagnostic, did_you_mean, errors, quoted
from ipu_lang.isa.values import LANES
from ipu_lang.project import Case, Layout
from ipu_lang.project.hook import Hook
from ipu_lang.project.kernel.hooks import KernelHooks, hooks_of, input_files
from ipu_lang.project.kernel.tables import declared_tables
from ipu_lang.project.kernel.to_case import case_of
from ipu_lang.project.kernel.variables import Instance, instantiate
from ipu_lang.project.kernel_toml.variants import Provided
from ipu_lang.records import record

_SET_UP = (
    *("kernel", "cr", "lr", "load", "expect", "unjudged", "notes", "obstacles"),
    *("allowed_crs", "tables", "table_numbers", "tensor_tables"),
)
"""The fields of a case that its hooks can change."""


@record
class HookedCase:
    case: Case
    stages: Function | None = None
    plan: CasePlan | None = None


def with_kernel_hooks(case: Case) -> HookedCase:
    """Raises `DiagnosticError` if a hook fails. The case's own mistakes stay in its `obstacles`."""
    assert case.kernel
    selection = replace(case.kernel, provided=None)
    instance = instantiate(selection)
    if instance.at.document.diagnostics:
        return HookedCase(case)
    hooks = hooks_of(instance)
    if errors(instance.at.document.diagnostics):
        return HookedCase(case)
    plan, loader = plan_of(instance), HookLoader(instance.kernel.folder)
    stages = loader.function(hooks.stages) if hooks.stages else None
    calls = _Calls(instance, hooks, loader, plan)
    worked_out = case_of(instantiate(replace(selection, provided=calls.provided())))
    case = replace(case, **{name: getattr(worked_out, name) for name in _SET_UP})
    if case.obstacles:
        return HookedCase(case)
    if calls.lacking:
        outputs = (*case.expect, *case.unjudged)
        reasons = dict.fromkeys((region.name for region in outputs), calls.lacking[0].message)
        case = replace(case, expect=outputs, unjudged=(), is_improvised=True).leaving_unjudged(
            reasons
        )
    else:
        case = with_goldens(case, instance, hooks, loader, plan)
    return HookedCase(case, stages, plan)


@dataclass
class _Calls:
    instance: Instance
    hooks: KernelHooks
    loader: HookLoader
    plan: CasePlan
    lacking: list[Diagnostic] = field(default_factory=list)
    """The hooks that could not run, and without which the case runs but proves nothing."""

    def provided(self) -> Provided:
        layouts: dict[str, Layout] = {}
        arrays: dict[str, Array] = {}
        missing: dict[str, Diagnostic] = {}
        for role, name, table in self.instance.kernel.tensors():
            try:
                if name in self.plan.shapes and role != "scratch" and "pack" in table:
                    span = (self.instance.at / role / name / "pack").value
                    pack, shape = str(table["pack"]), self.plan.shapes[name]
                    layouts[name] = layout_named(self.loader, pack, span, self.plan, shape)
                elif name in self.hooks.raw_bytes and not self._is_given(name):
                    arrays[name] = self._raw_bytes(name, self.hooks.raw_bytes[name])
            except UnavailableError as error:
                missing[name] = error.diagnostic
        tables: object = {}
        try:
            if self.hooks.tables:
                tables = self._tables(self.hooks.tables)
            if self.hooks.generator:
                arrays |= self._generated(self.hooks.generator)
        except UnavailableError as error:
            self.lacking.append(error.diagnostic)
        data = {name: _constant(array) for name, array in arrays.items()}
        return Provided(layouts, data, missing, tables)

    def _is_given(self, name: str) -> bool:
        return ("load", name) in self.instance.selection.given

    def _raw_bytes(self, name: str, hook: Hook) -> Array:
        function = self.loader.function(hook)
        result = function(self.plan)
        rows, row_bytes = Layout().rows(self.plan.shapes[name]), self.plan.format.row_bytes
        if not isinstance(result, bytes | bytearray):
            remedy = "use its `tobytes()`" if isinstance(result, np.ndarray) else ""
            raise function.refusal(f"gave {type(result).__name__}, not bytes", remedy)
        if len(result) == rows * LANES:
            # Masks and tables read only the first 128 bytes of a row, in any mode.
            narrow = np.frombuffer(bytes(result), np.uint8).reshape(rows, LANES)
            return np.pad(narrow, [(0, 0), (0, row_bytes - LANES)]).reshape(-1)
        if len(result) != rows * row_bytes:
            problem = f"gave {len(result)} bytes, but `{name}` has {rows * row_bytes}"
            remedy = f"a row of `{self.plan.format}` has `plan.format.row_bytes`, {row_bytes}"
            raise function.refusal(problem, remedy)
        return np.frombuffer(bytes(result), np.uint8)

    def _tables(self, hook: Hook) -> object:
        function = self.loader.function(hook)
        result = function(self.plan)
        if not isinstance(result, Mapping):
            raise function.refusal(f"gave {type(result).__name__}, not a mapping of tensors")
        tables = _plain(result)
        trial = instantiate(replace(self.instance.selection, provided=Provided(tables=tables)))
        declared_tables(trial)
        if problems := errors(trial.at.document.diagnostics):
            raise function.refusal(f"gave wrong tables: {problems[0].problem}", problems[0].remedy)
        return tables

    def _generated(self, hook: Hook) -> dict[str, Array]:
        inputs = [
            name for name in self.instance.kernel.tables["inputs"] if name in self.plan.shapes
        ]
        files = input_files(self.instance)
        if all(name in files or self._is_given(name) for name in inputs):
            return {}
        function = self.loader.function(hook)
        seed = zlib.crc32(f"{self.instance.selection.seed_name}/generator".encode())
        result = function(self.plan, np.random.default_rng(seed))
        if not isinstance(result, Mapping):
            problem = f"gave {type(result).__name__}, not a mapping of inputs"
            raise function.refusal(problem, f'return a dictionary like `{{"{inputs[0]}": ...}}`')
        for name in (str(name) for name in result if name not in inputs):
            remedy = did_you_mean(name, inputs) or f"its inputs are {', '.join(inputs)}"
            raise function.refusal(f"gave {quoted(name)}, which is no input of this case", remedy)
        return {
            name: function.array(array, quoted(name), self.plan.shapes[name], finite=True)
            for name, array in result.items()
        }


def _constant(array: Array) -> Callable[[], Array]:
    return lambda: array


def _plain(value: object) -> object:
    """As TOML would have it, with Python's own numbers."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value
