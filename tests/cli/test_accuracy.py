"""The `snr` tolerance, and what a mismatch says about QFs."""

import numpy as np
import pytest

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
