from functools import partial
from math import inf, nan

import numpy as np
import pytest

from tests.lang.isa.machines import assert_starts_with, fault_of, floats, machine_of, program_of

program = partial(program_of, "2026.08")
HUGE = floats(3e38, -3e38)


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST", (inf, inf)),
        ("ACC.ADD", (inf, -inf)),
        ("AGG.SUM lr0 cr1", (inf, -3e38)),
    ],
)
def test_a_result_beyond_binary32_is_infinite(engine, source, result):
    machine = machine_of(program(source), engine, "fp32", r_cyclic=HUGE, mult_res=HUGE, r_acc=HUGE)
    assert fault_of(machine) is None
    assert_starts_with(machine.view("r_acc"), floats(*result))


def activated(engine, function, mode, lanes, **options):
    source = f"ACTIVATE.QUANTIZE {function} cr15;;"
    machine = machine_of(program(source), engine, mode, options, r_acc=lanes)
    assert fault_of(machine) is None
    return machine.view("post_aaq_reg")


@pytest.mark.parametrize(
    ("function", "results"),
    [
        ("relu", (0.0, 0.0, inf, 0.0)),
        ("relu6", (-0.0, 0.0, 6, nan)),
        ("sigmoid", (0.5, 0.0, 1, nan)),
        ("tanh", (-0.0, -1, 1, nan)),
        ("gelu", (-0.0, nan, inf, nan)),
        ("softplus", (np.log(2), 0.0, inf, nan)),
        ("elu", (-0.0, -1, inf, nan)),
        ("exp2", (1, 0.0, inf, nan)),
        ("reciprocal", (0.0, -0.0, 0.0, nan)),
        ("rsqrt", (0.0, 0.0, 0.0, 0.0)),
        ("silu", (-0.0, nan, inf, nan)),
    ],
)
def test_an_activation_of_minus_zero_the_infinities_and_nan(engine, function, results):
    output = activated(engine, function, "fp32", floats(-0.0, -inf, inf, nan))
    assert_starts_with(output, floats(*results))


@pytest.mark.parametrize(
    ("function", "mode", "lanes", "results"),
    [
        ("exp2", "fp32", floats(128.5, 2000), floats(inf, inf)),
        ("reciprocal", "fp32", floats(1e-45, -1e-45), floats(inf, -inf)),
        ("exp2", "int8", np.int32([2000, -2000]), np.int8([127, 0])),
        ("exp2", "int32", np.int32([2000, 40]), np.int32([2**31 - 1] * 2)),
    ],
)
def test_an_activation_that_overflows(engine, function, mode, lanes, results):
    assert_starts_with(activated(engine, function, mode, lanes), results)


def test_quantizing_clamps_infinities_and_makes_zero_of_nan(engine):
    lanes = floats(inf, -inf, nan, 0.5, 1.5, -2.5, 127.5)
    output = activated(engine, "identity", "fp32", lanes, quantize_output=True)
    assert_starts_with(output, np.int8([127, -128, 0, 0, 2, -2, 127]))


@pytest.mark.parametrize(
    ("source", "field"),
    [
        ("NOP", (185, 183, 7)),
        ("NOP", (122, 119, 9)),
        ("ACC.ADD", (65, 62, 13)),
        ("BREAK", (21, 20, 3)),
        ("LDR_MULT_REG r0 lr0 cr0", (92, 89, 2)),
        ("INCR_MOD_POW2 lr0 cr0 1", (146, 143, 9)),
        ("SET lr0 cr0", (158, 151, 16)),
        ("ADD lr0 lr0 lr0", (158, 151, 32)),
        ("ADDBI lrd0 0", (150, 147, 8)),
        ("ACC.STRIDE 16 off off lr0", (61, 58, 3)),
        ("ACC.STRIDE 16 off off lr0", (57, 55, 4)),
    ],
)
def test_a_reserved_field_faults_when_its_bundle_runs(engine, source, field):
    damaged = program(f"B +2;; {source};; {source};;", (1, *field), (2, *field))
    assert fault_of(machine_of(damaged, engine)) == ("bad-operand", 2)


@pytest.mark.parametrize(
    ("source", "field"),
    [("ACC.STRIDE 32 off on lr0", (61, 60, 3)), ("ACTIVATE.QUANTIZE identity cr15", (47, 44, 12))],
)
def test_a_field_beyond_its_names_runs_as_one_of_them(engine, source, field):
    lanes = np.arange(-64, 64, dtype=np.int32)
    plain, patched = (
        machine_of(program(source, *patches), engine, mult_res=lanes, r_acc=-lanes)
        for patches in ((), [(0, *field)])
    )
    assert (fault_of(plain), fault_of(patched)) == (None, None)
    assert plain.snapshot() == patched.snapshot()
