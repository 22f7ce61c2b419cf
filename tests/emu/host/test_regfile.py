import numpy as np
import pytest

from ipu_emu.emulator import run_until_complete
from ipu_emu.ipu_state import IpuState
from ipu_emu.regfile import RegFile
from tests.emu.host.states import loaded, state_of

NAMES = "r r_cyclic r_mask r_acc aaq aaq_result lr cr mult_res mem_bypass".split()  # noqa: SIM905


def pattern(size):
    return bytes(index % 251 for index in range(size))


@pytest.mark.parametrize("make", [RegFile, lambda: state_of("2026.03").regfile])
def test_names_and_dict(make):
    regfile = make()
    regfile.set_aaq(3, -1)
    regfile.set_r(1, b"\xab" * 128)
    plain = regfile.to_dict()
    assert regfile.register_names == list(plain) == NAMES
    assert (plain["aaq"], plain["lr"], plain["cr"]) == ([0, 0, 0, 0xFFFFFFFF], [0] * 16, [0] * 16)
    assert (plain["r"], plain["r_mask"]) == (["00" * 128, "ab" * 128], "00" * 128)


@pytest.mark.parametrize(("name", "count"), [("lr", 16), ("cr", 16), ("aaq", 4)])
def test_scalar_registers_wrap_and_check_their_index(name, count):
    regfile = RegFile()
    get, put = (getattr(regfile, f"{verb}_{name}") for verb in ("get", "set"))
    for index in range(count):
        put(index=index, value=np.int64(-1 - index))
        assert get(index) == regfile.get_scalar(name, index) == 0xFFFFFFFF - index
    regfile.set_scalar(name, 0, 2**32 + 5)
    assert get(0) == 5
    for index in (-1, count):
        with pytest.raises(AssertionError):
            get(index)
        with pytest.raises(AssertionError):
            put(index, 0)


def test_fixed_crs_drop_writes_quietly():
    regfile = state_of("2026.08").regfile
    for index in (0, 1, 2):
        regfile.set_cr(index, -2)
    assert [regfile.get_cr(index) for index in (0, 1, 2)] == [0, 1, 0xFFFFFFFE]


@pytest.mark.parametrize(
    ("accessor", "name", "size"),
    [
        ("r_cyclic", "rcyclic", 512),
        ("r_mask", "rmask", 128),
        ("aaq_result", "aaq_result", 128),
        ("mem_bypass", "mem_bypass", 128),
        ("r_acc_bytes", "acc", 512),
        ("mult_res_bytes", "mult_res", 512),
        ("post_aaq_reg", "post_aaq_reg", 512),
        ("r_cyclic_wide_debug", "r_cyclic_wide_debug", 2048),
    ],
)
@pytest.mark.parametrize("isa", ["2026.03", "2026.08"])
def test_whole_registers_are_copied_and_check_their_size(isa, accessor, name, size):
    regfile = state_of(isa).regfile
    get, put = (getattr(regfile, f"{verb}_{accessor}") for verb in ("get", "set"))
    put(pattern(size))
    copy = get()
    assert (type(copy), copy) == (bytearray, pattern(size))
    copy[1] = 99
    assert regfile.raw(name) == regfile.get_register_bytes(name) == pattern(size)
    with pytest.raises(AssertionError):
        put(bytes(size - 1))


def test_r_has_two_elements():
    regfile = RegFile()
    regfile.set_register_bytes("r0", 1, pattern(128))
    assert (regfile.get_r(0), regfile.get_r(1)) == (bytes(128), pattern(128))
    assert regfile.raw("r1") is regfile.raw("r")
    assert regfile.raw("r") == bytes(128) + pattern(128)
    with pytest.raises(AssertionError):
        regfile.get_r(2)
    with pytest.raises(KeyError):
        regfile.raw("rq4")


def test_the_ring_wraps_at_any_alignment():
    regfile = RegFile()
    regfile.set_r_cyclic_at(512 + 510, b"abcd")
    assert regfile.get_r_cyclic() == b"cd" + bytes(508) + b"ab"
    assert regfile.get_r_cyclic_at(511, length=2) == b"bc"
    assert len(regfile.get_r_cyclic_at(500)) == 128


@pytest.mark.parametrize("name", ["r_acc", "mult_res"])
def test_lanes_are_read_and_written_as_words(name):
    regfile = RegFile()
    lanes = getattr(regfile, f"get_{name}_words")()
    getattr(regfile, f"set_{name}_word")(127, -2)
    lanes[1] = 7
    assert (lanes.dtype, lanes.shape, lanes[127]) == (np.uint32, (128,), 0xFFFFFFFE)
    assert getattr(regfile, f"get_{name}_word")(1) == 7
    with pytest.raises(AssertionError):
        getattr(regfile, f"get_{name}_word")(128)


def test_raw_bytes_are_the_machine_s():
    state = loaded("SET lr1 cr2; ACC.ADD; BKPT;;")
    lrs, acc = state.regfile.raw("lr"), state.regfile.raw("r_acc")
    state.regfile.raw("cr")[8] = 3
    state.regfile.raw("mult_res")[:4] = b"\x05\0\0\0"
    run_until_complete(state)
    assert (lrs[4], acc[0]) == (3, 5)


def test_wide_registers_are_apart_from_the_narrow_ones():
    source = "LDR_MULT_REG r1 lr0 cr0;; LDR_CYCLIC_MULT_REG lr0 cr0 lr0; BKPT;;"
    state = loaded(source, IpuState(wide_vector_debug=True))
    state.xmem.write_address(0, pattern(512))
    run_until_complete(state)
    assert state.regfile.get_r(1) == bytes(128)
    assert state.regfile.get_r_wide_debug(1) == state.register("r1") == pattern(512)
    assert state.regfile.get_r_cyclic_wide_debug_at(0, 512) == pattern(512)


def test_a_snapshot_is_independent():
    regfile = RegFile()
    regfile.set_cr(0, 4)
    regfile.set_r_mask(pattern(128))
    copy = regfile.snapshot()
    assert copy.to_dict() == regfile.to_dict()
    copy.set_cr(0, 5)
    copy.raw("r_mask")[0] = 9
    assert (regfile.get_cr(0), copy.get_cr(0), regfile.get_r_mask()) == (4, 5, pattern(128))
