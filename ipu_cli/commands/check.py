"""`ipu check`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ipu_cli.options.changed_files import affected_by
from ipu_cli.options.common import source_options
from ipu_cli.options.source_files import SourceFiles, paths_argument
from ipu_cli.output import report
from ipu_lang.diagnostics import Diagnostic, counted, errors, merged
from ipu_lang.editor.diagnostics import configuration_problems
from ipu_lang.editor.renderings import CaseDiagnostic, combined, renderings
from ipu_lang.editor.workspace import Workspace, is_configuration
from ipu_lang.files import rewrite
from ipu_lang.lints.apply_fixes import fixed
from ipu_lang.project.case_lookup import cases_named, declared_cases
from ipu_lang.project.toml_file import KERNEL_FILE, PROJECT_FILE
from ipu_lang.source import Source


@click.command("check")
@paths_argument
@source_options
@click.option(
    "--case",
    "names",
    metavar="NAME",
    multiple=True,
    help="Only the cases of this name.",
)
@click.option(
    "--changed",
    is_flag=True,
    help="Also check the programs that include these files, or that they configure.",
)
@click.option("--fix", is_flag=True, help="Apply the safe fixes, and list them.")
@click.option("--unsafe-fixes", is_flag=True, help="Like --fix, and apply the unsafe fixes too.")
@click.option("--strict", is_flag=True, help="Exit with status 1 for a warning too.")
@click.option("--json", "as_json", is_flag=True, help="Print a list of diagnostics as JSON.")
@click.pass_context
def command(
    context: click.Context,
    /,
    paths: tuple[Path, ...],
    names: tuple[str, ...],
    changed: bool,
    fix: bool,
    unsafe_fixes: bool,
    strict: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Report errors and lints, without running anything.

    A folder stands for every .asm, ipu.toml and kernel.toml in and below it, and the default is the
    working folder. A file that a program includes is checked as part of that program. A program is
    checked in each of its cases, and a problem that only some have names them.
    """
    if changed and paths and not (paths := tuple(affected_by(paths))):
        click.echo("[]" if as_json else _summary([], 0), err=not as_json)
        return
    sources = SourceFiles(paths, ".asm", PROJECT_FILE, KERNEL_FILE)
    workspace = sources.workspace(settings)
    by_source = {source: _diagnose(source, workspace, names) for source in sources}
    found = merged(d for diagnostics in by_source.values() for d in diagnostics)
    if names and not errors(found):  # or the name may be in a file that could not be read
        _require_cases(names, by_source, workspace, paths)
    if (fix or unsafe_fixes) and any(d.fix for d in found):
        for source in sources:
            try:
                _fix(source, workspace, names, unsafe=unsafe_fixes)
            except OSError as error:
                sources.failed(error)
        workspace = sources.workspace(settings)
        found = merged(d for source in sources for d in _diagnose(source, workspace, names))
    if as_json:
        given = {str(path): str(name) for path, name in sources.given.items()}
        click.echo(json.dumps([_as_json(d, given) for d in found], indent=2))
    else:
        report.show(found, err=False)
        report.echo(_summary(found, len(sources.given)), err=True)
    failing = ("error", "warning") if strict else ("error",)
    context.exit(sources.status(is_wrong=any(d.severity in failing for d in found)))


def _diagnose(source: Source, workspace: Workspace, names: Sequence[str]) -> list[Diagnostic]:
    if is_configuration(source):
        return configuration_problems(source, workspace)
    return combined(list(renderings(workspace.open(source), workspace)), names)


def _require_cases(
    names: Sequence[str], sources: Iterable[Source], workspace: Workspace, paths: Sequence[Path]
) -> None:
    """Raise `CaseError` for a name that none of the programs has."""
    programs = (workspace.open(s).analysis.source for s in sources if not is_configuration(s))
    cases = [c for p in dict.fromkeys(programs) for c in declared_cases(p, workspace.read, [])]
    cases_named(names, cases, ", ".join(map(report.short_path, paths or [Path()])))


def _as_json(found: Diagnostic, given: Mapping[str, str]) -> dict[str, object]:
    cases = list(found.cases) if isinstance(found, CaseDiagnostic) else None
    return report.as_json(found) | {"file": given.get(found.file or "", found.file), "cases": cases}


def _fix(source: Source, workspace: Workspace, names: Sequence[str], *, unsafe: bool) -> None:
    result = fixed(source, lambda s: _diagnose(s, workspace.with_buffers(s), names), unsafe=unsafe)
    if result.mended:
        rewrite(source, result.source.text)
    for mended in sorted(result.mended, key=lambda d: d.line):
        assert mended.fix
        place = f"{report.short_path(source.name)}:{mended.line}"
        what = report.printable(f"{mended.problem}: {mended.fix.title}")
        report.echo(f"fixed {place}: {what}", err=True)


def _summary(found: Sequence[Diagnostic], files: int) -> str:
    counts = Counter(d.severity for d in found)
    parts = [counted(counts[kind], kind) for kind in ("error", "warning") if counts[kind]]
    text = f"{' and '.join(parts) or 'no problems'} in {counted(files, 'file')}"
    if fixable := sum(bool(d.fix and not d.fix.guess) for d in found):
        text += f"; `--fix` can correct {fixable}"
    return text
