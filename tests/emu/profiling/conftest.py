import json

import numpy as np
import pytest

from tests.cli.conftest import folder, ipu  # noqa: F401

# Each of cr2 rows is loaded, summed cr3 times, and stored. Line 1 is the first of this text.
NESTED = """\
    SET lr1 cr0;;
row:
    LDR_CYCLIC_MULT_REG lr1 cr0 lr0;
    SET lr2 cr1;;
term:
    MULT.RC.VE lr0 cr1 0 lr0 cr15; ACC.ADD;
    INC lr2 1; BLT lr2 cr3 term;;
    STR_ACC_REG lr1 cr4;;
    INC lr1 1;;
    BLT lr1 cr2 row;;
    BKPT;;
    INC lr5 1;
    INC lr6 1;;
"""

CASES = """\
[[case]]
name = "small"
program = "nested.asm"
mode = "fp32"
cr = { 2 = 10, 3 = 4, 4 = 64 }
load = [{ name = "x", file = "x.npy", address = 0 }]
expect = [{ name = "y", file = "y.npy", address = 0x8000 }]
"""


@pytest.fixture
def nested(ipu):  # noqa: F811
    x = np.ones((10, 128), np.float32)
    y = 4 * x.cumsum(axis=0)
    ipu.write({"nested.asm": NESTED, "ipu.toml": CASES, "x.npy": x, "y.npy": y[:8]})


@pytest.fixture
def profile(ipu):  # noqa: F811
    return lambda line, status=0: json.loads(ipu(f"profile {line} --json", status).stdout)
