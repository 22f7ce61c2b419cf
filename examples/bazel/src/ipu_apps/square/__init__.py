"""Squares a row of 128 floats."""

import numpy as np

from ipu_apps.base import IpuApp

ROW_BYTES = 512
INPUT_ROW, OUTPUT_ROW = 0, 1


class SquareApp(IpuApp):
    """Takes the array `values`, and leaves `squares`."""

    def setup(self, state):
        state.wide_vector_debug = True
        state.xmem.write_address(INPUT_ROW * ROW_BYTES, np.float32(self.values))
        state.regfile.set_cr(2, INPUT_ROW)
        state.regfile.set_cr(3, OUTPUT_ROW)

    def teardown(self, state):
        row = state.xmem.read_address(OUTPUT_ROW * ROW_BYTES, ROW_BYTES)
        self.squares = np.frombuffer(row, np.float32)
