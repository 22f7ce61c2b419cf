"""The `ipu-as` command, with the reference assembler's flags."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

import ipu_lang
from ipu_as import lark_tree
from ipu_cli import guard_outputs
from ipu_cli.errors import explain
from ipu_cli.options.output_paths import check_outputs
from ipu_lang.diagnostics import printable
from ipu_lang.files import write_whole
from ipu_lang.source import Source


@click.group("ipu-as")
def cli() -> None:
    """Assemble and disassemble IPU programs, for existing build scripts. `ipu` does more."""
    guard_outputs(click.get_current_context())


def _conversion(function: Callable[[Path, Path, str], None]) -> click.Command:
    options = [
        click.Option(
            ["--input"],
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            required=True,
            help="The file to read.",
        ),
        click.Option(
            ["--output"],
            type=click.Path(dir_okay=False, path_type=Path),
            required=True,
            help="The file to write.",
        ),
        click.Option(
            ["--format"],
            type=click.Choice(["mem", "bin"]),
            default="mem",
            show_default=True,
            help="The format of the machine code, whatever the file's name.",
        ),
    ]
    return cli.command(params=options)(function)


@_conversion
def assemble(input: Path, output: Path, format: str) -> None:
    """Turn source into machine code."""
    with _reporting("Assembling", input, output):
        program = ipu_lang.assemble(Source.read(input).text, path=input)
        write_whole(output, program.binary if format == "bin" else program.mem)


@_conversion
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
    try:
        check_outputs([output], [input], are_sources=is_source)
        yield
    except Exception as error:
        if (status := explain(error)) is None:
            raise
        raise click.exceptions.Exit(status) from None
    click.echo(printable(f"Wrote {output}"))


if __name__ == "__main__":
    cli()
