"""Validation of a `launch` request, and building its debuggee."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ipu_debug.core.debuggee import Script
from ipu_debug.dap.environment import set_environment
from ipu_debug.dap.launch_schema import CASE_ATTRIBUTES, OWN_ATTRIBUTES
from ipu_debug.errors import DebugError, message_of
from ipu_debug.run import Run, regions_of
from ipu_debug.sources.find_source import SourceFinder
from ipu_emu.cases import Job, build, prepare
from ipu_lang.diagnostics import DiagnosticError, closest, quoted
from ipu_lang.paths import is_file
from ipu_lang.project import Case, case_from_mapping, cases_for, cases_under
from ipu_lang.project.case_lookup import cases_named
from ipu_lang.project.schema import PATH, ValueSchema, table
from ipu_lang.project.toml_file import TomlDocument
from ipu_lang.source import Source

_STARTING_FOLDER = Path.cwd()
_CLIENTS_OWN = ("type", "request", "name")
_FOR_SCRIPTS = ("program", "define", "check")


@dataclass(frozen=True)
class LaunchConfig:
    debuggee: Job | Script
    finder: SourceFinder
    preview: Run | None
    """A case's machine as it will start, for breakpoints that are set before it does."""
    engine: str
    stop_on_entry: bool
    stop_on_mismatch: bool
    no_debug: bool
    warnings: tuple[str, ...]

    @property
    def has_host(self) -> bool:
        """Whether Python code chooses the programs that run."""
        debuggee = self.debuggee
        return isinstance(debuggee, Script) or bool(debuggee.case.app or debuggee.stages)


def launch_from(attributes: Mapping[str, Any]) -> LaunchConfig:
    """Enter its folder and its environment, and build it. Raises one of `MISTAKES`."""
    given = {key: value for key, value in attributes.items() if value not in (None, "")}
    if args_are_argv := isinstance(given.get("args"), list):
        if "argv" in given:
            raise DebugError("give only one of `argv` and a list of `args`")
        given["argv"] = given.pop("args")
    folder = _read({"cwd": PATH}, given, _STARTING_FOLDER).get("cwd", _STARTING_FOLDER)
    own = _read({**OWN_ATTRIBUTES, "program": PATH}, given, folder)
    os.chdir(folder)
    set_environment(own.get("env", {}))
    settings = {key: given[key] for key in CASE_ATTRIBUTES if key in given and key != "program"}
    include, preview = own.get("include", ()), None
    debuggee: Job | Script
    if (script := _script(own)) is None:
        if args_are_argv and own["argv"]:
            raise DebugError(
                "a list of `args`, like `argv`, is the command line of a `script` or a `module`; "
                'for an `app`, write `args` as an object, such as {"rows": 4}'
            )
        case = _case(own, given, folder)
        if case.app and settings.get("app", case.app) != case.app:
            case = replace(case, args={})  # they are the other harness's
        case = case_from_mapping(settings, folder, case)
        try:
            debuggee = build(case, case.isa if "isa" in settings else None, include)
        except DiagnosticError as error:  # a client shows it in a small dialog
            lines = (
                line.removeprefix(f"{folder}{os.sep}") for line in message_of(error).split("\n")
            )
            raise DebugError("\n".join(lines)) from None
        case, machine = debuggee.case, prepare(debuggee)
        preview = Run(machine, case=case, arrays=regions_of(machine, case))
    else:
        case = case_from_mapping(settings, folder)
        debuggee = replace(script, check=case.check)
    file = case.program or own.get("script") or own.get("program")
    roots = [file.parent, folder] if file else [folder]
    return LaunchConfig(
        debuggee,
        SourceFinder(roots, case.define, include),
        preview,
        own.get("engine", "auto"),
        own.get("stopOnEntry", False),
        own.get("stopOnMismatch", False),
        own.get("noDebug", False),
        tuple(_warnings(given, debuggee)),
    )


def _read(
    keys: Mapping[str, ValueSchema], given: Mapping[str, Any], folder: Path
) -> dict[str, Any]:
    known = {key: given[key] for key in keys if key in given}
    document = TomlDocument(Source(""), known, folder)
    values: dict[str, Any] = table(keys).read(known, document.root)
    if document.diagnostics:
        raise DebugError("\n".join(problem.message for problem in document.diagnostics))
    return values


def _script(own: Mapping[str, Any]) -> Script | None:
    program = own.get("program")
    targets = [own[key] for key in ("script", "module") if key in own]
    if program and program.suffix == ".py":
        targets.append(program)
    if len(targets) > 1:
        raise DebugError("give only one of `script`, `module` and a Python `program`")
    if targets and isinstance(targets[0], Path) and not is_file(targets[0]):
        raise DebugError(f"{targets[0]}: there is no such file")
    return Script(targets[0], own.get("argv", ())) if targets else None


def _case(own: Mapping[str, Any], given: Mapping[str, Any], folder: Path) -> Case:
    """The one that is named, or else the program's first, or else an empty one."""
    program, name = own.get("program"), own.get("case")
    if program is None and isinstance(args := given.get("args"), dict):
        program = _read({"inst_path": PATH}, args, folder).get("inst_path")
    if program is None and name is None:
        raise DebugError("nothing to debug: give a `program`, a `case`, a `script` or a `module`")
    where = program or folder
    if not where.exists():
        raise DebugError(f"{where}: there is no such file")
    is_program = is_file(where) and where.suffix != ".toml"
    cases = cases_for(where) if is_program else cases_under(where)
    if name is not None:
        cases = cases_named([name], cases, where)
    if len({case.program for case in cases}) > 1:
        raise DebugError(f"several programs in {where} have such a case; choose with `program`")
    if not (cases or is_program):
        raise DebugError(f"{where} is not a program, and has no cases")
    return cases[0] if cases else Case(program=program, folder=folder)


def _warnings(given: Mapping[str, Any], debuggee: Job | Script) -> list[str]:
    """Clients add attributes of their own, so an unknown one is no error."""
    known = [*CASE_ATTRIBUTES, *OWN_ATTRIBUTES, *_CLIENTS_OWN]
    warnings = [
        f"warning: the attribute {quoted(key)} is unknown; did you mean `{meant}`?"
        for key in given
        if key not in known and key[:1] != "_" and (meant := closest(key, known))
    ]
    if isinstance(debuggee, Job):
        return [*warnings, *map(str, debuggee.warnings), *debuggee.case.notes]
    unused = (key for key in CASE_ATTRIBUTES if key in given and key not in _FOR_SCRIPTS)
    return warnings + [f"warning: `{key}` does not apply to a Python program" for key in unused]
