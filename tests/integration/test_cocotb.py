"""The RTL example, under cocotb and Icarus Verilog."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tools import tool

pytestmark = pytest.mark.tools

BENCH = Path(__file__).parents[2] / "examples/rtl/bench.py"


def bench(*flags):
    # cocotb's runner behaves differently when it believes that pytest calls it.
    environment = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    environment["PATH"] = os.pathsep.join([str(tool("iverilog").parent), os.environ["PATH"]])
    command = [sys.executable, BENCH, *flags]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_the_design_agrees_with_the_model():
    done = bench()
    assert done.returncode == 0, done.stdout + done.stderr
    assert "agree on all 27 cycles" in done.stdout


def test_the_planted_bug_is_caught_at_its_cycle():
    done = bench("--bug")
    assert done.returncode == 1
    assert (
        "cycle 14, bundle 4 (ADD, DEC, ADDB): "
        "lr0 is 0x0001001b in the design and 0x0000001b in the model"
    ) in done.stdout
