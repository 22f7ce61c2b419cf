"""The resolved settings of one source file."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING

from ipu_lang.diagnostics import Diagnostic, quoted
from ipu_lang.isa import (
    ENVIRONMENT_VARIABLE,
    LIBRARY_DEFAULT,
    REVISIONS,
    VERTEX_DEFAULT,
    revision_from_environment,
)
from ipu_lang.paths import absolute, link_targets
from ipu_lang.project.case import Case, ProjectSettings
from ipu_lang.project.case_lookup import completed, kernel_beside
from ipu_lang.project.formulas import evaluated
from ipu_lang.project.headers.params import bind_parameters, without_header
from ipu_lang.project.headers.parsing import Bindings, Header
from ipu_lang.project.ipu_toml import Project, load_project
from ipu_lang.project.toml_file import KERNEL_FILE, Reader
from ipu_lang.records import record
from ipu_lang.source import Source, Span, StrPath
from ipu_lang.source_tree.directives import revision_comment

if TYPE_CHECKING:
    from ipu_lang.project.kernel import Kernel


@record
class FileSettings:
    isa: str | None = None
    """None if nothing names a revision, so that it must be detected."""
    isa_reason: str = ""
    """What named the revision, worded to follow "from"."""
    variables: Mapping[str, object] = field(default_factory=dict)
    """What the template sees: plain data and `TemplateObject`s."""
    folders: tuple[Path, ...] = ()
    """Where `include` and `import` search, in order."""
    ignore: Mapping[str, Span] = field(default_factory=dict)
    case: Case | None = None
    """The given or default case. A library kernel's is worked out with the defines."""
    definitions: Mapping[str, Span] = field(default_factory=dict)
    """Where names like `rows` and `cr.x` are declared."""
    diagnostics: tuple[Diagnostic, ...] = ()
    undeclared: tuple[Diagnostic, ...] = ()
    """Errors that apply only if the revision has declared parameters, named or detected."""
    optimize: bool = False


def settings_for(
    source: Source,
    *,
    isa: str | None = None,
    define: Mapping[str, object] | None = None,
    include: Sequence[StrPath] = (),
    case: Case | None = None,
    read: Reader = Source.read,
) -> FileSettings:
    """Combine the arguments, the file's own comments and its configuration. Never raises."""
    path = source.path and absolute(source.path)
    project = case.project if case else None
    if project is None:
        project = load_project(path.parent, read) if path else Project()
    # A given case is checked against its revision by whoever runs it.
    declared = project.cases_of(path)[:1] if path and case is None else []
    case = case or next((completed(own, read) for own in declared), None)
    optimize = case.optimize if case and case.optimize is not None else project.optimize
    kernel = case.kernel.kernel if case and case.kernel else kernel_beside(source, read)
    params, vertex = Header.find(source, "ipu:params"), Header.find(source, "ipu:vertex")
    problems = project.errors_for(declared)
    isa, reason = _revision(source, isa, case, project, kernel, params, vertex, problems)

    dialect = REVISIONS[isa].dialect if isa else None
    declares = dialect is not None and dialect.declared_parameters
    # A template may change a list that it is given, and parsed files are shared.
    shared, own = copy.deepcopy((project.define, case.define if case and not case.kernel else {}))
    shared = {**shared, **(case.params if case else {})}
    explicit = {**own, **(define or {})}
    folders = [path.parent] if path else []
    undeclared: tuple[Diagnostic, ...] = ()
    if kernel and declares:
        from ipu_lang.project.kernel import bind_kernel

        bindings, case = bind_kernel(kernel, case, explicit, read)
        folders = kernel.search_folders()
    elif params and declares:
        bindings = bind_parameters(params, explicit, shared)
    elif vertex and isa and dialect and dialect.vertices:
        from ipu_lang.project.headers.vertex import bind_samples  # few files have such a header

        bindings = bind_samples(vertex, explicit, REVISIONS[isa])
        bindings.variables = {**shared, **bindings.variables}
    else:
        bindings = Bindings({**shared, **explicit}, dict(project.definitions))
        for key, place in case.places.items() if case else ():
            if key[0] in ("params", "define") and place.in_file:
                bindings.definitions[str(key[1])] = place.key
        undeclared = without_header(source, explicit)
        if header := params or vertex:
            problem = f"revision {isa}, from {reason}, does not read this header"
            remedy = "name the file's own revision in a `# ipu: isa=...` comment"
            problems.append(Diagnostic("config", problem, header.title, remedy, "warning"))
    if case and case.formulas and isa:
        case, _ = evaluated(case, REVISIONS[isa])  # so that the editor shows the registers
    folders = [*map(absolute, (*folders, *map(Path, include), *project.include))]
    folders += link_targets(path, folders) if path else ()
    return FileSettings(
        isa=isa,
        isa_reason=reason,
        variables=bindings.variables,
        folders=tuple(dict.fromkeys(folders)),
        ignore=project.ignore,
        case=case,
        definitions=bindings.definitions,
        diagnostics=(*problems, *bindings.diagnostics),
        undeclared=undeclared,
        optimize=optimize,
    )


def _revision(
    source: Source,
    argument: str | None,
    case: Case | None,
    project: ProjectSettings,
    kernel: Kernel | None,
    params: Header | None,
    vertex: Header | None,
    problems: list[Diagnostic],
) -> tuple[str | None, str]:
    comment = revision_comment(source)
    declaring = LIBRARY_DEFAULT if kernel or params else None
    for name, reason, span in (
        (argument, "the argument", None),
        (case and not case.kernel and case.isa, "the case", None),
        (comment and comment.text, "the ipu: comment", comment),
        (kernel and declaring, KERNEL_FILE, None),
        (project.isa, "ipu.toml", None),
        (revision_from_environment(), ENVIRONMENT_VARIABLE, None),
        (declaring, "the ipu:params header", None),
        (vertex and VERTEX_DEFAULT, "the ipu:vertex header", None),
    ):
        if not name:
            continue
        if name in REVISIONS:
            return name, reason
        problem = f"unknown revision {quoted(str(name))} in {reason}"
        remedy = f"the revisions are {', '.join(sorted(REVISIONS))}"
        problems.append(Diagnostic("config", problem, span or source.span(0), remedy))
    return None, ""
