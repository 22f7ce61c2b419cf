"""The host API encodes for the state's revision, also one that the first program decides."""

import numpy as np
import pytest

import ipu_lang
from ipu_emu.emulator import load_fp32_as_fp8_to_xmem, run_until_complete
from ipu_emu.ipu_config import DStructureConfig, PadMode, Partition, encode_dstructure
from ipu_emu.ipu_math import DType
from ipu_emu.ipu_state import IpuState
from ipu_lang.isa.formats import nx8
from ipu_lang.isa.operands import pack

PROGRAMS = {
    "2026.03": "bkpt;;",
    "2026.08": "BKPT;;",
    "2026.10": "AGG.SUM.FIRST lr0 cr15.L;; HALT;;",
}


def load(state, isa):
    state.load(ipu_lang.assemble(PROGRAMS[isa], isa=isa))


@pytest.fixture(params=["given", "learnt"])
def set_up(request):
    def build(isa, change):
        state = IpuState(isa=isa if request.param == "given" else None)
        change(state)
        load(state, isa)
        return state

    return build


@pytest.mark.parametrize(
    ("isa", "arguments", "word", "valid"),
    [
        ("2026.08", (128,), 0x80, 128),
        ("2026.08", (16, 4, 2), 0x4410, 16),
        ("2026.10", (128,), 0x1080, 128),
        ("2026.10", (5,), 0x1005, 5),
        ("2026.10", (16, 4, 2), 0x4A10, 16),
        ("2026.10", (128, 8, 0), 0x8310, 16),
    ],
)
def test_a_dstructure_has_the_revisions_layout(set_up, isa, arguments, word, valid):
    state = set_up(isa, lambda state: state.set_cr_dstructure(*arguments))
    assert state.regfile.get_cr(15) == word
    assert state.get_cr_dstructure() == DStructureConfig(valid, *arguments[1:])
    assert state.get_cr_dstructure().to_register_value() == word
    run_until_complete(state)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((8, 16), "at most 8"), ((33, 4), "0 to 32, not 33"), ((129,), "0 to 128, not 129")],
)
def test_an_illegal_dstructure_is_refused(set_up, arguments, message):
    with pytest.raises(ValueError, match=message):
        set_up("2026.10", lambda state: state.set_cr_dstructure(*arguments))


def test_valid_groups_survive_decoding():
    state = IpuState(isa="2026.10")
    word = encode_dstructure(valid_elements=7, partition=4, valid_groups=3, isa="2026.10")
    state.regfile.set_cr(3, word)
    assert state.get_dstructure_for(3) == DStructureConfig(7, Partition.P4, PadMode.ZERO, 3)
    assert state.get_dstructure_for(3).to_register_value() == word == 0x3207


def test_a_dstructure_does_not_overwrite_the_mode_cr(set_up):
    with pytest.warns(Warning, match="2026.03 has no dstructure"):
        state = set_up("2026.03", lambda state: state.set_cr_dstructure(64))
    assert state.regfile.get_cr(15) == 0
    with pytest.raises(ValueError, match="has no dstructure"):
        state.get_cr_dstructure()


def test_the_mode_cr_does_not_become_a_dstructure(monkeypatch):
    monkeypatch.setenv("IPU_ISA", "2026.03")
    state = IpuState(dtype=DType.FP8_E5M2)
    load(state, "2026.08")
    assert (state.machine.mode.name, state.regfile.get_cr(15)) == ("fp8_e5m2", 128)


def test_a_later_write_to_the_cr_wins(set_up):
    def change(state):
        state.set_cr_dstructure(64)
        state.regfile.set_cr(15, 0x1003)

    assert set_up("2026.10", change).regfile.get_cr(15) == 0x1003


@pytest.mark.parametrize("isa", ["2026.03", "2026.08"])
@pytest.mark.parametrize("dtype", [DType.E4, DType.FP8_E4M3, DType.E5, DType.FP8_E5M2])
def test_fp8_data_gets_the_codes_of_the_revision_that_is_learnt(isa, dtype, tmp_path):
    np.float32([1e9, 1e9, 1.07, 300, -1e9, np.nan, np.inf, 1e9]).tofile(tmp_path / "x.bin")
    stored = []
    for state in (IpuState(isa=isa), IpuState()):
        load_fp32_as_fp8_to_xmem(state, tmp_path / "x.bin", 128, dtype)
        state.xmem.write_address(127, b"ab")
        state.xmem.write_address(135, b"cd")
        load(state, isa)
        stored.append(state.xmem.read_address(120, 24))
    assert stored[0] == stored[1]


def test_pack_checks_its_fields():
    fields = {"width": 8, "exponent_bits": 4, "sign_bits": 1}
    assert pack(nx8.QF_LAYOUT, **fields, dynamic=1) == 0x1148
    with pytest.raises(ValueError, match="dynamic must be from 0 to 15, not 16"):
        pack(nx8.QF_LAYOUT, **fields, dynamic=16)
    with pytest.raises(ValueError, match="the fields are"):
        pack(nx8.QF_LAYOUT, **fields)
