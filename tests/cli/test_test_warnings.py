"""`ipu test` shows warnings about data, also for a case that passes."""

import json

import numpy as np
import pytest

CASE = """
[[case]]
name = "a"
program = "k.asm"
mode = "fp32"
load = [{ file = "x.npy", address = 0 }]
expect = [{ file = "y.bin", address = 0 }]
"""
APP = """
import numpy as np
from ipu_emu.emulator import load_program_from_binary, run_until_complete
from ipu_emu.ipu_state import IpuState

class App:
    def __init__(self, inst_path):
        self.path = inst_path

    def run(self, max_cycles):
        state = IpuState()
        load_program_from_binary(state, self.path)
        state.xmem.write_address(4096, np.ones(4, np.float16))
        run_until_complete(state)
"""
X = np.arange(128, dtype=np.int32)
FILES = {"k.asm": "BKPT;;", "ipu.toml": CASE, "x.npy": X, "y.bin": X.tobytes()}


def test_a_passing_case_shows_its_warnings(ipu):
    ipu.write(FILES)
    assert "warning[data]: x.npy: it holds int32" in ipu("test").stderr
    [result] = json.loads(ipu("test --json").stdout)
    assert result["status"] == "passed"
    assert "it holds int32" in result["warnings"][0]


@pytest.mark.filterwarnings("default")
def test_a_harness_shows_its_warnings(ipu):
    ipu.write(FILES | {"app.py": APP, "ipu.toml": CASE + 'app = "app:App"'})
    assert "app.py:13: no mode reads float16" in ipu("test").stderr


def test_a_missing_golden_names_the_script_that_may_write_it(ipu, folder):
    ipu.write(FILES | {"prepare.py": ""})
    (folder / "y.bin").unlink()
    assert "`prepare.py`, beside ipu.toml" in ipu("test", status=1).stdout
