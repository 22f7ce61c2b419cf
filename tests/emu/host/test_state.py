import pytest

from ipu_emu.emulator import load_program, run_until_complete
from ipu_emu.ipu_config import (
    DEFAULT_VALID_ELEMENTS,
    LR_CR_SCALAR_VALUE_MASK,
    DStructureConfig,
    PadMode,
    Partition,
    decode_dstructure,
    encode_dstructure,
)
from ipu_emu.ipu_math import DType
from ipu_emu.ipu_state import CR_DTYPE_REG, INST_MEM_SIZE, IpuState, WideVectorArithmetic
from ipu_emu.stats import RunStats
from tests.emu.host.states import HALTS, loaded, state_of

ROW = bytes(range(128))


def crs(state, *indices):
    return [state.regfile.get_cr(index) for index in indices]


def test_constants_have_the_values_of_the_reference():
    assert (INST_MEM_SIZE, CR_DTYPE_REG) == (1024, 15)
    assert (LR_CR_SCALAR_VALUE_MASK, DEFAULT_VALID_ELEMENTS) == (0xFFFFFFFF, 128)
    assert [member.value for member in WideVectorArithmetic] == ["fp32", "int32"]
    assert WideVectorArithmetic.FP32 == "fp32"


@pytest.mark.parametrize(
    ("isa", "reset_crs", "mask", "size"),
    [
        ("2026.03", [0, 0, 0], 0, 2 << 20),
        ("2026.08", [0, 1, 128], 0xFF, 8 << 20),
        ("2026.10", [0, 1, 0x1080], 0xFF, 512 << 20),
    ],
)
def test_the_first_program_gives_the_reset_state(isa, reset_crs, mask, size):
    state = IpuState()
    regfile, xmem = state.regfile, state.xmem
    assert state.isa is None
    state_of(isa, state)
    assert (state.isa, crs(state, 0, 1, 15)) == (isa, reset_crs)
    assert (regfile.get_r_mask(), xmem.size) == (bytes([mask]) * 128, size)
    assert (state.program_counter, state.is_halted) == (0, False)


@pytest.mark.parametrize(("isa", "first"), [("2026.03", [5, 6]), ("2026.08", [0, 1])])
def test_earlier_writes_are_kept_as_the_revision_would_have(isa, first):
    state = IpuState()
    for index in range(3):
        state.regfile.set_cr(index, 5 + index)
    state.regfile.raw("cr")[12] = 9
    state.regfile.set_lr(3, -1)
    state.regfile.set_r(1, ROW)
    state.regfile.set_r_mask(b"\xff" * 128)
    lanes = state.regfile.get_r_acc_words()
    state.xmem.write_address(0x1001, ROW)
    state.xmem[7] = 3
    state.program_counter = 2

    state_of(isa, state)

    assert crs(state, 0, 1, 2, 3) == [*first, 7, 9]
    assert (state.regfile.get_lr(3), state.program_counter) == (0xFFFFFFFF, 2)
    assert (state.regfile.get_r(1), state.regfile.get_r_mask()) == (ROW, b"\xff" * 128)
    assert (state.xmem.read_address(0x1001, 128), state.xmem[7]) == (ROW, 3)
    lanes[4] = 44
    assert state.regfile.get_r_acc_word(4) == 44


def test_a_program_that_cannot_take_the_earlier_writes_changes_nothing():
    state = IpuState()
    state.xmem.write_address(4 << 20, ROW)
    with pytest.raises(ValueError, match="out of bounds"):
        state_of("2026.03", state)
    assert state_of("2026.08", state).xmem.read_address(4 << 20, 128) == ROW


def test_a_state_keeps_its_revision():
    with pytest.raises(ValueError, match=r"2026\.08 machine cannot run a 2026\.03 program"):
        state_of("2026.03", state_of("2026.08"))


def test_the_environment_names_the_revision_before_any_program(monkeypatch):
    monkeypatch.setenv("IPU_ISA", "2026.03")
    state = IpuState()
    state.regfile.set_cr(0, 5)
    assert (crs(state, 0, 1, 15), state.xmem.size) == ([5, 0, 0], 2 << 20)
    assert loaded("bkpt;;", state).isa == "2026.03"


@pytest.mark.parametrize("before_loading", [True, False])
@pytest.mark.parametrize(
    ("dtype", "code"),
    [
        *[(number, number) for number in (0, 1, 2, 7)],
        *[(DType.INT8, 0), (DType.FP8_E4M3, 1), (DType.FP8_E5M2, 2), (DType.E5, 2)],
        (int(DType.FP8_E5M2), 2),
    ],
)
def test_set_cr_dtype(dtype, code, before_loading):
    state = IpuState() if before_loading else state_of("2026.03")
    state.set_cr_dtype(dtype)
    state_of("2026.03", state)
    assert (crs(state, 15), state.get_cr_dtype()) == ([code], dtype)
    state.regfile.set_cr(15, 9)
    assert state.get_cr_dtype() == 9


def test_the_constructor_s_keywords_are_attributes():
    chosen = {
        "wide_vector_debug": True,
        "wide_vector_arithmetic": WideVectorArithmetic.INT32,
        "wide_vector_quantize_output": True,
        "elu_alpha": 0.5,
        "dtype": DType.E3,
    }
    default, assigned = IpuState(), state_of("2026.08")
    assert [getattr(default, name) for name in chosen] == [False, "fp32", False, 1.0, DType.INT8]
    for name, value in chosen.items():
        setattr(assigned, name, value)
    for state in (assigned, state_of("2026.08", IpuState(**chosen))):
        assert {name: getattr(state, name) for name in chosen} == chosen
        assert state.machine.mode.name == "int32"
        assert dict(state.machine.setup.options) == {"elu_alpha": 0.5, "quantize_output": True}
        state.wide_vector_debug = False
        assert state.machine.mode.name == "fp8_e3"


