from functools import partial
from math import inf, nan

import numpy as np
import pytest

import ipu_emu
from tests.lang.isa.machines import (
    assert_starts_with,
    contents,
    fault_of,
    floats,
    machine_of,
    program_of,
)

program = partial(program_of, "2026.10")
E4 = 0x0148


def quantize(function):
    return f"ACTIVATE.QUANTIZE {function} cr15.L cr14.L cr0 lr0"


def first_lanes(count):
    return 0x1000 | count


# ---- Activations


@pytest.mark.parametrize(
    ("function", "lanes", "results"),
    [
        ("relu", (nan, -0.0), (nan, 0.0)),
        ("reciprocal", (-0.0, -(2**-127), 2**-126, -inf), (-(2**127), -(2**126), 2**126, 0.0)),
        ("rsqrt", (-0.0, 2**-127, -1e-45, inf), (2**63.5, 2**63, nan, 0.0)),
        ("exp2", (-0.0, -149, -150, -inf, nan), (1, 2**-149, 0.0, 0.0, nan)),
        ("generic", (nan, 0.0, 0.1), (nan, 1, 0.0)),
    ],
)
def test_the_hardwares_activations_at_their_edges(engine, function, lanes, results):
    source, options = f"{quantize(function)}; HALT", {"generic": "window"}
    machine = machine_of(program(source), engine, "fp32", options, r_acc=floats(*lanes))
    assert fault_of(machine) is None
    assert_starts_with(machine.xmem, floats(*results))


def test_an_exact_result_beyond_binary32_is_infinite(engine):
    source = "ACTIVATE.EXACT exp2 cr15.L cr0 lr0; HALT"
    machine = machine_of(program(source), engine, "fp32", r_acc=floats(200, 2000))
    assert (fault_of(machine), machine.flags) == (None, set())
    assert_starts_with(machine.xmem, floats(inf, inf))


def test_inactive_lanes_cause_no_fault_and_no_flag(engine):
    lanes, source = floats(0, 1, nan, inf), f"{quantize('exp2')}; HALT"
    machine = machine_of(program(source), engine, r_acc=lanes, cr14=E4, cr15=first_lanes(1))
    assert (fault_of(machine), machine.flags) == (None, set())


# ---- NX8


@pytest.mark.parametrize(
    ("qf", "lanes", "codes", "saturates"),
    [
        (E4, (1, 1.0625, -1.0625), (0x00, 0x01, 0x81), False),  # ties go away from zero
        (E4, (1, 0.96875), (0x00, 0x00), False),
        (E4, (1.9375,), (0x07,), True),
        (E4, (1, 15 * 2**-18, 2**-18, 2**-19, -0.0), (0x00, 0x70, 0x79, 0x78, 0xF8), False),
        (0x0048, (1, -0.0), (0x00, 0xF0), False),
        (0x0048, (1, -1e-45), (0x00, 0xF0), True),
        (0x0124, (1, -inf), (0x00, 0x90), True),
    ],
)
def test_encoding_at_its_edges(engine, qf, lanes, codes, saturates):
    source, ds = f"{quantize('identity')}; HALT", first_lanes(len(lanes))
    machine = machine_of(program(source), engine, r_acc=floats(*lanes), cr14=qf, cr15=ds)
    assert fault_of(machine) is None
    assert_starts_with(machine.xmem, np.uint8(codes))
    assert_starts_with(machine.view("xmem_meta"), np.uint16([127]))
    assert machine.flags == ({"quant_saturation"} if saturates else set())


def test_every_code_of_every_static_format_has_its_value_and_encodes_to_itself(engine):
    source = f"MULT.VE lr0 cr1 0 lr0 cr15.L cr14.L; ACC.ADD.FIRST; {quantize('identity')}; HALT"
    machine = machine_of(program(source), engine, r_meta=np.uint16([0xFF00 | 254]))
    formats = [(s, e, w) for s in (0, 1) for e in range(1, 8) for w in range(e + s, 9)]
    for s, e, w in formats:
        m, top = w - e - s, 2**e - 1
        for first in range(1, 256, 127):
            codes = np.array([0, *range(first, first + 127)]) % 256  # the 0 keeps the scale
            exponent, fraction = codes >> 8 - s - e & top, (codes >> 8 - w) % 2**m / 2**m
            values = np.ldexp(fraction + (exponent < top), 127 - np.minimum(exponent, top - 1))
            values *= np.where(codes & s << 7, -1, 1)
            machine.view("r0")[:] = bytes(codes.tolist())
            machine.set_cr(14, s << 8 | e << 4 | w)
            machine.pc = 0
            assert fault_of(machine) is None
            assert_starts_with(machine.view("mult_res"), floats(*values))
            assert_starts_with(machine.xmem, np.uint8(codes >> 8 - w << 8 - w))


def test_a_host_write_keeps_the_rows_metadata():
    state = ipu_emu.run(program("HALT"), xmem_meta={1: 0x185}).state
    state.xmem.write_address(128, bytes(128))
    assert state.row_meta(1) == 0x185


# ---- Faults

