"""A fully-connected layer of 128 inputs and 64 outputs, applied to 10 samples."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ipu_apps.base import IpuApp
from ipu_emu.emulator import dump_xmem_to_binary
from ipu_emu.ipu_math import DType
from ipu_emu.ipu_state import IpuState
from ipu_emu.xmem import XMEM_WIDTH_BYTES

SAMPLES_NUM = 10
INPUT_NEURONS = 128
OUTPUT_NEURONS = 64
INPUT_BASE_ADDR = 0x0
WEIGHTS_BASE_ADDR = 0x20000
OUTPUT_BASE_ADDR = 0x40000

KERNEL = Path(__file__).with_name("fully_connected.asm")
DTYPES = (DType.INT8, DType.FP8_E4M3, DType.FP8_E5M2)


class FullyConnectedApp(IpuApp):
    """Needs `inputs_path` and `weights_path`. `inst_path` defaults to the bundled kernel.

    Both files hold rows of 128 one-byte elements: one for each sample, and one for each output.
    """

    inputs_path: Path
    weights_path: Path

    def __init__(self, *, dtype: str | DType = "INT8", **kwargs: Any) -> None:
        super().__init__(**{"inst_path": KERNEL, **kwargs})
        self.inputs_path, self.weights_path = Path(self.inputs_path), Path(self.weights_path)
        self.dtype = parse_dtype(dtype) if isinstance(dtype, str) else dtype

    def setup(self, state: IpuState) -> None:
        inputs = _rows(self.inputs_path)[:SAMPLES_NUM]
        weights = _rows(self.weights_path)[:OUTPUT_NEURONS]
        if len(weights) < OUTPUT_NEURONS:
            raise ValueError(
                f"{self.weights_path} is too small: it has weights for {len(weights)} outputs, "
                f"not {OUTPUT_NEURONS}"
            )
        by_input = np.pad(weights.T, ((0, 0), (0, XMEM_WIDTH_BYTES - OUTPUT_NEURONS)))
        state.set_cr_dtype(self.dtype)
        state.xmem.write_address(INPUT_BASE_ADDR, inputs)
        state.xmem.write_address(WEIGHTS_BASE_ADDR, by_input)
        for index, address in enumerate((INPUT_BASE_ADDR, WEIGHTS_BASE_ADDR, OUTPUT_BASE_ADDR)):
            state.regfile.set_cr(index, address)

    def teardown(self, state: IpuState) -> None:
        if self.output_path:
            size = 4 * OUTPUT_NEURONS
            dump_xmem_to_binary(state, self.output_path, OUTPUT_BASE_ADDR, size, SAMPLES_NUM)


def parse_dtype(dtype_str: str) -> DType:
    """The type of that name, which is all in upper case or all in lower case."""
    for dtype in DTYPES:
        if dtype_str in (dtype.name, dtype.name.lower()):
            return dtype
    names = ", ".join(dtype.name for dtype in DTYPES)
    raise ValueError(f"Invalid dtype {dtype_str!r}; choose {names}")


def _rows(path: Path) -> NDArray[np.uint8]:
    """A file's whole rows."""
    elements = np.frombuffer(path.read_bytes(), np.uint8)
    return elements[: len(elements) // INPUT_NEURONS * INPUT_NEURONS].reshape(-1, INPUT_NEURONS)