def test_set_activation_alphas():
    state = IpuState(elu_alpha=2)
    state.set_activation_alphas()
    assert state.elu_alpha == 2.0
    state.set_activation_alphas(elu_alpha=0.0)
    assert state.elu_alpha == 0.0


def test_dtype_is_read_when_the_run_starts():
    state = loaded("MULT.RC.VS lr0 0 lr0 cr15; BKPT;;")
    state.regfile.set_r_cyclic_at(0, b"\x40")
    run_until_complete(state)
    assert state.regfile.get_mult_res_word(0) == 64 * 64
    state.dtype, state.program_counter = DType.E4, 0
    run_until_complete(state)
    assert state.regfile.get_mult_res_word(0) == 0x40800000  # 4.0


def test_dstructures_are_encoded_decoded_and_checked():
    state = state_of("2026.08")
    state.set_cr_dstructure(64, Partition.P4, PadMode.NEG_INF)
    assert crs(state, 15) == [64 | 4 << 8 | 2 << 13]
    assert state.get_cr_dstructure() == DStructureConfig(64, Partition.P4, PadMode.NEG_INF)
    state.set_cr_dstructure(partition=2)
    assert tuple(state.get_dstructure_for(15)) == (128, Partition.P2)
    assert state.get_cr_dstructure().pad_mode is PadMode.ZERO
    assert encode_dstructure(valid_elements=257, partition=16, pad_mode=1) == 0x3001
    assert decode_dstructure(0xFFFF3001 & ~0x4000).to_register_value() == 0x3001
    for wrong in ({"partition": 3}, {"pad_mode": 3}):
        with pytest.raises(ValueError, match="3"):
            encode_dstructure(valid_elements=1, **wrong)


def test_moves_between_xmem_and_registers():
    state = state_of("2026.03")
    state.xmem.write_address(5, ROW)
    state.load_r_reg_from_xmem(5, 1)
    state.store_r_reg_to_xmem(1000, 1)
    state.load_r_cyclic_from_xmem(1000)
    state.load_r_mask_from_xmem(1000)
    assert state.regfile.get_r_cyclic() == ROW + bytes(384)
    assert state.regfile.get_r_mask() == ROW
    state.regfile.set_r_acc_bytes(ROW * 4)
    state.store_acc_to_xmem(2000)
    assert state.xmem[2000:2513] == ROW * 4 + b"\0"


def test_snapshot_and_dict():
    state = state_of("2026.03")
    state.regfile.set_lr(1, 5)
    snapshot = state.snapshot_regfile()
    state.regfile.set_lr(1, 6)
    state.program_counter = 1024
    assert (snapshot.get_lr(1), state.is_halted) == (5, True)
    assert state.to_dict() == {"program_counter": 1024, "regfile": state.regfile.to_dict()}


def test_instruction_memory_is_a_list_of_cells():
    assert IpuState().inst_mem == [None] * 1024
    state = loaded("set lr1 1;; incr lr1 2;; bkpt;;")
    assert [cell is not None for cell in state.inst_mem[:4]] == [True, True, True, False]
    state.inst_mem[0] = None
    assert (run_until_complete(state), state.regfile.get_lr(1)) == (3, 2)
    state.inst_mem, state.program_counter = [None] * 1024, 0
    assert run_until_complete(state) == 1024


def test_loading_keeps_later_cells_and_the_program_counter():
    state = loaded("INC lr1 1;; INC lr1 2;; BKPT;;")
    assert run_until_complete(state) == 3
    loaded("INC lr1 10;;", state)
    assert run_until_complete(state) == 0
    state.program_counter = 0
    assert (run_until_complete(state), state.regfile.get_lr(1)) == (3, 15)


def test_the_size_of_a_program():
    state = IpuState()
    load_program(state, [])
    assert state.isa is None
    with pytest.raises(ValueError, match="1025 bundles"):
        load_program(state, [state_of("2026.08").inst_mem[0]] * 1025)


def test_stats_add_up_over_runs():
    state = loaded(
        """LDR_MULT_REG r0 lr0 cr0; MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD;;
        ACC.ADD; STR_ACC_REG lr0 cr0; STR_POST_AAQ_REG lr0 cr0;; NOP;; BKPT;;"""
    )
    stats = state.stats
    assert (stats.mult_utilization, stats.acc_utilization) == (0.0, 0.0)
    run_until_complete(state)
    assert stats.format_summary() == (
        "=== Run summary ===\n"
        "Total cycles:               4\n"
        "Mult active:                1  (25.0%)\n"
        "Acc  active:                2  (50.0%)\n"
        "XMEM reads:                 1\n"
        "XMEM writes:                2\n"
        "XMEM accesses:              3"
    )
    state.program_counter = 1
    run_until_complete(state)
    assert state.stats == RunStats(3, 1, 3, 1, 4)
    state.stats, state.program_counter = RunStats(), 1
    run_until_complete(state)
    assert state.stats == RunStats(3, 0, 1, 0, 2)


def test_row_metadata_and_fixed_crs_follow_the_revision():
    state = loaded(HALTS["2026.10"])
    state.set_row_meta(3, 0x17F)
    assert (state.row_meta(3), state.flags) == (0x17F, set())
    for wrong in (lambda: state.row_meta(-1), lambda: state.set_row_meta(0, 1 << 16)):
        with pytest.raises(ValueError, match="row"):
            wrong()
    with pytest.raises(ValueError, match="fixed"):
        state.regfile.set_cr(1, 2)
    with pytest.raises(ValueError, match="no metadata"):
        state_of("2026.08").row_meta(0)
