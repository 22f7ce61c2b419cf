"""The `function` of an entry of `load` or `expect`: NumPy code that gives its array."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from inspect import Parameter

import numpy as np

from ipu_emu.cases.data_files import Array
from ipu_emu.cases.hooks.calling import Function, HookLoader, UnavailableError
from ipu_emu.cases.regions import read_back
from ipu_emu.user_code.importing import importing_from
from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.isa import Revision
from ipu_lang.project import Case, Region
from ipu_lang.project.hook import unavailable

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def with_functions(case: Case, revision: Revision, loader: HookLoader) -> Case:
    """Load each function now. It is called when its array is first needed."""
    load, case = case.load, replace(case, load=())
    for region in load:  # each may take the inputs before it
        case = replace(case, load=(*case.load, _computed(region, case, revision, loader)))
    expect, reasons = [], {}
    for region in case.expect:
        try:
            expect.append(_computed(region, case, revision, loader))
        except UnavailableError as error:
            expect.append(region)
            reasons[region.name] = error.diagnostic.message
    return replace(case, expect=tuple(expect)).leaving_unjudged(reasons)


def _computed(region: Region, case: Case, revision: Revision, loader: HookLoader) -> Region:
    hook = region.function
    if hook is None:
        return region
    if not case.hooks:
        problem = f"{hook} is Python, and hooks are switched off"
        raise UnavailableError(unavailable(problem, hook.span, "run it without --no-hooks"))
    with importing_from(hook.file.parent):
        function = loader.function(hook)
    values = {**case.params, **case.define}
    names = _argument_names(function, [*(loaded.name for loaded in case.load), *values])
    inputs = [loaded for loaded in case.load if loaded.name in names]

    def compute() -> Array:
        held = {name: _widened(a) for name, a in read_back(case, revision, inputs).items()}
        with importing_from(hook.file.parent):
            result = function(**{name: {**values, **held}[name] for name in names})
        if isinstance(result, Mapping) and region.name in result:
            result = result[region.name]
        return function.array(result, quoted(region.name), region.shape)

    return replace(region, compute=cache(compute))


def _argument_names(function: Function, known: list[str]) -> list[str]:
    """The inputs and parameters that a function asks for by the names of its own."""
    for parameter in function.parameters:
        is_required = parameter.default is Parameter.empty and parameter.kind not in _VARIADIC
        if is_required and parameter.name not in known:
            problem = f"takes {quoted(parameter.name)}, which is no parameter or earlier input"
            remedy = did_you_mean(parameter.name, known) or f"it has {', '.join(known) or 'none'}"
            raise function.refusal(problem, remedy)
    if any(parameter.kind is Parameter.VAR_KEYWORD for parameter in function.parameters):
        return known
    return [parameter.name for parameter in function.parameters if parameter.name in known]


def _widened(array: Array) -> Array:
    """So that the function's own arithmetic neither rounds nor overflows as the kernel's does."""
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
