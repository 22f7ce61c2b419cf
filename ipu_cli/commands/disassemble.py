"""`ipu disassemble`."""

from __future__ import annotations

from pathlib import Path

import click

from ipu_cli.options.common import FILE, OUTPUT, isa_option
from ipu_cli.options.output_paths import check_outputs
from ipu_lang.binary.disassembler import disassemble
from ipu_lang.files import write_whole
from ipu_lang.loader import load_program


@click.command("disassemble")
@click.argument("file", type=FILE)
@click.option("-o", "--output", type=OUTPUT, help="Write the source to a file, not to stdout.")
@isa_option
def command(file: Path, output: Path | None, isa: str | None) -> None:
    """Turn a .bin or a .mem back into source.

    That source assembles to the same bytes. Given a source file, this shows what the assembler
    made of it.
    """
    check_outputs([output], [file], are_sources=True)
    text = disassemble(load_program(file, isa=isa, optimize=False))
    if output:
        write_whole(output, text)
    else:
        click.echo(text, nl=False)
