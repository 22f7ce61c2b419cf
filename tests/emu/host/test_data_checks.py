"""Arrays and files that the host API would store, and that the program would misread."""

import array
import warnings

import ml_dtypes
import numpy as np
import pytest

import ipu_emu
import ipu_lang
from ipu_emu.emulator import load_binary_to_xmem, load_fp32_as_fp8_to_xmem, run_until_complete
from ipu_emu.ipu_state import IpuState

HALT = ipu_lang.assemble("BKPT;;")
WRITERS = {
    "write_address": lambda state, data: state.xmem.write_address(0, data),
    "load_array_to": lambda state, data: state.xmem.load_array_to(data, 0),
    "load_matrix_to": lambda state, data: state.xmem.load_matrix_to(data, 1, data.nbytes, 0),
    "slice": lambda state, data: state.xmem.__setitem__(slice(data.nbytes), data),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("dtype", ["f2", "f8", "i8", "u8", "?", "c8", "U2", "S2", "i4,f4"])
def test_a_type_that_no_mode_reads_is_stored_with_a_warning(write, dtype):
    state, data = IpuState(), np.ones(4, dtype)
    with pytest.warns(UserWarning, match="no mode reads .*astype") as caught:
        write(state, data)
    assert [warning.filename for warning in caught] == [__file__]
    assert state.xmem.read_address(0, data.nbytes) == data.tobytes()


@pytest.mark.parametrize(
    "write",
    [
        *WRITERS.values(),
        lambda state, data: state.xmem.write_address(0, memoryview(data)),
        lambda state, data: state.machine.write(0, data),
        lambda state, data: state.regfile.set_r(0, data),
        lambda state, data: ipu_emu.run(HALT, xmem={0: data}),
    ],
)
@pytest.mark.parametrize("dtype", [object, [("field", object)]])
def test_an_object_array_is_refused(write, dtype):
    state = IpuState()
    with pytest.raises(TypeError, match="Python objects"):
        write(state, np.ones(16, dtype))
    assert not any(state.xmem.read_address(0, 128))


@pytest.mark.parametrize(
    ("mode", "data", "message"),
    [
        ("fp32", np.ones(128, np.float16), "no mode reads float16"),
        ("fp32", array.array("d", [1.0]), "no mode reads float64"),
        (
            "fp32",
            np.ones(128, np.int32),
            "holds int32, but the mode is `fp32`; use the mode `int32`",
        ),
        ("int8", np.ones(128, np.float32), "holds float32, but the mode is `int8`"),
        ("fp8_e4m3", np.ones(128, np.float32), "holds float32"),
        ("fp32", memoryview(np.ones(128, ">f4")), "big-endian"),
        ("fp32", np.ones(128, ml_dtypes.float8_e5m2), "holds float8_e5m2"),
        ("fp32", b"1.0\n2.0\n", "is text"),
    ],
)
def test_run_warns_about_data_that_does_not_suit_the_mode(mode, data, message):
    with pytest.warns(UserWarning, match=message) as caught:
        ipu_emu.run(HALT, mode, xmem={0: data})
    assert [warning.filename for warning in caught] == [__file__]


def test_the_mode_may_be_set_after_the_data():
    state = IpuState()
    with warnings.catch_warnings(action="error"):
        state.xmem.write_address(0, np.asfortranarray(np.ones((2, 128), ">f4")))
        state.xmem.write_address(1024, np.ones(16, np.uint64))
        state.load(HALT)
        state.machine.set_mode("fp32")
        run_until_complete(state)
    assert state.xmem.read_address(0, 4) == np.float32(1).tobytes()


def test_the_file_loaders_recognise_other_formats(tmp_path):
    np.save(path := tmp_path / "x.npy", np.ones(128, np.float32))
    with pytest.warns(UserWarning, match="x.npy is a NumPy array file"):
        assert load_binary_to_xmem(IpuState(), path, 0, 128) == 5
    path.write_bytes(b"1.5\n2.5\n")
    with pytest.warns(UserWarning, match="is text"):
        assert load_fp32_as_fp8_to_xmem(IpuState(), path, 0) == 2


def test_a_matrix_whose_columns_are_not_bytes_gets_a_warning():
    with pytest.warns(UserWarning, match="`cols` counts bytes"):
        IpuState().xmem.load_matrix_to(np.ones((2, 128), np.float32), 2, 128, 0)
