"""`python -m ipu_apps.fully_connected`: run the layer, with a prompt at each `break`."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from ipu_apps.fully_connected import (
    DTYPES,
    INPUT_NEURONS,
    KERNEL,
    OUTPUT_NEURONS,
    SAMPLES_NUM,
    FullyConnectedApp,
    parse_dtype,
)
from ipu_emu.debug_cli import debug_prompt
from ipu_emu.ipu import EmulatorError
from ipu_emu.ipu_math import DType, fp32_to_fp8_bytes


@click.command()
@click.option(
    "--dtype",
    type=click.Choice([dtype.name for dtype in DTYPES], case_sensitive=False),
    default="INT8",
    show_default=True,
    help="The type of the inputs and the weights.",
)
@click.option(
    "--program",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default=KERNEL,
    envvar="FC_INST_BIN",
    show_envvar=True,
    help="An .asm or a .bin to run in place of the bundled kernel.",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    envvar="FC_DATA_DIR",
    show_envvar=True,
    help="A folder with DTYPE/inputs_DTYPE.bin and DTYPE/weights_DTYPE.bin. Default: seeded data.",
)
@click.option("--output", type=click.Path(dir_okay=False), help="Where to write the outputs.")
@click.option("--max-cycles", type=click.IntRange(min=1), default=2_000_000, show_default=True)
def main(dtype: str, program: Path, data: Path | None, output: str | None, max_cycles: int) -> None:
    """Run the fully-connected layer, with a debug prompt at each `break`."""
    name = dtype.lower()
    with TemporaryDirectory() as scratch:
        folder = data / name if data else Path(scratch)
        app = FullyConnectedApp(
            inst_path=program,
            inputs_path=folder / f"inputs_{name}.bin",
            weights_path=folder / f"weights_{name}.bin",
            output_path=output,
            dtype=parse_dtype(name),
        )
        if data is None:
            _write_seeded_data(app)
        try:
            _, cycles = app.run(max_cycles=max_cycles, debug_callback=debug_prompt)
        except (OSError, ValueError, EmulatorError) as error:
            raise click.ClickException(str(error)) from None
    click.echo(f"Finished in {cycles} cycles")


def _write_seeded_data(app: FullyConnectedApp) -> None:
    rng = np.random.default_rng(0)
    for path, rows in ((app.inputs_path, SAMPLES_NUM), (app.weights_path, OUTPUT_NEURONS)):
        values = rng.integers(-8, 9, (rows, INPUT_NEURONS), np.int8)
        is_int8 = app.dtype is DType.INT8
        path.write_bytes(values.tobytes() if is_int8 else fp32_to_fp8_bytes(values, app.dtype))


if __name__ == "__main__":
    main()
