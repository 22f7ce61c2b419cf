"""The `ipu-as` command, with the reference assembler's flags."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import ipu_lang
from ipu_as import lark_tree
from ipu_cli import configure_streams, guard_outputs
from ipu_cli.errors import explain
from ipu_cli.options.common import all_of, define_option, include_option
from ipu_cli.options.output_paths import check_outputs
from ipu_cli.output import report
from ipu_lang.analysis import analyse
from ipu_lang.diagnostics import printable
from ipu_lang.files import write_whole
from ipu_lang.source import Source


@click.group("ipu-as")
def cli() -> None:
    """Assemble and disassemble IPU programs, for existing build scripts. `ipu` does more."""
    configure_streams()
    guard_outputs(click.get_current_context())


_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_conversion_options = all_of(
    click.option("--input", type=_FILE, required=True, help="The file to read."),
    click.option(
        "--output",
        type=click.Path(dir_okay=False, path_type=Path),
        required=True,
        help="The file to write.",
    ),
    click.option(
        "--format",
        type=click.Choice(["mem", "bin"]),
        default="mem",
        show_default=True,
        help="The format of the machine code, whatever the file's name.",
    ),
)
_source_options = all_of(
    define_option,
    include_option,
    click.option(
        "--target",
        type=click.Choice(["emulator", "hardware"]),
        default="emulator",
        show_default=True,
        help="`hardware` refuses what only the emulator has, and leaves its slots out.",
    ),
)


@cli.command()
@_conversion_options
@_source_options
def assemble(input: Path, output: Path, format: str, **settings: Any) -> None:
    """Turn source into machine code."""
    with _reporting("Assembling", input, output):
        program = ipu_lang.assemble(Source.read(input).text, path=input, **settings)
        write_whole(output, program.binary if format == "bin" else program.mem)


@cli.command()
@click.argument("file", type=_FILE, required=False)
@click.option("--input", type=_FILE, help="The file to read, in place of FILE.")
@_source_options
@click.option("--json", "as_json", is_flag=True, help="Print a list of diagnostics as JSON.")
def check(
    file: Path | None, input: Path | None, as_json: bool, target: str, **settings: Any
) -> None:
    """Report what `assemble` would, and write nothing. `ipu check` adds the lints."""
    path = file or input
    if path is None or (file and input):
        raise click.UsageError("give one file, as FILE or with --input")
    with _explaining():
        analysis = analyse(Source.read(path), hardware=target == "hardware", **settings)
        if as_json:
            click.echo(json.dumps([report.as_json(d) for d in analysis.diagnostics], indent=2))
        analysis.program()
        if not as_json:
            report.show(analysis.diagnostics)
            click.echo(printable(f"{path}: no errors"))


@cli.command()
@_conversion_options
def disassemble(input: Path, output: Path, format: str) -> None:
    """Turn machine code into source that assembles to it."""
    with _reporting("Disassembling", input, output, is_source=True):
        if format == "bin":
            lark_tree.disassemble_from_bin_file(input, output)
        else:
            lark_tree.disassemble_from_mem_file(input, output)


@contextmanager
def _reporting(doing: str, input: Path, output: Path, is_source: bool = False) -> Iterator[None]:
    if output.is_file() and output.samefile(input):
        raise click.UsageError("--output would overwrite --input")
    click.echo(printable(f"{doing} {input}"))
    with _explaining():
        check_outputs([output], [input], are_sources=is_source)
        yield
    click.echo(printable(f"Wrote {output}"))


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (status := explain(error)) is None:
            raise
        raise click.exceptions.Exit(status) from None


if __name__ == "__main__":
    cli()
