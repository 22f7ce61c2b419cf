"""What is wrong with a `kernel.toml` in any of its cases, found without calling its hooks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ipu_lang.diagnostics import Diagnostic, did_you_mean, errors, merged
from ipu_lang.paths import files_under, is_file
from ipu_lang.project.hook import UNAVAILABLE
from ipu_lang.project.kernel.hooks import hooks_of
from ipu_lang.project.kernel.to_case import case_of
from ipu_lang.project.kernel.variables import Instance, instantiate
from ipu_lang.project.kernel_toml.definition import Kernel
from ipu_lang.project.kernel_toml.variants import misspelt_templates, selections
from ipu_lang.project.toml_file import Reader


def kernel_problems(kernel: Kernel, read: Reader) -> list[Diagnostic]:
    """A mistake that stops only a run is a warning, as the kernel still assembles."""
    found = list(kernel.document.diagnostics)
    if errors(found):
        return found
    for selection in list(selections(kernel, read, found)):
        instance = instantiate(selection)
        if instance.at.document.diagnostics:
            found += instance.at.document.diagnostics
        else:
            found += (replace(problem, severity="warning") for problem in _of_a_run(instance))
    return merged([*found, *misspelt_templates(kernel, read)])


def _of_a_run(instance: Instance) -> Iterator[Diagnostic]:
    yield from (found for found in case_of(instance).obstacles if found.code != UNAVAILABLE)
    for hook in (hook for hook in hooks_of(instance) if not is_file(hook.file)):
        others = (file.name for file in files_under(hook.file.parent, ".py", max_folders=1))
        remedy = did_you_mean(hook.file.name, others)
        yield Diagnostic("config", f"the file of {hook} is missing", hook.span, remedy)
    known = instance.bindable_names
    for name in (name for name in instance.abi if name not in known):
        # Generated kernels bind names that only their own harness knows.
        if not name.startswith("qf_") and (remedy := did_you_mean(name, known)):
            problem = f"`{name}` is not a parameter, a tensor or a derived value"
            yield Diagnostic("config", problem, (instance.at / "abi" / name).key, remedy)
