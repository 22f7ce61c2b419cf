"""Finding cases, and overriding them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ipu_lang.diagnostics import DiagnosticError, errors
from ipu_lang.project.case import Case
from ipu_lang.project.case_keys import CASE_KEYS, check_for_revision, with_settings
from ipu_lang.project.ipu_toml import load_project
from ipu_lang.project.kinds import absolute, table
from ipu_lang.project.toml_file import Document, Reader
from ipu_lang.source import Source, StrPath


class CaseError(ValueError):
    """Flags or launch attributes do not describe a case."""


def cases_for(program: StrPath, read: Reader = Source.read) -> list[Case]:
    """A program's cases, the default first. Raises `DiagnosticError` if their file is broken."""
    project = load_project(program, read)
    if errors(project.diagnostics):
        raise DiagnosticError(project.diagnostics)
    return project.cases_of(Path(program))


def cases_under(path: StrPath, read: Reader = Source.read) -> list[Case]:
    return []


def case_from_mapping(
    mapping: Mapping[str, object], base_folder: StrPath, over: Case | None = None
) -> Case:
    document = Document(Source(""), dict(mapping), absolute(Path(base_folder)))
    settings = table(CASE_KEYS).read(mapping, document.root)
    case = with_settings(over or Case(folder=document.folder), settings, document.root)
    if problems := document.diagnostics or check_for_revision(case, case.isa):
        raise CaseError("\n".join(problem.message for problem in problems))
    return case
