"""Finding cases, and overriding them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipu_lang.diagnostics import Diagnostic, DiagnosticError, did_you_mean, errors, merged, quoted
from ipu_lang.isa import LIBRARY_DEFAULT, REVISIONS
from ipu_lang.paths import absolute, files_under, is_file
from ipu_lang.project.case import Case
from ipu_lang.project.case_checks import check_case, check_for_revision
from ipu_lang.project.case_keys import CASE_KEYS, MULTIPLYING_KEYS, multiplied, with_settings
from ipu_lang.project.ipu_toml import Project, extends_kernel, load_project
from ipu_lang.project.schema import table
from ipu_lang.project.toml_file import KERNEL_FILE, PROJECT_FILE, Reader, TomlDocument
from ipu_lang.source import Source, StrPath

if TYPE_CHECKING:
    from ipu_lang.isa import Revision
    from ipu_lang.project.kernel import Kernel

_OVERRIDES = table(CASE_KEYS)
_MULTIPLYING_OVERRIDES = table(MULTIPLYING_KEYS)


class CaseError(ValueError):
    """Flags or launch attributes do not describe a case."""


def cases_for(program: StrPath, read: Reader = Source.read) -> list[Case]:
    """A program's cases, the default first. Raises `DiagnosticError` if their file is broken."""
    path = absolute(Path(program))
    problems = list(load_project(path, read).errors)
    try:
        source = read(path) if is_file(path.parent / KERNEL_FILE) else Source("", path)
        cases = declared_cases(replace(source, path=path), read, problems)
    except OSError:
        cases = load_project(path, read).cases_of(path)
    _raise_errors(problems)
    return cases


def declared_cases(program: Source, read: Reader, problems: list[Diagnostic]) -> list[Case]:
    """List a program's usable cases, the default first. Its kernel's `problems` are added."""
    if program.path is None:
        return []
    own = load_project(program.path, read).cases_of(program.path)
    kernel = kernel_beside(program, read)
    if kernel is None:
        return own
    from ipu_lang.project.kernel import kernel_cases

    cases = [completed(case, read) for case in own]
    replaced = {case.name for case in cases if case.kernel}
    return cases + [c for c in kernel_cases(kernel, read, problems) if c.name not in replaced]


def completed(case: Case, read: Reader) -> Case:
    """A case of `ipu.toml`, laid over the library kernel's case that it extends, if it does."""
    if not (case.program and extends_kernel(case)):
        return case
    try:
        kernel = kernel_beside(replace(read(case.program), path=case.program), read)
    except OSError:
        return case
    from ipu_lang.project.kernel import extended

    return extended(kernel, case, read) if kernel else case


def extension_problems(project: Project, read: Reader) -> list[Diagnostic]:
    """The mistakes in an `ipu.toml` that show only beside the kernels that its cases extend."""
    cases = (completed(case, read) for case in project.cases if extends_kernel(case))
    found = (problem for case in cases for problem in check_case(case, REVISIONS[LIBRARY_DEFAULT]))
    return merged(problem for problem in found if problem.span.source.path == project.path)


def rendering_groups(cases: Iterable[Case], revision: Revision) -> list[list[Case]]:
    """Group the cases that differ in nothing that the template, assembler or lints look at."""
    groups: dict[Hashable, list[Case]] = {}
    for case in cases:
        if case.kernel:
            values = {name: value for name, (value, _) in case.kernel.values.items()}
            own: Hashable = (case.format, repr((values, case.kernel.define)), case.obstacles)
        else:
            own = (repr((case.define, case.params)), tuple(check_case(case, revision)))
        groups.setdefault((case.isa, case.mode, frozenset(case.cr), own), []).append(case)
    return list(groups.values())


def cases_under(path: StrPath, read: Reader = Source.read) -> list[Case]:
    """The cases of a program, of a configuration file, or of everything in a folder.

    Raises `DiagnosticError` with the problems of all broken files.
    """
    cases, problems = usable_cases_under(path, read)
    _raise_errors(problems)
    return cases


