from functools import partial
from math import inf, nan

import numpy as np
import pytest

from ipu_emu.core.stops import Stops
from tests.lang.isa.machines import (
    assert_starts_with,
    contents,
    fault_of,
    floats,
    machine_of,
    program_of,
)

program = partial(program_of, "2026.03")


@pytest.mark.parametrize(
    ("source", "field", "fault"),
    [
        ("xmem_nop", (156, 154, 6), ("bad-instruction", 1)),
        ("acc", (112, 109, 9), ("bad-instruction", 1)),
        ("mult.ee r0 lr0 lr0 lr0", (136, 135, 3), ("bad-instruction", 1)),
        ("mult.ve.cr lr0 lr0 lr0 cr0", (136, 135, 3), None),
        ("acc", (191, 179, 0x1FFF), None),
    ],
)
def test_a_reserved_field_faults_only_if_it_is_used(engine, source, field, fault):
    assert fault_of(machine_of(program(f"acc;; {source};;", (1, *field)), engine)) == fault


def test_a_negative_pc_faults(engine):
    machine = machine_of(program("acc;;"), engine)
    machine.pc = -1
    assert fault_of(machine) == ("pc-range", -1)


def test_without_a_mode_sums_carry_on_in_binary32(engine):
    source = "acc; agg sum value cr0 aaq0;;"
    machine = machine_of(program(source), engine, cr15=3, mult_res=floats(1.5, 2), r_acc=floats(4))
    assert fault_of(machine) is None
    assert_starts_with(machine.view("aaq0"), floats(7.5))


@pytest.mark.parametrize("shift", [2**31 - 1, -(2**31)])
def test_the_largest_shifts_mask_nothing(engine, shift):
    ones = np.ones(128, np.int8)
    source = "mult.ee r0 lr0 lr0 lr1;;"
    machine = machine_of(program(source), engine, r0=ones, r_cyclic=ones, r_mask=-ones, lr1=shift)
    assert fault_of(machine) is None
    assert_starts_with(machine.view("mult_res"), np.ones(128, np.int32))


@pytest.mark.parametrize(
    ("then", "total", "result"),
    [
        ("inv", -inf, -0.0),
        ("inv", nan, nan),
        ("inv_sqrt", inf, 0.0),
        ("inv_sqrt", nan, 0.0),
        ("value_cr", inf, nan),
        ("value", -inf, -inf),
    ],
)
def test_agg_of_a_sum_that_is_not_finite(engine, then, total, result):
    source = f"agg sum {then} cr0 aaq0;;"
    machine = machine_of(program(source), engine, "fp8_e5m2", r_acc=floats(total))
    assert fault_of(machine) is None
    assert_starts_with(machine.view("aaq0"), floats(result))


@pytest.mark.parametrize(
    ("lanes", "fits"),
    [([2**31 - 2, 1], True), ([2**31 - 1, 1], False), ([-(2**31)], True), ([-(2**31), -1], False)],
)
def test_agg_faults_just_beyond_int32_and_then_its_bundle_leaves_nothing(engine, lanes, fits):
    source = "set lr1 8; str_acc_reg lr1 cr0; acc.first; agg sum value cr0 aaq0;;"
    machine = machine_of(program(source), engine, mult_res=np.int32(lanes), r_acc=np.int32([5]))
    before = contents(machine)
    assert fault_of(machine) == (None if fits else ("agg-overflow", 0))
    assert (contents(machine) != before) == fits


@pytest.mark.parametrize(("value", "reason"), [(65535, "break"), (-1, "halted")])
def test_a_break_compares_the_old_register_with_16_unsigned_bits(engine, value, reason):
    machine = machine_of(program("set lr1 0; break.ifeq lr1 -1; bkpt;;"), engine, lr1=value)
    assert machine.run(5, Stops(breaks=True)).reason == reason
