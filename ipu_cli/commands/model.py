"""`ipu model`."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ipu_cli.errors import WRONG_CALL, WRONG_PROGRAM
from ipu_cli.options.output_paths import check_outputs
from ipu_cli.options.types import NAMED_FILE, NAMED_SHAPE
from ipu_cli.output import report
from ipu_lang.diagnostics import printable_lines
from ipu_lang.files import write_whole

if TYPE_CHECKING:
    from ipu_graph.shapes import Array, Shape

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("model")
@click.argument(
    "file", metavar="MODEL.onnx", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--input", "files", type=NAMED_FILE, multiple=True, help="The data of an input.")
@click.option("--shape", "shapes", type=NAMED_SHAPE, multiple=True, help="The shape of an input.")
@click.option(
    "--format", metavar="F", default="fp32", help="fp32 (default), nx8, or one format such as e2."
)
@click.option("--tiles", metavar="N", type=click.IntRange(1), default=1, help="Default: 1.")
@click.option("--output", metavar="FOLDER", type=_FOLDER, help="Save each output as NAME.npy.")
@click.option("--compare", is_flag=True, help="Add each layer's error against float.")
@click.option("--html", metavar="OUT", type=click.Path(path_type=Path), help="Write a report.")
@click.option(
    "--emit", metavar="FOLDER", type=_FOLDER, help="Write each distinct launch with a case."
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(
    file: Path,
    files: Sequence[tuple[str, Path]],
    shapes: Sequence[tuple[str, Shape]],
    format: str,
    tiles: int,
    output: Path | None,
    compare: bool,
    html: Path | None,
    emit: Path | None,
    as_json: bool,
) -> None:
    """Run an ONNX model, and report its cycles and accuracy by layer.

    Inputs that are not given are seeded data. It needs the extra `onnx`.

    \b
    Examples:
      ipu model resnet.onnx --input image=cat.npy --format nx8 --compare --html report.html
      ipu model bert.onnx --shape input_ids=1x128 --emit kernels
    """
    sources = [file, *(path for _, path in files)]
    check_outputs([html], sources)
    with _explained():
        from ipu_emu.cases.data_files import write_file
        from ipu_graph import IpuDevice, onnx
        from ipu_graph.onnx.emitting import check_is_empty
        from ipu_graph.onnx.sample_inputs import completed_inputs

        if emit:
            check_is_empty(emit)
        given = {name: _read(path) for name, path in files}
        with _progress():
            model = onnx.load(file, format, device=IpuDevice(num_tiles=tiles))
            saved = _output_files(output, model.output_names, sources)
            inputs = completed_inputs(model, given, dict(shapes))
            kernels = model.emit(inputs, emit) if emit else {}
            results = model.run(inputs, compare=compare)
    for path, result in zip(saved, results, strict=False):
        write_file(path, result)
    summary = model.report()
    if html:
        write_whole(html, replace(summary, files=_relative(kernels, html.parent)).as_html())
    summary = replace(summary, files=_relative(kernels, Path.cwd()))
    click.echo(json.dumps(summary.as_json()) if as_json else printable_lines(str(summary)))
    if seeded := [name for name in inputs if name not in given]:
        report.echo(
            report.heading("note", f"seeded data stood in for {', '.join(seeded)}"), err=True
        )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (
        ModuleNotFoundError,
        NotImplementedError,
        ValueError,
        IndexError,
        RuntimeError,
    ) as error:
        report.echo(report.heading("error", str(error)), err=True)
        cannot_run = isinstance(error, RuntimeError)
        raise click.exceptions.Exit(WRONG_PROGRAM if cannot_run else WRONG_CALL) from None


@contextmanager
def _progress() -> Iterator[None]:
    from ipu_cli.output.progress import showing_progress
    from ipu_emu.core.driver import Driver, Layer, Runner, installed
    from ipu_emu.core.machine import Machine
    from ipu_emu.core.stops import Stop

    cycles: list[int] = []

    def count(machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
        stop = run_next(machine, max_cycles)
        cycles.append(machine.cycles)
        return stop

    def text(seconds: float) -> str:
        done = f"{len(cycles):,} launches, {sum(cycles):,} cycles" if cycles else "compiling"
        return f"{done} ({seconds:.0f} s)"

    with installed(Driver(Layer.OBSERVE, count)), showing_progress(text):
        yield


def _read(file: Path) -> Array:
    from ipu_emu.cases.data_files import read_array
    from ipu_graph.onnx.sample_inputs import LARGEST_INPUT

    try:
        array = read_array(file, LARGEST_INPUT)
    except ValueError as error:
        remedy = "give one array, as `numpy.save` writes it"
        raise ValueError(f"{report.short_path(file)}: {error.args[0]}; {remedy}") from None
    if not array.size:
        raise ValueError(f"{report.short_path(file)}: its array has no elements")
    return array


def _output_files(folder: Path | None, names: Sequence[str], sources: Sequence[Path]) -> list[Path]:
    if folder is None:
        return []
    folder.mkdir(parents=True, exist_ok=True)
    stems = [re.sub(r"[^\w.-]+", "_", name).strip("_.") for name in names]
    if len({stem.casefold() for stem in stems if stem}) < len(stems):
        stems = [f"{index}_{stem}" for index, stem in enumerate(stems)]
    files = [folder / f"{stem}.npy" for stem in stems]
    check_outputs(files, sources)
    return files


def _relative(files: Mapping[str, Path], folder: Path) -> dict[str, str]:
    return {name: Path(os.path.relpath(file, folder)).as_posix() for name, file in files.items()}
