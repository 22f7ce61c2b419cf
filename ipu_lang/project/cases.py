"""Finding cases, and overriding them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ipu_lang.diagnostics import Diagnostic, DiagnosticError, errors, merged
from ipu_lang.project.case import Case
from ipu_lang.project.case_keys import (
    CASE_KEYS,
    check_for_revision,
    replaced_region,
    with_settings,
)
from ipu_lang.project.folders import files_under
from ipu_lang.project.ipu_toml import PROJECT_FILE, load_project, same_file
from ipu_lang.project.kernel import (
    KERNEL_FILE,
    Kernel,
    Selection,
    case_of,
    instantiate,
    load_kernel,
    selections,
)
from ipu_lang.project.kinds import absolute, is_file, table
from ipu_lang.project.params_header import Header
from ipu_lang.project.toml_file import Document, Place, Reader
from ipu_lang.source import Source, StrPath

_OVERRIDES = table(CASE_KEYS)


class CaseError(ValueError):
    """Flags or launch attributes do not describe a case."""


def cases_for(program: StrPath, read: Reader = Source.read) -> list[Case]:
    """A program's cases, the default first. Raises `DiagnosticError` if their file is broken."""
    path = absolute(Path(program))
    project = load_project(path, read)
    problems, cases = list(project.diagnostics), project.cases_of(path)
    try:
        kernel = kernel_beside(read(path), read) if is_file(path.parent / KERNEL_FILE) else None
    except OSError:
        kernel = None
    if kernel:
        cases += _kernel_cases(kernel, read, problems)
    _raise_errors(problems)
    return cases


def cases_under(path: StrPath, read: Reader = Source.read) -> list[Case]:
    """The cases of a program, of a configuration file, or of everything in a folder.

    Raises `DiagnosticError` with the problems of all broken files.
    """
    top = absolute(Path(path))
    if top.name in (PROJECT_FILE, KERNEL_FILE):
        files = [top]
    elif is_file(top):
        return cases_for(top, read)
    else:
        files = list(files_under(top, PROJECT_FILE, KERNEL_FILE))
    problems: list[Diagnostic] = []
    cases: list[Case] = []
    if top not in files and top / PROJECT_FILE not in files:
        above = load_project(top, read)
        problems += above.diagnostics
        cases += [c for c in above.cases if c.program and c.program.is_relative_to(top)]
    for file in files:
        if file.name == KERNEL_FILE:
            cases += _kernel_cases(load_kernel(file.parent, read), read, problems)
        else:
            project = load_project(file, read)
            problems += project.diagnostics
            cases += project.cases
    _raise_errors(problems)
    return cases


def case_from_mapping(
    mapping: Mapping[str, object], base_folder: StrPath, over: Case | None = None
) -> Case:
    """Lay flags or launch attributes, named as in `CASE_KEYS`, over a case. Raises `CaseError`.

    None counts as not given, and tables merge by key. An entry of `load` or `expect` replaces
    the region of its `name`, or without one the region at its `address`; any other is added.
    A library kernel's case is worked out again, since parameters move its tensors.
    """
    document = Document(Source(""), dict(mapping), absolute(Path(base_folder)))
    settings = _OVERRIDES.read(mapping, document.root)
    if over and over.kernel:
        instance = instantiate(_reselected(over, over.kernel, settings, document.root))
        document.diagnostics += instance.at.document.diagnostics
        case = case_of(instance)
    else:
        case = with_settings(over or Case(folder=document.folder), settings, document.root)
    if problems := document.diagnostics or check_for_revision(case, case.isa):
        raise CaseError("\n".join(problem.message for problem in problems))
    return case


def kernel_beside(source: Source, read: Reader) -> Kernel | None:
    """The library kernel whose names a file sees, unless the file declares its own."""
    if source.path is None or not is_file(source.path.parent / KERNEL_FILE):
        return None
    path = absolute(source.path)
    kernel = load_kernel(path.parent, read)
    if same_file(path, kernel.program):
        return kernel
    if is_file(kernel.program) and Header.find(source, "ipu:(?:params|vertex)"):
        return None
    return replace(kernel, program=path)


def _kernel_cases(kernel: Kernel, read: Reader, problems: list[Diagnostic]) -> list[Case]:
    problems += kernel.document.diagnostics
    if errors(kernel.document.diagnostics):
        return []
    return [case_of(instantiate(selection)) for selection in selections(kernel, read, problems)]


def _reselected(case: Case, old: Selection, settings: Mapping[str, Any], at: Place) -> Selection:
    """Sort overrides into those that a kernel's case follows from, and those laid over it."""
    rest = dict(settings)
    define = {**old.define, **rest.pop("define", {})}
    if "format" in rest:
        define["format"] = rest.pop("format").name
    elif rest.get("mode", case.mode) != case.mode:
        formats = [f.name for f in old.kernel.tables["kernel"]["formats"] if f.mode == rest["mode"]]
        define["format"] = formats[0] if formats else rest["mode"]
    given = dict(old.given)
    for key, regions in (("load", case.load), ("expect", case.expect + case.unjudged)):
        names = {n for role, n, _ in old.kernel.tensors() if (role == "outputs") == (key != "load")}
        others = []
        for entry in rest.get(key, ()):
            region = replaced_region(regions, entry)
            name = region.name if region else entry.get("name")
            if name in names:
                given[key, name] = {k: v for k, v in entry.items() if k not in ("at", "address")}
            else:
                others.append(entry)
        rest[key] = tuple(others)
    return replace(old, define=define, given=given, overrides=(*old.overrides, (rest, at)))


def _raise_errors(problems: Iterable[Diagnostic]) -> None:
    if found := errors(merged(problems)):
        raise DiagnosticError(found)
