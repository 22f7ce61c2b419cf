import numpy as np
import pytest

from ipu_emu.cases.regions import read_region, store_region
from ipu_emu.core.machine import Machine
from ipu_lang.diagnostics import DiagnosticError
from ipu_lang.isa import REVISIONS
from ipu_lang.project import CaseError, case_from_mapping


def stored(folder, isa, mode, file="x.npy", **keys):
    entry = {"file": file, "address": 3, "dtype": "fp8", **keys}
    [region] = case_from_mapping({"load": [entry]}, folder).load
    machine = Machine(REVISIONS[isa], mode)
    store_region(machine, region)
    return read_region(machine, region).tolist()


@pytest.mark.parametrize(
    ("isa", "mode", "codes"),
    [
        ("2026.03", "fp8_e4m3", [[0x38, 0xC0], [0x39, 0x7F]]),
        ("2026.08", "fp8_e4m3", [[0x38, 0xC0], [0x39, 0x79]]),
        ("2026.08", "fp8_e3", [[0x30, 0xC0], [0x32, 0x71]]),
    ],
)
def test_an_array_is_rounded_to_the_mode_s_format(tmp_path, isa, mode, codes):
    np.save(tmp_path / "x.npy", [[1, -2], [1.1, np.nan]])
    assert stored(tmp_path, isa, mode, shape=[2, 2]) == codes


def test_raw_bytes_are_codes(tmp_path):
    (tmp_path / "x.bin").write_bytes(b"\x01\xff")
    assert stored(tmp_path, "2026.08", "fp8_e7", "x.bin") == [1, 255]


@pytest.mark.parametrize(
    ("mode", "keys", "problem"),
    [
        ("fp8_e4m3", {}, r"element \[1\] is 300, and `fp8_e4m3` ends at 240"),
        ("int8", {}, "the mode is `int8`"),
        ("fp32", {}, "the mode is `fp32`"),
        ("fp8_e7", {"format": "fp32", "address": 0}, "a `format` is for floats"),
    ],
)
def test_an_invalid_fp8_region_is_refused(tmp_path, mode, keys, problem):
    np.save(tmp_path / "x.npy", [1, 300])
    with pytest.raises((DiagnosticError, CaseError), match=problem):
        stored(tmp_path, "2026.08", mode, **keys)
