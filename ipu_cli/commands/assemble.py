"""`ipu assemble`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from ipu_cli.options.common import (
    OUTPUT,
    SOURCE,
    case_option,
    defined_case,
    optimize_option,
    source_options,
)
from ipu_cli.options.output_paths import check_outputs
from ipu_cli.output import report
from ipu_lang.diagnostics import counted
from ipu_lang.files import write_whole
from ipu_lang.source import Source


@click.command("assemble")
@click.argument("file", type=SOURCE)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    required=True,
    help="A .mem file gets one hexadecimal word per line; any other gets raw bytes.",
)
@case_option
@source_options
@optimize_option
@click.option(
    "--target",
    type=click.Choice(["emulator", "hardware"]),
    default="emulator",
    help="`hardware` refuses what only the emulator has, and leaves its slots out of each word. "
    "Such a file is not for `ipu run` or `ipu disassemble`.",
)
def command(
    file: Path,
    output: Path,
    case_name: str | None,
    isa: str | None,
    define: Mapping[str, object],
    include: Sequence[Path],
    target: str,
    optimize: bool | None,
) -> None:
    """Assemble a source file to a .bin or a .mem."""
    from ipu_lang.analysis import analyse  # `--help` should not wait for Lark and Jinja

    case, hardware = defined_case(file, case_name, define), target == "hardware"
    check_outputs([output], case.files)
    analysis = analyse(Source.read(file), isa=isa, include=include, case=case, hardware=hardware)
    program = analysis.program()
    report.show(analysis.diagnostics)
    if analysis.settings.optimize if optimize is None else optimize:
        from ipu_lang.optimizer import api

        result = api.optimize(program)
        report.show(result.warnings)
        program = result.program
    write_whole(output, program.mem if output.suffix.lower() == ".mem" else program.binary)
    bundles = counted(len(program.words), "bundle")
    report.echo(f"{report.short_path(output)}: {bundles} of revision {program.isa}", err=True)
