"""`ipu fmt`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ipu_cli.options.common import source_options
from ipu_cli.options.source_files import SourceFiles, paths_argument
from ipu_cli.output import report
from ipu_cli.output.diffs import echo_patch
from ipu_lang.diagnostics import counted
from ipu_lang.files import rewrite
from ipu_lang.formatter import FormatError, format_source


@click.command("fmt")
@paths_argument
@source_options
@click.option(
    "--check", is_flag=True, help="Change nothing; exit with status 1 if a file would change."
)
@click.option("--diff", is_flag=True, help="Like --check, and print the changes.")
@click.pass_context
def command(
    context: click.Context, /, paths: tuple[Path, ...], check: bool, diff: bool, **settings: Any
) -> None:
    """Format source files in place.

    A folder stands for every .asm in and below it, and the default is the working folder. Only
    white space and the case of mnemonics change. A file that does not assemble, or whose binary
    would change, is left alone and gives status 1.
    """
    sources, is_dry = SourceFiles(paths, ".asm"), check or diff
    workspace = sources.workspace(settings)
    changed = refused = 0
    for source in sources:
        name = report.short_path(source.name)
        try:
            text = format_source(workspace.open(source).analysis, source)
            if text == source.text:
                continue
            if not is_dry:
                rewrite(source, text)
        except FormatError as error:
            report.show(error.diagnostics)
            report.echo(report.heading("error", f"cannot format {name}: {error}"), err=True)
            refused += 1
        except OSError as error:
            sources.failed(error)
        else:
            if diff:
                echo_patch(source, text, name)
            else:
                report.echo(f"{'would format' if check else 'formatted'} {name}")
            changed += 1
    outcome = "would change" if is_dry else "changed"
    report.echo(f"{changed} of {counted(len(sources.given), 'file')} {outcome}", err=True)
    context.exit(sources.status(is_wrong=bool(refused or (is_dry and changed))))
