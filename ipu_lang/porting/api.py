"""Planning the port of some files: which need it, which go together, and what to write."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ipu_lang.analysis import Analysis, analyse
from ipu_lang.diagnostics import Diagnostic, DiagnosticError, Edit, Related, edited, errors, merged
from ipu_lang.isa import REVISIONS, revision_named
from ipu_lang.isa.port_rules import PortRules, rules_between
from ipu_lang.paths import file_key, files_under
from ipu_lang.porting.draft import note
from ipu_lang.porting.port import HarnessRunner, Port, port_together
from ipu_lang.porting.renderings import all_renderings
from ipu_lang.project import Case, cases_for, load_project, settings_for
from ipu_lang.project.toml_file import Reader, TomlDocument
from ipu_lang.source import Source
from ipu_lang.source_tree.directives import revision_comment

Includers = Callable[[Source], Sequence[Source]]
"""Finds the files that may include one."""


@dataclass
class Plan:
    ports: list[Port] = field(default_factory=list)
    current: list[Source] = field(default_factory=list)
    """The files that have the wanted revision already."""
    refused: dict[Source, list[Diagnostic]] = field(default_factory=dict)
    """The files that do not assemble, or whose revision has no rules."""
    without_rules: list[Source] = field(default_factory=list)


@dataclass
class _Group:
    rules: PortRules
    programs: dict[Source, Sequence[Case]]
    files: set[str]


def plan_ports(
    sources: Iterable[Source],
    isa: str,
    read: Reader = Source.read,
    *,
    includers: Includers = lambda _: (),
    run_harness: HarnessRunner = lambda _: None,
    is_strict: bool = False,
) -> Plan:
    """Port programs, and the files that they include. Raises `ValueError` for an unknown `isa`."""
    plan, target = Plan(), revision_named(isa).name
    found = {source: _Program(source, read) for source in sources}
    included = set[str]().union(*(program.included for program in found.values()))
    groups: list[_Group] = []
    for source, program in found.items():
        if _key(source) in included and not program.cases:
            continue
        rules = rules_between(program.revision, target)
        if program.revision == target and not program.errors:
            plan.current.append(source)
        elif program.revision != target and rules is None:
            plan.without_rules.append(source)
            plan.refused[source] = [_no_rules(source, program.revision, target)]
        elif rules is None or program.errors:
            plan.refused[source] = _broken(program, target)
        else:
            group = _Group(rules, {source: program.cases}, {_key(source), *program.included})
            for other in [other for other in groups if other.files & group.files]:
                groups.remove(other)
                group = _Group(rules, other.programs | group.programs, other.files | group.files)
            groups.append(group)
    for group in groups:
        port = port_together(group.rules, group.programs, read, run_harness, is_strict=is_strict)
        port.notes += _left_behind(port, group, includers, read)
        plan.ports.append(port)
    return plan


class _Program:
    def __init__(self, source: Source, read: Reader) -> None:
        self.source, self.errors = source, list[Diagnostic]()
        self.cases: Sequence[Case] = ()
        try:
            self.cases = cases_for(source.path, read) if source.path else ()
        except DiagnosticError as error:
            self.errors += error.diagnostics
        first: Analysis = analyse(source, case=next(iter(self.cases), None), read=read)
        self.revision, self.reason = first.revision.name, first.revision_reason
        renderings = all_renderings(source, self.cases, self.revision, read)
        self.included = {_key(f) for r in renderings for f in r.analysis.expansion.included}
        for rendering in renderings:
            if not rendering.forcing and not rendering.listing.is_empty:
                self.errors += errors(rendering.analysis.diagnostics)
        for case in self.cases:
            if case.isa not in (None, self.revision):
                problem = f"this case is of {case.isa}, and the program's first of {self.revision}"
                self.errors.append(note(case.places["isa",].value, problem, "give both the same"))


def _key(source: Source) -> str:
    return file_key(source.path) if source.path else ""


def _no_rules(source: Source, old: str, new: str) -> Diagnostic:
    pairs = (f"{a} to {b}" for a in REVISIONS for b in REVISIONS if rules_between(a, b))
    problem = f"there are no rules to port from {old} to {new}"
    span = revision_comment(source) or source.line_span(1)
    return note(span, problem, f"there are rules for {', '.join(sorted(pairs))}")


def _broken(program: _Program, target: str) -> list[Diagnostic]:
    found = merged(program.errors)
    if all(error.code == "config" for error in found):
        return found
    problem = f"this file does not assemble for {program.revision}"
    remedy = "fix its errors first; if it needs defines, give it a case that has them"
    if program.revision == target:
        remedy = "if it is not ported yet, name its old revision in a `# ipu: isa=` comment"
    return [note(program.source.line_span(1), problem, remedy), *found]


def _left_behind(port: Port, group: _Group, includers: Includers, read: Reader) -> list[Diagnostic]:
    """Find the other programs that a change to an included file would break."""
    notes = []
    for source, text in port.texts.items():
        for other in includers(source) if text != source.text else ():
            if _key(other) not in group.files and _key(source) in _Program(other, read).included:
                name = Path(other.name).name
                problem = f"{name} includes this file too, and would be left behind"
                found = note(source.line_span(1), problem, "port them together")
                notes.append(found.also(Related(other.line_span(1), "this program")))
    return notes


def new_texts(ports: Sequence[Port], read: Reader = Source.read) -> dict[Source, str]:
    """Return the text of every file that these ports change, `ipu.toml` included."""
    texts = {source: text for port in ports for source, text in port.texts.items()}
    edits = [edit for port in ports for edit in port.case_edits]
    edits += _project_revisions(ports, {_key(source) for source in texts}, read)
    texts |= {
        source: edited(source, edits) for source in dict.fromkeys(e.span.source for e in edits)
    }
    return {source: text for source, text in texts.items() if text != source.text}


def _project_revisions(ports: Sequence[Port], ported: set[str], read: Reader) -> list[Edit]:
    """Change the `isa` of each project in which no program relies on the old one any more."""
    paths = ((p.source.path, port.rules) for port in ports for p in port.programs if port.texts)
    projects = {load_project(path, read).path: rules for path, rules in paths if path}
    edits = []
    for path, rules in projects.items():
        project = load_project(path, read) if path else None
        if path is None or project is None or project.isa != rules.old:
            continue
        programs = [
            *files_under(path.parent, ".asm"),
            *(c.program for c in project.cases if c.program),
        ]
        others = (p for p in programs if file_key(p) not in ported and p.is_file())
        settings = ((p, settings_for(read(p), read=read)) for p in others)
        if not any(
            s.isa_reason == path.name and load_project(p, read).path == path for p, s in settings
        ):
            edits.append(Edit((TomlDocument.load(path, read).root / "isa").text, rules.new))
    return edits
