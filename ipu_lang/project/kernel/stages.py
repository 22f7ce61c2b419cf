"""The case of one stage of a library kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath

from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.paths import absolute, files_under, is_file
from ipu_lang.project.case import Case
from ipu_lang.project.case_keys import WORD
from ipu_lang.project.kernel.to_case import case_of
from ipu_lang.project.kernel.variables import instantiate
from ipu_lang.project.kernel_toml.definition import Kernel, Table
from ipu_lang.project.kernel_toml.keys import BINDING
from ipu_lang.project.kernel_toml.variants import Stage
from ipu_lang.project.schema import Invalid, reporting, table_of
from ipu_lang.project.toml_file import TomlEntry

_DS_REGISTER = 15


def stage_case(whole: Case, program: str, stage: Stage, ds: object = None) -> Case:
    """Never raises. `stage.abi` is as the hook wrote it, and a mistake is an obstacle."""
    assert whole.kernel
    kernel = whole.kernel.kernel
    at = kernel.document.fresh(code="config").root
    path = kernel.program
    with reporting(at / "kernel" / "stages", "the stage's program"):
        path = stage_program(kernel, program)
    abi = None if stage.abi is None else stage_abi(stage.abi, at / "abi")
    word = None if ds is None else WORD.read(ds, at / "ds")
    if at.document.diagnostics:
        return replace(whole, obstacles=tuple(at.document.diagnostics))
    instance = instantiate(replace(whole.kernel, stage=replace(stage, abi=abi)))
    case = case_of(instance)
    case = replace(case, program=path, project=whole.project, optimize=whole.optimize)
    case = replace(case, check=whole.check, scramble=whole.scramble)
    if word is None:
        return case
    if f"CR{_DS_REGISTER}" in instance.registers.values():
        problem = f"the stage has a `ds`, but its `abi` binds CR{_DS_REGISTER} too"
        return replace(case, obstacles=(at.diagnostic(problem, "keep one of them"),))
    return replace(case, cr={_DS_REGISTER: word, **case.cr})


def stage_program(kernel: Kernel, name: str) -> Path:
    """A file in the kernel's folder, or in another of its family. Raises `Invalid`."""
    path = absolute(kernel.folder / name)
    if PurePath(name).is_absolute() or not path.is_relative_to(kernel.folder.parent):
        raise Invalid(f"{quoted(name)} lies outside the kernel's family")
    if not is_file(path):
        others = (file.name for file in files_under(path.parent, ".asm", max_folders=1))
        raise Invalid(f"{quoted(name)} does not exist", did_you_mean(path.name, others))
    return path


def stage_abi(written: Mapping[str, object], at: TomlEntry) -> Table:
    """Check the `abi` of `run_stage`, and give it the form of `[abi]`."""
    abi: Table = table_of(BINDING).read(written, at) or {}
    for name in (name for name, binding in abi.items() if "offset" in binding):
        (at / name).report(f"the stage binds `{name}` with an `offset`, which a stage may not")
    return abi
