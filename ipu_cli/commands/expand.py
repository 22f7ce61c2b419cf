"""`ipu expand`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from ipu_cli.options.common import SOURCE, case_option, defined_case, source_options
from ipu_cli.output import report
from ipu_lang.diagnostics import DiagnosticError, errors
from ipu_lang.source import Source


@click.command("expand")
@click.argument("file", type=SOURCE)
@case_option
@source_options
def command(
    file: Path,
    case_name: str | None,
    isa: str | None,
    define: Mapping[str, object],
    include: Sequence[Path],
) -> None:
    """Print the assembly text that a template renders.

    That text need not assemble: only a mistake in the template itself is an error.
    """
    from ipu_lang.analysis import analyse  # `--help` should not wait for Lark and Jinja

    case = defined_case(file, case_name, define)
    analysis = analyse(Source.read(file), isa=isa, include=include, case=case)
    of_the_assembler = {(error.code, error.span) for error in analysis.listing.errors}
    problems = [d for d in analysis.diagnostics if (d.code, d.span) not in of_the_assembler]
    if errors(problems):
        raise DiagnosticError(problems)
    report.show(problems)
    text = analysis.expansion.text
    click.echo(text, nl=not text.endswith("\n"))