def usable_cases_under(
    path: StrPath, read: Reader = Source.read
) -> tuple[list[Case], list[Diagnostic]]:
    """Likewise, but the errors of broken files come back beside the cases of the others.

    A program whose own configuration is broken still raises.
    """
    top = absolute(Path(path))
    if top.name in (PROJECT_FILE, KERNEL_FILE):
        files = [top]
    elif is_file(top):
        return cases_for(top, read), []
    else:
        files = list(files_under(top, PROJECT_FILE, KERNEL_FILE))
    problems: list[Diagnostic] = []
    cases: list[Case] = []
    if top not in files and top / PROJECT_FILE not in files:
        above = load_project(top, read)
        problems += above.errors
        cases += [] if above.errors else above.index.under(top)
    for file in files:
        if file.name == KERNEL_FILE:
            cases += _kernel_cases(file.parent, read, problems)
        else:
            project = load_project(file, read)
            problems += project.errors
            cases += () if project.errors else project.cases
    return [completed(case, read) for case in cases], errors(merged(problems))


def cases_named(names: Sequence[str], cases: Sequence[Case], where: object) -> list[Case]:
    """Raises `CaseError` for a name that none has. `where` is what holds the cases."""
    known = list(dict.fromkeys(case.name for case in cases))
    for name in names:
        if name not in known:
            listed = ", ".join(known[:12]) + (", ..." if len(known) > 12 else "")
            remedy = did_you_mean(name, known) or f"it has {listed or 'none'}"
            raise CaseError(f"{where} has no case {quoted(name)}; {remedy}")
    return [case for case in cases if case.name in names]


def case_from_mapping(
    mapping: Mapping[str, object], base_folder: StrPath, over: Case | None = None
) -> Case:
    """Lay flags or launch attributes, named as in `CASE_KEYS`, over a case. Raises `CaseError`.

    None counts as not given, and tables merge by key. An entry of `load` or `expect` replaces
    the region of its `name`, or without one the region at its `address`; any other is added.
    A library kernel's case is worked out again, since parameters move its tensors.
    """
    document = TomlDocument(Source(""), dict(mapping), absolute(Path(base_folder)))
    return _overlaid(over, _OVERRIDES.read(mapping, document.root), document)


def cases_from_mapping(
    mapping: Mapping[str, object], base_folder: StrPath, over: Case | None = None
) -> dict[str, Case]:
    """Likewise, but lists multiply out. Each case comes under a label like `[rows=2]`."""
    document = TomlDocument(Source(""), dict(mapping), absolute(Path(base_folder)))
    settings = _MULTIPLYING_OVERRIDES.read(mapping, document.root)
    chosen = dict(multiplied(settings, document.root)) or {"": {}}
    return {label: _overlaid(over, own, document) for label, own in chosen.items()}


def _overlaid(over: Case | None, settings: Mapping[str, Any], document: TomlDocument) -> Case:
    if over and over.kernel:
        from ipu_lang.project.kernel import overridden

        case = overridden(over, settings, document.root)
    else:
        case = with_settings(over or Case(folder=document.folder), settings, document.root)
    if problems := document.diagnostics or check_for_revision(case, case.isa):
        raise CaseError("\n".join(problem.message for problem in problems))
    return case


def kernel_beside(source: Source, read: Reader) -> Kernel | None:
    """The library kernel whose names a file sees, unless the file declares its own."""
    if source.path is None or not is_file(source.path.parent / KERNEL_FILE):
        return None
    from ipu_lang.project.kernel import kernel_seen_by

    return kernel_seen_by(source, absolute(source.path), read)


def _kernel_cases(folder: Path, read: Reader, problems: list[Diagnostic]) -> list[Case]:
    from ipu_lang.project.kernel import kernel_cases, load_kernel

    kernel = load_kernel(folder, read)
    project = load_project(folder, read)
    replaced = {case.name for case in project.cases_of(kernel.program) if extends_kernel(case)}
    return [case for case in kernel_cases(kernel, read, problems) if case.name not in replaced]


def _raise_errors(problems: Iterable[Diagnostic]) -> None:
    if found := errors(merged(problems)):
        raise DiagnosticError(found)
