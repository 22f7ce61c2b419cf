"""How one source file is configured."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ipu_lang.diagnostics import Diagnostic, errors, quoted
from ipu_lang.isa import REVISIONS
from ipu_lang.project.case import Case
from ipu_lang.project.ipu_toml import Project, load_project, revision_comment
from ipu_lang.project.kinds import absolute
from ipu_lang.project.params_header import Bindings, Header, bind_parameters, without_header
from ipu_lang.project.toml_file import Reader
from ipu_lang.source import Source, Span, StrPath


@dataclass(frozen=True)
class FileSettings:
    isa: str | None = None
    """None if nothing names a revision, so that it must be detected."""
    isa_reason: str = ""
    """What named the revision, worded to follow "from"."""
    variables: Mapping[str, object] = field(default_factory=dict)
    """What the template sees: plain data and `TemplateObject`s."""
    folders: tuple[Path, ...] = ()
    """Where `include` and `import` search, in order."""
    ignore: frozenset[str] = frozenset()
    case: Case | None = None
    definitions: Mapping[str, Span] = field(default_factory=dict)
    """Where names like `rows` and `cr.x` are declared."""
    files: tuple[Path, ...] = ()
    """The configuration files that were read."""
    diagnostics: tuple[Diagnostic, ...] = ()
    undeclared: tuple[Diagnostic, ...] = ()
    """Errors that apply only if the revision has declared parameters, named or detected."""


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
    project = load_project(path.parent, read) if path else Project()
    if case is None and path:
        case = next(iter(project.cases_of(path)), None)
    explicit = {**(case.define if case else {}), **(define or {})}
    header = Header.find(source, "ipu:params")
    diagnostics = errors(project.diagnostics)
    isa, reason = _named_revision(source, isa, case, project, diagnostics)
    if header and not isa:
        isa = next(name for name, r in REVISIONS.items() if r.dialect.declared_parameters)
        reason = "the ipu:params header"
    undeclared: tuple[Diagnostic, ...] = ()
    if header and isa and REVISIONS[isa].dialect.declared_parameters:
        bindings = bind_parameters(header, explicit, project.define)
    else:
        bindings = Bindings({**project.define, **explicit}, dict(project.definitions))
        undeclared = without_header(source, explicit)
    folders = [*([path.parent] if path else []), *map(Path, include), *project.include]
    return FileSettings(
        isa=isa,
        isa_reason=reason,
        variables=bindings.variables,
        folders=tuple(dict.fromkeys(map(absolute, folders))),
        ignore=project.ignore,
        case=case,
        definitions=bindings.definitions,
        files=(project.path,) if project.path else (),
        diagnostics=(*diagnostics, *bindings.diagnostics),
        undeclared=undeclared,
    )


def _named_revision(
    source: Source, isa: str | None, case: Case | None, project: Project, found: list[Diagnostic]
) -> tuple[str | None, str]:
    comment = revision_comment(source)
    for name, reason, span in (
        (isa, "the argument", None),
        (case and case.isa, "the case", None),
        (comment and comment.text, "the ipu: comment", comment),
        (project.isa, "ipu.toml", None),
        (os.environ.get("IPU_ISA"), "IPU_ISA", None),
    ):
        if name in REVISIONS:
            return name, reason
        if name:
            problem = f"unknown revision {quoted(name)} in {reason}"
            remedy = f"the revisions are {', '.join(sorted(REVISIONS))}"
            found.append(Diagnostic("config", problem, span or source.span(0), remedy))
    return None, ""
