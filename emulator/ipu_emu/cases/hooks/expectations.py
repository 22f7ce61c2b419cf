"""What a library kernel's outputs should be: its `expected` hooks, and its PyTorch golden."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ipu_emu.cases.data_files import Array
from ipu_emu.cases.hooks.calling import Function, HookLoader, UnavailableError
from ipu_emu.cases.hooks.plan import CasePlan
from ipu_emu.cases.regions import read_back
from ipu_lang.diagnostics import Diagnostic, quoted
from ipu_lang.isa import LIBRARY_DEFAULT, REVISIONS
from ipu_lang.project import Case, Region
from ipu_lang.project.hook import Hook, unavailable
from ipu_lang.project.kernel.hooks import KernelHooks
from ipu_lang.project.kernel.regions import INPUT_REPLACED, stale_because
from ipu_lang.project.kernel.variables import Instance
from ipu_lang.project.kernel_toml.checkout import PACKAGE
from ipu_lang.source import Span

_OPS = f"{PACKAGE}.reference.ops"
_OP_OUTPUT = "y"
_MODEL_PARAMETER = "module"
_GIVE_EXPECTED = "give the case an `expected`"


def with_goldens(
    case: Case, instance: Instance, hooks: KernelHooks, loader: HookLoader, plan: CasePlan
) -> Case:
    """Give each unjudged output a way to compute it, or note why there is none."""
    assert case.kernel and case.kernel.provided
    missing, stale = case.kernel.provided.missing, stale_because(instance)
    golden = cache(partial(_golden, case, instance, hooks, loader, plan))
    outputs: list[Region] = []
    reasons: dict[str, str] = {}
    for region in case.unjudged:
        name = region.name
        compute: Callable[[], Array] | None = None
        try:
            if region.is_packed:
                raise UnavailableError(missing[name])
            if name in hooks.expected and stale != INPUT_REPLACED:
                function = loader.function(hooks.expected[name])
                compute = cache(partial(_expected, function, region, plan))
            elif hooks.reference or hooks.op:
                compute = partial(_output, golden(), name)
            else:
                reasons[name] = stale or "the case has no `expected`, and the kernel no golden"
        except UnavailableError as error:
            reasons[name] = error.diagnostic.message
        outputs.append(replace(region, compute=compute))
    return replace(case, expect=(*case.expect, *outputs), unjudged=()).leaving_unjudged(reasons)


def _expected(function: Function, region: Region, plan: CasePlan) -> Array:
    result = function(plan)
    if isinstance(result, Mapping) and region.name in result:
        result = result[region.name]
    return function.array(result, quoted(region.name), region.shape).astype(np.float64)


def _output(results: Callable[[], Mapping[str, Array]], name: str) -> Array:
    return results()[name]


def _golden(
    case: Case, instance: Instance, hooks: KernelHooks, loader: HookLoader, plan: CasePlan
) -> Callable[[], Mapping[str, Array]]:
    """Load the golden now, and call it when its results are first needed."""
    span = hooks.reference.span if hooks.reference else (instance.at / "golden" / "op").value
    inputs = [_as_tensor(region, case, instance) for region in case.load if _is_input(region, plan)]
    if hooks.reference:
        _refuse_captured_model(hooks.reference, plan)
        function = loader.function(hooks.reference)
    else:
        function = loader.member(loader.module(_OPS, span), str(hooks.op), span)
    if _needs_model([parameter.name for parameter in function.parameters], plan):
        raise UnavailableError(_captured_model(function.title, span))
    with loader.running(function.title, span):
        import torch

    outputs = [name for name in plan.shapes if plan.manifest.tensors[name].role == "output"]

    def results() -> dict[str, Array]:
        held = read_back(case, REVISIONS[LIBRARY_DEFAULT], inputs)
        tensors = {name: torch.from_numpy(array.astype(np.float64)) for name, array in held.items()}
        result = function(**{**plan.params, **tensors})
        if hooks.op and len(outputs) == 1:
            only = result.get(_OP_OUTPUT) if isinstance(result, Mapping) else result
            result = result if only is None else {outputs[0]: only}
        return _outputs(function, result, {name: plan.shapes[name] for name in outputs})

    return cache(results)


def _is_input(region: Region, plan: CasePlan) -> bool:
    return region.name in plan.shapes and plan.manifest.tensors[region.name].role == "input"


def _as_tensor(region: Region, case: Case, instance: Instance) -> Region:
    """An input that was given as ready-made rows is read back through its layout."""
    assert case.kernel and case.kernel.provided
    name, provided = region.name, case.kernel.provided
    if not region.is_packed:
        return region
    if name not in provided.layouts:
        raise UnavailableError(provided.missing[name])
    region = Region(name, region.address, format=instance.format_of(name))
    return replace(region, shape=instance.shapes[name], layout=provided.layouts[name])


def _outputs(
    function: Function, result: object, shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, Array]:
    wanted = ", ".join(map(quoted, shapes))
    if not isinstance(result, Mapping):
        problem = f"gave {type(result).__name__}, not a mapping of the outputs"
        raise function.refusal(problem, f"return a dictionary with {wanted}")
    if set(result) != set(shapes):
        given = ", ".join(quoted(str(name)) for name in result) or "nothing"
        raise function.refusal(f"gave {given}, but the outputs of this case are {wanted}")
    return {
        name: function.array(result[name], quoted(name), shape, finite=True).astype(np.float64)
        for name, shape in shapes.items()
    }


def _refuse_captured_model(hook: Hook, plan: CasePlan) -> None:
    """Tell from the text, as such a file may import much that only its own harness has."""
    statements: list[ast.stmt] = []
    with suppress(OSError, SyntaxError, ValueError):  # loading it reports these
        statements = ast.parse(hook.file.read_bytes()).body
    for node in statements:
        if isinstance(node, ast.FunctionDef) and node.name == hook.name:
            parameters = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)]
            if _needs_model(parameters, plan):
                raise UnavailableError(_captured_model(str(hook), hook.span))


def _needs_model(parameters: Sequence[str], plan: CasePlan) -> bool:
    is_declared = _MODEL_PARAMETER in plan.shapes or _MODEL_PARAMETER in plan.params
    return _MODEL_PARAMETER in parameters[:1] and not is_declared


def _captured_model(title: str, span: Span) -> Diagnostic:
    return unavailable(f"{title} needs a captured PyTorch model", span, _GIVE_EXPECTED)
