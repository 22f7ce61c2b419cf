"""The `snr` tolerance, and what a mismatch says about QFs."""

import json

import numpy as np
import pytest

from ipu_emu import nx8
from ipu_emu.core.quantization import snr

# y = x, through a scratch row. The multiplies read cr4.L and cr5.L, the stores cr4.H and cr5.H.
COPY = """\
    LD.MULT.CYCLIC lr0 cr0 lr0;;
    MULT.RC.VE lr0 cr1 0 lr0 cr15.L cr4.L; ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE identity cr15.L cr4.H cr1 lr0;;
    LD.MULT r1 lr0 cr1; INC lr1 128;;
    MULT.VE lr1 cr1 0 lr0 cr15.L cr5.L; ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE identity cr15.L cr5.H cr2 lr0; HALT;;
"""
CASE = """\
[[case]]
program = "k.asm"
format = "e4"
cr = {{ 2 = 2, 4 = 0x01480148, 5 = 0x01480148 }}
load = [{{ file = "x.npy", address = 0 }}]
expect = [{{ file = "y.npy", address = 256, {} }}]
"""
X = np.random.default_rng(0).standard_normal(128).astype(np.float32)


def write(ipu, tolerance, y=X):
    ipu.write({"k.asm": COPY, "ipu.toml": CASE.format(tolerance), "x.npy": X, "y.npy": y})


@pytest.mark.parametrize(
    ("registers", "note"),
    [
        ("4=0x01480128", "k.asm:2 reads `x` as e2, the QF in cr4.L, but the case has it in e4"),
        (
            "4=0x11080148",
            "k.asm:5 reads rows as e4, the QF in cr5.L, but k.asm:3 stored them as dyn",
        ),
        (
            "5=0x00380148",
            "k.asm:6 stores `y` as s0e3w8, the QF in cr5.H, but the case has it in e4",
        ),
    ],
)
def test_a_mismatch_names_the_qf_that_disagrees(ipu, registers, note):
    write(ipu, "ulps = 1")
    errors = ipu(f"run k.asm --cr {registers}", status=1).stderr
    assert note in errors
    assert errors.count("the QF in") == 1


def test_formats_that_differ_but_agree_are_not_mentioned(ipu):
    write(ipu, "ulps = 1", -X)
    assert "QF" not in ipu("run k.asm --cr 4=0x01280148 --cr 5=0x01480128", status=1).stderr


def test_an_snr_is_measured_against_the_unrounded_golden(ipu):
    ratio = snr(nx8.decode(*nx8.encode(X)), X)
    write(ipu, f"snr = {ratio - 0.01}")
    assert f"{ratio:.1f} dB" in ipu("run k.asm").stdout
    stores = json.loads(ipu("profile k.asm --precision --json").stdout)["precision"]["stores"]
    assert stores[-1]["snr"] == pytest.approx(ratio)
    write(ipu, f"snr = {ratio + 0.01}")
    assert f"the SNR is {ratio:.1f} dB, below" in ipu("run k.asm", status=1).stderr


def test_a_missed_snr_shows_the_worst_element_first(ipu):
    write(ipu, "snr = 20", X + 3 * (np.arange(128) == 99) + (np.arange(128) == 4))
    assert "stored y[99]" in ipu("run k.asm", status=1).stderr


def test_other_tolerances_hold_beside_an_snr(ipu):
    y = X + (np.arange(128) == 99)
    write(ipu, "snr = 10", y)
    ipu("run k.asm")
    write(ipu, "snr = 10, atol = 0.5", y)
    assert "1 of 128 elements differ" in ipu("run k.asm", status=1).stderr


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_snr_does_not_excuse_a_missing_nan_or_infinity(ipu, value):
    write(ipu, "snr = 10", np.where(np.arange(128) == 9, value, X).astype(np.float32))
    ipu.write({"ipu.toml": CASE.format("snr = 10").replace("e4", "fp32").replace("256", "1024")})
    assert "y[9]" in ipu("run k.asm --mode fp32", status=1).stderr
