"""What the run-time checks report, and the idioms on which they stay quiet."""

import numpy as np
import pytest

import ipu_emu
import ipu_lang
from ipu_emu.checking import check_next_run
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stops

ROW = np.arange(1, 129, dtype=np.int8)
LOAD = "LDR_CYCLIC_MULT_REG lr0 cr0 lr0;;\n"
SQUARE = "MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST;"
STORE = "STR_ACC_REG lr0 cr2;;\n"
QUANTIZE = "ACTIVATE.QUANTIZE relu cr15; STR_POST_AAQ_REG lr1 cr2;;\n"


@pytest.fixture(params=["interpreter", pytest.param("native", marks=pytest.mark.slow)])
def found(request):
    def found(source, xmem=None, cr=None, isa="2026.08", **settings):
        program = ipu_lang.assemble(source + ("HALT;;" if isa == "2026.10" else "bkpt;;"), isa)
        crs, image = {2: 64, **(cr or {})}, xmem or {0: ROW}
        result = ipu_emu.run(
            program, xmem=image, cr=crs, engine=request.param, check=True, **settings
        )
        assert result.fault is None
        return [
            (f.code, f.origin.span.line, f.problem, f.cause and f.cause.span.line)
            for f in result.findings
        ]

    return found


def test_a_window_that_leaves_the_loaded_quarter(found):
    [(code, line, problem, _)] = found(
        LOAD + "INC lr1 2; MULT.RC.VS lr1 0 lr0 cr15; ACC.ADD.FIRST;;\n" + STORE
    )
    assert (code, line) == ("undefined-lane", 3)
    assert problem == (
        "lanes 126-127 are undefined in the store to 0x2000: "
        "lane 126 depends on r_cyclic[128], which nothing has written"
    )


def test_a_scalar_index_that_passes_into_r1(found):
    source = (
        LOAD + "LDR_MULT_REG r0 lr0 cr0;; MULT.RC.VE lr0 lr5 0 lr0 cr15; ACC.ADD.FIRST;" + STORE
    )
    assert found(source, lr={5: 127}) == []
    assert "lanes 0-127 are undefined" in (problem := found(source, lr={5: 130})[0][2])
    assert "depends on r1[2]" in problem


def test_a_short_input_is_traced_to_its_load(found):
    [(_, line, problem, loaded_at)] = found(LOAD + SQUARE + QUANTIZE, {0: ROW[:100]})
    assert (line, loaded_at) == (2, 1)
    assert "lanes 100-127 are" in problem and "XMEM at 0x64 (row 0)" in problem


def test_one_undefined_lane_spoils_a_sum_but_not_beyond_the_valid_ones(found):
    source = LOAD + "MULT.RC.VS lr0 0 lr0 cr15; AGG.SUM.FIRST lr0 cr3;"
    source += "ACTIVATE.QUANTIZE relu cr1; STR_POST_AAQ_REG lr0 cr2;;"
    assert found(source, {0: ROW[:100]}, {3: 100}) == []
    assert "lane 0 is undefined" in found(source, {0: ROW[:100]}, {3: 101})[0][2]


def test_an_accumulator_that_was_never_seeded(found):
    assert "r_acc[0]" in found(LOAD + "MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD;" + STORE)[0][2]


def test_a_mask_from_memory_that_nothing_wrote(found):
    assert "0x2000" in found(LOAD + "LDR_MULT_MASK_REG lr0 cr2;" + SQUARE + STORE)[0][2]


def test_a_loop_reports_once_and_a_stored_lane_is_not_reported_again(found):
    source = "top: INC lr1 4; STR_ACC_REG lr1 cr2; BLT lr1 cr3 top;;\n"
    source += "LDR_CYCLIC_MULT_REG lr1 cr2 lr0;;" + SQUARE + STORE
    assert [(code, line) for code, line, *_ in found(source, cr={3: 400})] == [
        ("undefined-lane", 1)
    ]


def test_the_tail_of_a_store_over_the_input(found):
    source = "LDR_CYCLIC_MULT_REG lr0 cr3 lr0;;" + SQUARE + QUANTIZE
    assert found(source, {68 * 128: ROW}, {3: 68}) == []
    [(code, _, problem, _)] = found(source, {67 * 128: ROW}, {3: 67})
    assert code == "overwritten-input"
    assert "128 bytes that the host loaded, from 0x2180 on" in problem


