import numpy as np
import pytest

from ipu_emu import xmem as module
from ipu_emu.xmem import XMem, align_addr, words_needed_for_bytes
from tests.emu.host.states import state_of


def test_size_constants_and_alignment_match_the_reference():
    assert module.XMEM_SIZE_BYTES == XMem().size == len(XMem()) == 8388608
    assert (module.XMEM_WIDTH_BYTES, module.XMEM_DEPTH_WORDS) == (128, 16384)
    assert [align_addr(n) for n in (0, 1, 128, 129)] == [0, 128, 128, 256]
    assert [words_needed_for_bytes(n) for n in (0, 1, 128, 129)] == [0, 1, 1, 2]


@pytest.mark.parametrize("isa", ["2026.03", "2026.08"])
def test_an_access_lies_wholly_inside(isa):
    xmem = state_of(isa).xmem
    end = xmem.size
    xmem.write_address(end - 3, bytearray(b"abc"))
    for address in (end - 2, -1):
        with pytest.raises(ValueError, match="out of bounds"):
            xmem.write_address(address, b"xyz")
        with pytest.raises(ValueError, match="out of bounds"):
            xmem.read_address(address, 3)
    data = xmem.read_address(end - 3, 3)
    assert (type(data), data) == (bytearray, b"abc")


def test_the_accepted_kinds_of_data_are_written():
    xmem = XMem()
    xmem.load_array_to([1, 2], 0)
    xmem.write_address(np.int64(2), np.array([[3, 5], [4, 6]], ">u2").T)
    assert xmem[:10] == bytes([1, 2, 3, 0, 4, 0, 5, 0, 6, 0])
    with pytest.raises(TypeError, match="not the number 4"):
        xmem.write_address(0, 4)


def test_xmem_is_indexed_as_a_bytearray():
    xmem = XMem()
    xmem[-1], xmem[0:3], xmem[4:8:2] = 9, b"abc", b"de"
    assert (xmem[xmem.size - 1], xmem[0:7]) == (9, b"abc\0d\0e")
    with pytest.raises(ValueError, match="cannot replace"):
        xmem[0:3] = b"ab"
    with pytest.raises(IndexError):
        xmem[xmem.size] = 0
    xmem.clear()
    assert xmem[:] == bytes(xmem.size)


def test_matrix_rows_start_at_aligned_offsets():
    xmem = XMem()
    xmem.load_matrix_to(b"a" * 100 + b"b" * 100, 2, 100, 1)
    assert xmem[0:230] == b"\0" + b"a" * 100 + bytes(28) + b"b" * 100 + b"\0"
    with pytest.warns(UserWarning, match="overwrite"):
        xmem.load_matrix_to(b"aabbcc", 3, 2, 0)
    assert xmem[128:130] == b"cc"
