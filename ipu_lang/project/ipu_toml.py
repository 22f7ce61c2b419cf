"""`ipu.toml`: the settings and cases of the files at and below its folder."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ipu_lang.diagnostics import Diagnostic, did_you_mean, errors, merged, quoted
from ipu_lang.isa import REVISIONS
from ipu_lang.paths import absolute, is_file
from ipu_lang.project.case import Case
from ipu_lang.project.case_checks import check_for_revision
from ipu_lang.project.case_index import CaseIndex
from ipu_lang.project.case_keys import (
    DEFINES,
    MULTIPLYING_KEYS,
    REVISION,
    multiplied,
    with_settings,
)
from ipu_lang.project.schema import FLAG, PATH, TEXT, Schema, list_of, located, table
from ipu_lang.project.toml_cache import cached_loader
from ipu_lang.project.toml_file import KERNEL_FILE, PROJECT_FILE, Reader, TomlDocument, TomlEntry
from ipu_lang.records import record
from ipu_lang.source import Source, Span, StrPath
from ipu_lang.source_tree.directives import revision_comment

_CASE = table(
    {
        **MULTIPLYING_KEYS,
        "program": replace(MULTIPLYING_KEYS["program"], required=True),
        "extends": TEXT.doc(
            "For a library kernel, its case to start from. By default that of the same name, "
            "or else its first."
        ),
    }
)
_CODE = replace(TEXT, convert=lambda value, at: (TEXT.convert(value, at), at.text))
_LINT = table({"ignore": list_of(_CODE).doc("The codes of the lints to switch off.")})
_PROJECT = table(
    {
        "isa": REVISION.doc("The ISA revision of files that do not name their own."),
        "include": list_of(PATH).doc("More folders to search for `include` and `import`."),
        "define": DEFINES.doc("Template variables for every file."),
        "optimize": FLAG.doc("Optimize every program, unless its case says otherwise."),
        "lint": _LINT.doc("Settings of the lints."),
        "case": list_of(located(_CASE)).doc("Test cases. A program's first case is its default."),
    }
).doc("Settings and cases for the IPU programs at and below this folder.")


@record
class Project:
    """What is usable of an `ipu.toml`. With no such file, everything is empty."""

    path: Path | None = None
    isa: str | None = None
    include: tuple[Path, ...] = ()
    define: Mapping[str, object] = field(default_factory=dict)
    ignore: Mapping[str, Span] = field(default_factory=dict)
    """The codes of the lints that are switched off, each with its place."""
    index: CaseIndex = field(default_factory=CaseIndex, repr=False, compare=False)
    definitions: Mapping[str, Span] = field(default_factory=dict)
    """The key of each name in `define`."""
    text_diagnostics: tuple[Diagnostic, ...] = ()
    """Those that follow from the text alone. The others depend on the programs on disk."""
    conflicting: tuple[Case, ...] = ()
    """The cases that do not fit the project's revision. Their programs may name another."""
    read: Reader = field(default=Source.read, repr=False, compare=False)
    optimize: bool = False
    incomplete: tuple[Case, ...] = ()
    """The cases that are wrong unless they extend a library kernel's."""

    @property
    def cases(self) -> tuple[Case, ...]:
        return self.index.cases

    def cases_of(self, program: Path) -> list[Case]:
        return self.index.of_program(program)

    @cached_property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """All of them, which takes a look at every program."""
        missing = (
            _missing(case) for case in self.cases if case.program and not is_file(case.program)
        )
        return tuple(merged([*self.text_diagnostics, *self.errors, *missing]))

    @cached_property
    def errors(self) -> list[Diagnostic]:
        return self.errors_for(self.conflicting)

    def errors_for(self, cases: Iterable[Case]) -> list[Diagnostic]:
        """Return the errors of the text, and the conflicts of these cases with their revision."""
        suspects = cases if self.conflicting else ()
        conflicts = (found for case in suspects for found in _conflicts(case, self.isa, self.read))
        alone = (case for case in self.incomplete if not extends_kernel(case))
        gaps = (found for case in alone for found in case.obstacles)
        return errors(merged([*self.text_diagnostics, *gaps, *conflicts]))