# In order of priority. Registers are as `faulty` sets them.
MISTAKES = [
    ("INC lr5 1; INC lr5 1", "lr-conflict", "F-3"),
    ("MULT.RC.VS lr0 0 lr0 cr0.L cr14.L", "bad-operand", None),
    ("LD.MULT.CYCLIC lr0 cr0 lr1", "bad-operand", "F-4"),
    ("ACC.RESHAPE lrd8 lrd8 lr1", "bad-operand", "F-5"),
    ("ACTIVATE.QUANTIZE generic cr15.L cr14.L cr0 lr2", "xmem-range", "F-6"),
]


def faulty(engine, source):
    ones = floats(*[1] * 128)
    return machine_of(program(source), engine, lr1=9, lr2=16384, cr14=E4, mult_res=ones)


@pytest.mark.parametrize("first", range(len(MISTAKES)))
def test_the_order_of_a_bundles_faults(engine, first):
    source = "; ".join(text for text, *_ in MISTAKES[first:])
    fault = faulty(engine, source).run(1).fault
    assert (fault.kind, fault.number) == MISTAKES[first][1:]


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        (f"ACC.STRIDE 16 off off lr1; {quantize('generic')}", "bad-operand"),
        (f"ACC.ADD; {quantize('generic')}", "bad-mode"),
        (f"ACC.ADD; {quantize('exp2')}", "bad-operand"),
        (f"ACC.SUB; {quantize('rsqrt')}", "bad-operand"),
    ],
)
def test_a_late_fault_leaves_nothing_of_its_bundle(engine, source, kind):
    machine = faulty(engine, f"INC lr5 1; LD.MASK lr0 cr0; {source}")
    before = contents(machine)
    assert fault_of(machine) == (kind, 0)
    assert (contents(machine), machine.counters["xmem_reads"]) == (before, 0)


@pytest.mark.parametrize(
    ("source", "field", "largest"),
    [
        ("LD.MULT r0 lr0 cr0", (113, 110), 1),
        ("MULT.VE lr0 cr0 0 lr0 cr15.L cr0.L", (106, 102), 15),
        ("ADDBI lrd0 0", (171, 168), 7),
        ("INC.MODP2 lr0 cr0 1", (167, 164), 8),
        ("ACC.STRIDE 16 off off lr0", (76, 72), 2),
        ("ACC.STRIDE 16 off off lr0", (71, 69), 2),
        ("ACC.RESHAPE lrd0 lrd0 0", (76, 72), 23),
        (quantize("identity"), (60, 58), 6),
        ("ACTIVATE.EXACT identity cr15.L cr0 lr0", (38, 35), 12),
    ],
)
def test_where_a_field_becomes_reserved(engine, source, field, largest):
    patched = program(f"{source};; {source};;", (0, *field, largest), (1, *field, largest + 1))
    machine = machine_of(patched, engine, "fp32", {"generic": "relu"})
    assert fault_of(machine) == ("bad-encoding", 1)


def test_a_reserved_slot_is_not_refused_as_the_instruction_of_its_opcode(engine):
    damaged = program("NOP;; ACTIVATE.EXACT relu cr15.L cr0 lr0; HALT", (1, 38, 35, 15))
    strict = ipu_emu.run(damaged, engine=engine)
    assert (strict.cycles, strict.fault.number, strict.fault_flags) == (1, "F-1", {"F-1"})
    lenient = ipu_emu.run(damaged, engine=engine, disabled_faults=["F-1"])
    assert (lenient.cycles, lenient.fault, lenient.fault_flags) == (2, None, {"F-1"})


@pytest.mark.parametrize(
    ("source", "flags"), [("HALT;; NOP", set()), ("NOP;; INC lr1 1; INC lr1 1", {"F-1", "F-3"})]
)
def test_a_reserved_slot_is_flagged_once_it_is_fetched(source, flags):
    damaged = program(source, (1, 80, 77, 15))
    assert ipu_emu.run(damaged, disabled_faults=["F-1"]).fault_flags == flags


@pytest.mark.parametrize(
    ("limit", "disabled", "cycles", "flags"),
    [(2, [], 2, {"F-9"}), (2, ["F-9"], 3, {"F-9"}), (3, ["F-9"], 3, set()), (0, [], 3, set())],
)
def test_the_cycle_limit_can_be_lifted(engine, limit, disabled, cycles, flags):
    three = program("NOP;; NOP;; HALT")
    result = ipu_emu.run(three, max_cycles=limit, engine=engine, disabled_faults=disabled)
    assert (result.cycles, result.fault is None, result.fault_flags) == (cycles, cycles == 3, flags)


def test_a_barred_pair_in_a_binary_runs_in_the_order_of_its_slots(engine):
    exact = program("ACTIVATE.EXACT identity cr15.L cr0 lr0").words[0] >> 22 & 2**18 - 1
    both = program(f"{quantize('relu')}; HALT", (0, 39, 22, exact))
    machine = machine_of(both, engine, "fp32", r_acc=floats(-1))
    assert (fault_of(machine), machine.counters["xmem_writes"]) == (None, 2)
    assert_starts_with(machine.xmem, floats(-1))
