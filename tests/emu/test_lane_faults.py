"""A fault on a lane names the lane and its input."""

import numpy as np
import pytest

import ipu_emu
import ipu_lang
from ipu_emu import nx8

SOURCE = """
    LD.MULT.CYCLIC lr0 cr0 lr0;;
    MULT.RC.VE lr0 cr1 0 lr0 cr15.L cr15.H; ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE {} cr15.L cr15.H cr1 lr0; HALT;;
"""


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize(
    ("function", "others", "odd", "ending"),
    [
        ("rsqrt", 4, {77: -1, 120: -2}, "cannot hold: lane 77, whose input is -1"),
        ("exp2", -1, {3: 0.5, 9: 2}, "above zero: lane 3, whose input is 0.5, and 1 more lane"),
        ("generic", 1, {}, "set the machine option `generic`"),
    ],
)
def test_the_first_active_lane_is_named(function, others, odd, ending, engine):
    row = np.full(128, others, np.float32)
    row[list(odd)] = list(odd.values())
    codes, meta = nx8.encode(row)
    program = ipu_lang.assemble(SOURCE.format(function), "2026.10")
    only_100_lanes = {15: 0x0148_1064}
    result = ipu_emu.run(program, None, only_100_lanes, None, {0: codes}, 9, engine, {0: meta})
    assert result.fault.problem.endswith(ending)