def test_rows_stored_in_falling_order_lose_results(found):
    source = LOAD + "INC lr1 5;" + SQUARE + QUANTIZE + "DEC lr1 1;" + QUANTIZE
    [(code, line, problem, stored_at)] = found(source)
    assert (code, line, stored_at) == ("overwritten-result", 3, 2)
    assert "the result at 0x2280" in problem


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(LOAD + "LDR_CYCLIC_MULT_REG lr0 cr1 lr0;" + SQUARE + STORE, id="prefetch"),
        pytest.param(LOAD + SQUARE + QUANTIZE + "INC lr1 1;" + QUANTIZE, id="int8 tail"),
        pytest.param(LOAD + SQUARE + STORE + "INC lr0 2;" + STORE, id="accumulator tail"),
        pytest.param(LOAD + SQUARE + STORE + "LDR_MULT_REG r0 lr0 cr2;;" + STORE, id="scratch"),
        pytest.param(LOAD + SQUARE + STORE + "LDR_MULT_REG r0 lr0 cr2;" + STORE, id="swap"),
        pytest.param("MULT.EE lr0 cr0 0 lr0 cr15; ACC.ADD.FIRST;" + STORE, id="times zero"),
    ],
)
def test_idioms_are_quiet(found, source):
    assert found(source) == []


def test_masked_lanes_are_quiet_and_one_too_few_is_not(found):
    source = LOAD + "LDR_MULT_MASK_REG lr0 cr3;;" + SQUARE + STORE

    def keeping(lanes):
        return {0: ROW[:100], 128: np.packbits(np.arange(128) < lanes, bitorder="little")}

    assert found(source, keeping(100), {3: 1}) == []
    assert "lane 100 is undefined" in found(source, keeping(101), {3: 1})[0][2]


def test_lanes_past_the_valid_ones_are_quiet_in_fp32(found):
    source = LOAD + SQUARE + "ACTIVATE.QUANTIZE tanh cr3; STR_POST_AAQ_REG lr0 cr2;;"
    image = {0: np.ones(50, np.float32)}
    assert found(source, image, {3: 50}, mode="fp32") == []
    assert "lane 50 is undefined" in found(source, image, {3: 51}, mode="fp32")[0][2]


def test_an_nx8_row_is_spoilt_through_its_scale_by_active_lanes_only(found):
    source = """
        LD.MULT.CYCLIC lr0 cr0 lr0;;
        MULT.RC.VS lr0 0 lr0 cr3.L cr3.H; ACC.ADD.FIRST;
        ACTIVATE.QUANTIZE relu cr3.L cr3.H cr2 lr0;;
    """
    half = {0: ROW[:64].tobytes()}
    assert found(source, half, {3: 0x0148_1040}, "2026.10") == []
    assert "lanes 0-64 are" in found(source, half, {3: 0x0148_1041}, "2026.10")[0][2]


def test_a_scalar_register_carries_an_undefined_lane(found):
    source = """
        ldr_mult_reg r0 lr0 cr0; mult.ee r0 lr0 lr0 lr0; acc.first;;
        agg sum value cr0 aaq1;;
        ldr_cyclic_mult_reg lr0 cr0 lr0; mult.ee r0 lr0 lr0 lr0; acc.max.first {};;
        str_acc_reg lr0 cr2;;
    """
    assert found(source.format("aaq0"), cr={2: 512}, isa="2026.03") == []
    assert "r_cyclic[127]" in found(source.format("aaq1"), cr={2: 512}, isa="2026.03")[0][2]


def test_a_run_can_stop_at_a_finding_and_the_host_reads_results_between_runs():
    program = ipu_lang.assemble(STORE + "BKPT;;")
    machine = Machine(program.revision)
    machine.load(program)
    checker = check_next_run(machine)
    assert (machine.run(9, Stops(findings=True)).reason, machine.cycles) == ("finding", 0)
    assert machine.run(9, Stops(findings=True)).reason == "halted"
    machine.pc = 0
    check_next_run(machine)
    machine.run(9)
    assert [finding.code for finding in checker.findings] == ["undefined-lane"]
