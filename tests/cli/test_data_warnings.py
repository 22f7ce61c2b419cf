"""Data files that load, but that the program would misread."""

import gzip
import io
import pickle

import numpy as np
import pytest

from ipu_emu.core import data_checks
from ipu_emu.ipu_math import DType, fp32_to_fp8_bytes

X = np.arange(256, dtype=np.float32).reshape(2, 128)
HALT = "BKPT;;"
MASKED = "LDR_MULT_MASK_REG lr0 cr0;; BKPT;;"


def npz():
    np.savez(buffer := io.BytesIO(), x=X)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("dtype", "flags", "remedy"),
    [
        ("int32", "--mode fp32", 'use the mode `int32`, or convert it with `dtype = "float32"`'),
        (">i4", "--mode fp32", "use the mode `int32`"),
        ("int8", "--mode fp32", "use the mode `int8`"),
        ("int16", "--mode int8", 'convert it with `dtype = "int8"`'),
        ("float32", "", "use the mode `fp32`"),
        ("float32", "--mode fp8_e4m3", '`dtype = "fp8"`'),
        ("float32", "--isa 2026.10", "a `format` such as `e4`"),
        ("int32", "--isa 2026.03 --cr 15=1", "the mode is `fp8_e4m3`"),
    ],
)
def test_an_input_of_another_type_gets_a_warning(ipu, folder, dtype, flags, remedy):
    array = X.astype(np.int32).astype(dtype)
    program = "HALT;;" if "2026.10" in flags else "bkpt;;" if "2026.03" in flags else HALT
    ipu.write({"k.asm": program, "x.npy": array})
    error = ipu(f"run k.asm {flags} --load x.npy@0 --dump out.bin@x").stderr
    assert f"warning[data]: x.npy: it holds {array.dtype.name}, but the mode is" in error
    assert remedy in error
    assert (folder / "out.bin").read_bytes() == array.astype(array.dtype.name).tobytes()


def test_a_golden_of_another_type_gets_a_warning_though_it_matches(ipu):
    ipu.write({"k.asm": HALT, "y.npy": np.zeros(128, np.int32)})
    assert "y.npy: it holds int32" in ipu("run k.asm --mode fp32 --expect y.npy@0").stderr


@pytest.mark.parametrize(
    ("program", "array", "flags"),
    [
        (HALT, X.astype(np.int32), "--mode int8 --load x.npy@0 --expect x.npy@0"),
        (HALT, X.astype(np.int32), "--mode fp32 --load x.npy@0:float32"),
        (HALT, X.astype(np.int32), "--mode fp32 --load x.npy@0:int32"),
        (HALT, X.astype(np.uint8), "--mode fp32 --load x.npy@0"),
        (HALT, np.ones(32, np.uint32), "--mode fp32 --load x.npy@0"),
        (HALT, 0 * X, "--mode fp8_e4m3 --expect x.npy@0"),
        (HALT, np.zeros(128, np.int8), "--mode fp32 --expect x.npy@0"),
        (HALT, np.asfortranarray(X.astype(">f4")), "--mode fp32 --load x.npy@0"),
        (MASKED, np.full(128, -1, np.int8), "--mode fp32 --load x.npy@0"),
        (MASKED, X.astype(np.uint32), "--mode fp32 --load x.npy@0"),
    ],
)
def test_legitimate_data_gets_no_warning(ipu, program, array, flags):
    ipu.write({"k.asm": program, "x.npy": array})
    assert "[data]" not in ipu(f"run k.asm {flags}").stderr


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.dat", b"1.0 2.5 -3e-2 4", "text"),
        ("x.dat", b"x;y\r\n1,5;2,5\r\n3,5;4,5", "text"),
        ("x.dat", "1 2\r\n3 4\r\n".encode("utf-16"), "text"),
        ("x.dat", "# mesuré\n1 2\n3 4\n".encode("latin-1"), "text"),
        ("x.hex", X.tobytes().hex().encode(), "text"),
        ("x.hex", b":10010000214601360121470136007EFE09D2190140\n", "text"),
        ("x.mem", b"@0\n3f800000\n40000000\n", "text"),
        ("x.bin", b"[1, 2, 3]", "text"),
        ("x", "1\n2\n".encode("utf-8-sig"), "text"),
        ("x.bin", npz(), "a zip archive"),
        ("x.gz", gzip.compress(X.tobytes()), "compressed"),
        ("x.bin", pickle.dumps(X), "a pickle"),
    ],
    ids=range(12),
)
def test_a_file_that_is_not_raw_data_gets_a_warning(ipu, folder, name, content, cause):
    ipu.write({"k.asm": HALT, name: content})
    error = ipu(f"run k.asm --load {name}@0 --dump out.bin@x").stderr
    assert f"warning[data]: {name}: it is {cause}" in error
    assert (folder / "out.bin").read_bytes() == content


def test_printable_codes_are_not_taken_for_text():
    rng = np.random.default_rng(0)
    samples = [bytes([byte]) * 128 for byte in range(256)] + [bytes(range(32, 127))]
    for low, high in [(0, 1), (0, 8), (0.125, 2), (0.5, 1), (1, 2), (-1, 1)] * 50:
        for dtype in (DType.E4, DType.E5):
            samples.append(fp32_to_fp8_bytes(rng.uniform(low, high, 128), dtype))
    assert [sample for sample in samples if data_checks.file_format(sample)] == []


def test_a_missing_file_names_the_script_that_may_write_it(ipu):
    toml = '[[case]]\nname = "a"\nprogram = "k.asm"\nload = [{ file = "d/x.npy", address = 0 }]'
    ipu.write({"k.asm": HALT, "ipu.toml": toml})
    assert "may generate it" not in ipu("run k.asm", status=1).stderr
    ipu.write({"prepare.py": ""})
    assert "`prepare.py`, beside ipu.toml, may generate it" in ipu("run k.asm", status=1).stderr


def test_the_pytest_fixture_warns(ipu, folder, run_kernel):
    ipu.write({"k.asm": HALT})
    with pytest.warns(UserWarning, match="it holds int32, but the mode is `fp32`"):
        run_kernel(folder / "k.asm", {0: X.astype(np.int32)}, mode="fp32")