def extends_kernel(case: Case) -> bool:
    """Tell whether a case of `ipu.toml` builds on a `kernel.toml`, or sets everything up itself."""
    if not (case.written and case.program and is_file(case.program.parent / KERNEL_FILE)):
        return False
    settings, _ = case.written
    entries = (*settings.get("load", ()), *settings.get("expect", ()))
    places_data = any(entry.keys() & {"address", "row"} for entry in entries)
    is_own = case.app or (places_data and case.cr) or case.program.suffix in (".bin", ".mem")
    return "extends" in settings or not is_own


def load_project(path: StrPath, read: Reader = Source.read) -> Project:
    """The nearest `ipu.toml` at or above a file or folder. Never raises."""
    start = absolute(Path(path))
    for folder in (start, *start.parents):
        if is_file(folder / PROJECT_FILE):
            return replace(_load(folder / PROJECT_FILE, read), read=read)
    return Project()


def json_schema() -> Schema:
    """The JSON Schema of `ipu.toml`. A case's is at `properties.case.items`."""
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": PROJECT_FILE}
    return header | copy.deepcopy(_PROJECT.schema)


def _project(document: TomlDocument) -> Project:
    settings = _PROJECT.read(document.data, document.root)
    cases = tuple(_cases(settings.get("case", ())))
    isa = settings.get("isa")
    define = settings.get("define", {})
    return Project(
        path=document.folder / PROJECT_FILE,
        isa=isa,
        include=settings.get("include", ()),
        define=define,
        optimize=settings.get("optimize", False),
        ignore=dict(settings.get("lint", {}).get("ignore", ())),
        index=CaseIndex(cases),
        definitions={name: (document.root / "define" / name).key for name in define},
        text_diagnostics=tuple(merged(document.diagnostics)),
        conflicting=tuple(case for case in cases if check_for_revision(case, case.isa or isa)),
        incomplete=tuple(case for case in cases if case.obstacles),
    )


_load = cached_loader(_project)


def _cases(entries: tuple[Mapping[str, Any], ...]) -> Iterator[Case]:
    lines: dict[tuple[Path | None, str], int] = {}
    for case in (case for entry in entries for case in _combinations(entry)):
        assert case.written
        _, at = case.written
        if case.program is None:
            continue
        if line := lines.get((case.program, case.name)):
            problem = f"{case.program.name} already has a case {quoted(case.name)}, on line {line}"
            (at / "name").report(problem, "give each a `name` of its own")
            continue
        lines[case.program, case.name] = at.key.line
        yield case


def _combinations(entry: Mapping[str, Any]) -> Iterator[Case]:
    """What is wrong with each as a case of its own is in its `obstacles`."""
    at: TomlEntry = entry["at"]
    for suffix, settings in multiplied(entry, at):
        own = replace(at, document=at.document.fresh())
        settings["name"] = settings.get("name", Case.name) + suffix
        blank = Case(folder=at.document.folder, span=at.key, written=(settings, at))
        case = with_settings(blank, settings, own)
        if "extends" in settings:
            (own / "extends").report(f"`extends` needs a {KERNEL_FILE} beside the program")
        yield replace(case, obstacles=tuple(own.document.diagnostics))


def _conflicts(case: Case, project_isa: str | None, read: Reader) -> list[Diagnostic]:
    assert case.program is not None
    if extends_kernel(case):
        return []
    found = check_for_revision(case, case.isa or project_isa)
    try:
        # The program's own comment outranks the project's revision.
        comment = found and not case.isa and revision_comment(read(case.program))
    except OSError:
        comment = None
    if comment and comment.text in REVISIONS:
        found = check_for_revision(case, comment.text)
    return found


def _missing(case: Case) -> Diagnostic:
    assert case.program is not None
    remedy = did_you_mean(case.program.name, _names_in(case.program.parent))
    missing = case.places["program",].diagnostic(f"{case.program} does not exist", remedy)
    return replace(missing, severity="warning")


def _names_in(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except OSError:
        return []
