"""`ipu check`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from ipu_cli import report
from ipu_cli.options import source_options
from ipu_cli.sources import Sources, paths_argument
from ipu_lang.analysis import analyse
from ipu_lang.diagnostics import Diagnostic, counted, merged
from ipu_lang.editor.problems import configuration_problems, mistakes_in
from ipu_lang.editor.workspace import Workspace, is_configuration
from ipu_lang.files import rewrite
from ipu_lang.lints.fixing import fixed
from ipu_lang.project.ipu_toml import KERNEL_FILE, PROJECT_FILE
from ipu_lang.source import Source


@click.command("check")
@paths_argument
@source_options
@click.option("--fix", is_flag=True, help="Apply the fixes that are certain, and list them.")
@click.option("--unsafe-fixes", is_flag=True, help="Like --fix, and apply the guesses too.")
@click.option("--strict", is_flag=True, help="Give status 1 for a warning too.")
@click.option("--json", "as_json", is_flag=True, help="Print a list of diagnostics as JSON.")
@click.pass_context
def command(
    context: click.Context,
    /,
    paths: tuple[Path, ...],
    fix: bool,
    unsafe_fixes: bool,
    strict: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Report errors and lints, without running anything.

    A folder stands for every .asm, ipu.toml and kernel.toml in and below it, and the default is the
    working folder. A file that a program includes is checked as part of that program.
    """
    sources = Sources(paths, ".asm", PROJECT_FILE, KERNEL_FILE)
    workspace = Workspace(analyse=partial(analyse, **settings))
    found = merged(d for source in sources for d in _diagnose(source, workspace))
    if (fix or unsafe_fixes) and any(d.fix for d in found):
        for source in sources:
            try:
                _fix(source, workspace, unsafe=unsafe_fixes)
            except OSError as error:
                sources.failed(error)
        workspace = workspace.with_buffers()
        found = merged(d for source in sources for d in _diagnose(source, workspace))
    if as_json:
        names = {str(path): str(given) for path, given in sources.given.items()}
        items = [report.as_json(d) | {"file": names.get(d.file or "", d.file)} for d in found]
        click.echo(json.dumps(items, indent=2))
    else:
        report.show(found, err=False)
        report.echo(_summary(found, len(sources.given)), err=True)
    failing = ("error", "warning") if strict else ("error",)
    context.exit(sources.status(is_wrong=any(d.severity in failing for d in found)))


def _diagnose(source: Source, workspace: Workspace) -> list[Diagnostic]:
    if is_configuration(source):
        return configuration_problems(source, workspace)
    return mistakes_in(workspace.open(source))


def _fix(source: Source, workspace: Workspace, *, unsafe: bool) -> None:
    result = fixed(source, lambda s: _diagnose(s, workspace.with_buffers(s)), unsafe=unsafe)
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
        text += f"; `--fix` can mend {fixable}"
    return text
