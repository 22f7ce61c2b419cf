"""Cases without data files: floats, expressions, rows, lists, seeded inputs and functions."""

import re

import numpy as np
import pytest

from ipu_emu.cases import build, prepare
from ipu_lang.project import case_from_mapping
from tests.conftest import ROOT

SCALE = """\
next:
    LD.MULT r0 lr1 cr2;;
    MULT.VE lr0 cr5 0 lr0 cr6.L cr6.H; ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE identity cr6.L cr6.H cr3 lr1;;
    INC lr1 1;;
    BLT.S lr1 cr4 next;;
    HALT;;
"""
MANUAL = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
CASES, FUNCTION, COMMAND = re.findall(
    r"```\w+\n(.*?)```", MANUAL.partition("### Cases without data files")[2], re.DOTALL
)[:3]
FILES = {"scale.asm": SCALE, "ipu.toml": CASES, "reference.py": FUNCTION}


def test_the_manuals_cases_pass_until_the_kernel_is_broken(ipu):
    ipu.write(FILES)
    ipu("check")
    report = ipu("test -j1").stdout
    assert "8 passed" in report and "scale[format=e4,rows=1,width=100]" in report
    assert "cr5 = 0.01 is rounded to 0.0100097656 in `nx8`" in report
    runs = ipu(COMMAND.removeprefix("ipu ").replace("\\\n", "")).stdout
    assert runs.count("passed") == 4
    ipu("run scale.asm --param rows=2 --dump y.npy@y --dump row.npy@row=2:512:fp32")
    assert (np.load("y.npy")[0] == np.load("row.npy")[0, :100]).all()
    ipu.write({"scale.asm": SCALE.replace("identity", "relu")})
    assert "8 failed" in ipu("test -j1", status=1).stdout


@pytest.mark.parametrize(
    ("isa", "mode", "written", "word"),
    [
        ("2026.10", "fp32", "float(2)", 0x40000000),
        ("2026.10", "fp32", 2.0, 2),
        ("2026.10", "fp32", "1 / sqrt(n)", 0x3F000000),
        ("2026.10", "fp32", "n / 2", 2),
        ("2026.10", "nx8", -1.5, 0x117FA0),
        ("2026.10", "nx8", "halves(ds(30, 4), qf(e2))", 0x0128421E),
        ("2026.10", "nx8", "qf(1, 4)", 0x148),
        ("2026.08", "fp32", -3.0, 0xFFFFFFFD),
        ("2026.08", "fp32", "ds(100, 2, 1)", 0x2264),
        ("2026.08", "fp8_e4m3", -1.3, 0xBA),
        ("2026.03", "fp8_e4m3", "448.0", 0x7E),
    ],
)
def test_a_cr_is_encoded_for_its_mode(ipu, folder, isa, mode, written, word):
    ipu.write({"k.asm": "bkpt;;" if isa == "2026.03" else "NOP;;"})
    settings = {"program": "k.asm", "isa": isa, "mode": mode, "params": {"n": 4}}
    job = build(case_from_mapping({**settings, "cr": {2: written}}, folder))
    assert prepare(job).cr[2] == word


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.0 / width", "1 / width", "like `1.0`"),
        ("1.0 / width", "1.0 / widht", "did you mean `width`?"),
        ("1.0 / width", "1e60", "beyond the range"),
        ("ds(width)", "ds(width + 100)", "outside 0 to 128"),
        ("row = 0", 'row = "end(y)"', "listed later"),
        ("row = 0", "row = 0, address = 0", "exclude each other"),
        (', shape = ["rows", "width"]', "", "needs the key `shape`"),
        (", seed = 1", "", "needs the key `file`"),
        ("rows = [1, 4]", "rows = []", "make 0 cases"),
    ],
)
def test_check_finds_a_wrong_formula(ipu, old, new, message):
    ipu.write(FILES | {"ipu.toml": CASES.replace(old, new)})
    assert message in ipu("check", status=1).stdout


def test_a_function_names_what_it_needs(ipu):
    ipu.write(FILES | {"reference.py": FUNCTION.replace("x, width", "x, widht")})
    assert "did you mean `width`?" in ipu("run scale.asm", status=1).stderr
    assert "ran, not checked" in ipu("run scale.asm --no-hooks").stdout


def test_a_function_may_import_its_neighbour_when_it_is_called(ipu):
    late = "def scale(x, width):\n    import neighbour\n    return neighbour.scale(x, width)\n"
    ipu.write(FILES | {"reference.py": late, "neighbour.py": FUNCTION})
    assert ipu("run scale.asm").stdout.endswith("passed\n")


def test_an_input_may_be_computed_from_an_earlier_one(ipu, folder):
    ipu.write({"k.asm": "BKPT;;", "data.py": "def negated(x):\n    return -x\n"})
    load = [
        {"name": "x", "row": 0, "shape": [128], "fill": 3},
        {"name": "minus_x", "row": 1, "function": "data.py:negated"},
    ]
    job = build(case_from_mapping({"program": "k.asm", "mode": "int8", "load": load}, folder))
    assert np.frombuffer(prepare(job).read(128, 128), np.int8).tolist() == [-3] * 128


def test_seeded_data_takes_the_modes_type(ipu, folder):
    ipu.write({"k.asm": "BKPT;;"})
    entry = {"row": 2, "shape": [128], "range": [-3, 3]}
    job = build(case_from_mapping({"program": "k.asm", "mode": "int8", "load": [entry]}, folder))
    assert set(np.frombuffer(prepare(job).read(256, 128), np.int8)) == set(range(-3, 4))
