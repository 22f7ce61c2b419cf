"""`ipu optimize`, `ipu equiv` and `-O`."""

import json

import numpy as np
import pytest

import ipu_lang
from ipu_lang.lints.optimizer_warnings import NOT_OPTIMIZED
from tests.lang.optimizer.test_optimize import SCALE

CASE = """
[[case]]
name = "{name}"
program = "k.asm"
mode = "fp32"
cr = {{ 2 = 0, 3 = 1, 4 = {output}, 5 = 8 }}
load = [{{ file = "x.npy", address = 0 }}]
"""
EXPECT = 'expect = [{ file = "y.npy", address = 0x4000 }]\n'
X = np.random.default_rng(0).uniform(1, 2, (9, 128)).astype(np.float32)
CHAINED = CASE.format(name="chained", output=2)
"""Each pass stores the row that the next one loads."""


@pytest.fixture(autouse=True)
def project(ipu):
    cases = CASE.format(name="apart", output=32) + EXPECT + CASE.format(name="in-place", output=1)
    ipu.write({"k.asm": SCALE, "ipu.toml": cases, "x.npy": X, "y.npy": X[1:] * X[0]})


def cycles(ipu, flags=""):
    return json.loads(ipu(f"run k.asm --json {flags}").stdout)["cycles"]


def test_the_result_is_reported_checked_and_written(ipu):
    assert ipu("optimize k.asm -o fast.asm").stdout.splitlines() == [
        "next  k.asm:5  6 -> 1 bundles a pass  at the bound",
        "proved    apart (52 -> 11 cycles) for all data",
        "proved    in-place (52 -> 11 cycles) for all data",
        "fast.asm: 10 -> 5 bundles",
    ]
    verdicts = json.loads(ipu("equiv k.asm fast.asm --json").stdout)
    assert [(v["case"], v["verdict"]) for v in verdicts] == [
        ("apart", "proved"),
        ("in-place", "proved"),
    ]


def test_an_earlier_result_is_replaced_but_an_include_is_not(ipu, folder):
    ipu.write({"k.asm": '{% include "part.asm" %}', "part.asm": SCALE})
    for _ in range(2):
        ipu("optimize k.asm -o fast.asm")
    assert "is an input" in ipu("optimize k.asm -o part.asm", 2).stderr
    assert (folder / "part.asm").read_text() == SCALE


def test_without_an_output_stdout_holds_only_the_assembly(ipu, folder):
    result = ipu("optimize k.asm")
    ipu("assemble k.asm -O -o k.bin")
    assert ipu_lang.assemble(result.stdout).binary == (folder / "k.bin").read_bytes()
    assert "at the bound" in result.stderr
    assert json.loads(ipu("optimize k.asm --json").stdout)["assembly"] == result.stdout


def test_machine_code_is_optimized_too(ipu):
    ipu("assemble k.asm -o k.bin")
    assert "6 -> 1 bundles a pass" in ipu("optimize k.bin -o fast.asm").stdout
    assert "proved" in ipu("equiv k.bin fast.asm --mode fp32 --cr 5=3 --cr 4=9").stdout


def test_a_case_that_breaks_the_assumption_is_explained_and_nothing_is_written(ipu, folder):
    ipu.write({"ipu.toml": CHAINED})
    said = ipu("optimize k.asm -o fast.asm", 1).stdout
    assert "the load at line 5 reads row 2, which the store at line 8 wrote earlier" in said
    assert "in row 3, lane 0" in said and said.count("stored at k.asm:8") == 2
    assert not (folder / "fast.asm").exists()
    assert "proved" in ipu("optimize k.asm -o fast.asm --may-alias").stdout
    ipu.write({"k.asm": "# ipu: may-alias\n" + SCALE})
    assert "proved" in ipu("equiv k.asm k.asm -O").stdout


def test_a_failed_optimized_run_names_the_broken_assumption(ipu):
    ipu.write({"ipu.toml": CHAINED + EXPECT})
    assert "--may-alias" in ipu("run k.asm -O", 1).stderr
    assert "--may-alias" not in ipu("run k.asm", 1).stderr


def test_the_setting_applies_everywhere_and_flags_override_it(ipu, folder):
    assert (cycles(ipu), cycles(ipu, "-O")) == (52, 11)
    assert "(11 cycles)" in ipu("test -O -j1").stdout
    ipu.write({"ipu.toml": "optimize = true\n" + (folder / "ipu.toml").read_text()})
    assert (cycles(ipu), cycles(ipu, "--no-optimize")) == (11, 52)
    assert len(ipu_lang.load_program("k.asm").words) == 5
    assert len(ipu_lang.assemble(SCALE, path="k.asm", optimize=False).words) == 10
    assert "(52 -> 11 cycles)" in ipu("optimize k.asm -o fast.asm").stdout


def test_a_fault_under_O_is_at_the_authors_line(ipu):
    fault = json.loads(ipu("run k.asm -O --cr 4=0xFFFFD --json", 1).stdout)["fault"]
    assert (fault["kind"], fault["line"]) == ("xmem-range", 8)


def test_a_comment_keeps_registers(ipu):
    ipu.write({"k.asm": "{# ipu: keep=lr1, r_acc #}\n" + SCALE})
    assert json.loads(ipu("run k.asm -O --json").stdout)["lr"][1] == 8
    ipu.write({"k.asm": "# ipu: keep=lr1,racc\n" + SCALE})
    said = ipu("run k.asm -O", 1).stderr
    assert "k.asm:1:17" in said and "`r_acc`" in said


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("optimize k.asm -o k.asm", "k.asm"),
        ("optimize k.asm -o k.bin", "ipu assemble -O"),
        ("optimize k.asm --keep lr16", "no register `lr16`"),
        ("equiv k.asm k.asm --keep acc", "no register `acc`"),
        ("equiv k.asm k.asm --case apar", "`apart`"),
        ("equiv k.asm old.asm", "give both a case"),
    ],
)
def test_a_wrong_call_is_refused(ipu, folder, line, problem):
    ipu.write({"old.asm": "BKPT;;"})
    assert problem in ipu(line, 2).stderr
    assert (folder / "k.asm").read_text() == SCALE


def test_a_computed_branch_leaves_the_program_as_it_is(ipu):
    source = NOT_OPTIMIZED.example
    ipu.write({"jump.asm": source})
    result = ipu("optimize jump.asm")
    assert "warning[not-optimized]" in result.stderr and "computed branch" in result.stderr
    assert ipu_lang.assemble(result.stdout) == ipu_lang.assemble(source)
    assert "computed" in ipu("explain not-optimized").stdout
    with pytest.warns(UserWarning, match="computed branch"):
        assert ipu_lang.assemble(source, optimize=True) == ipu_lang.assemble(source)


def test_a_difference_has_a_witness(ipu):
    ipu.write({"b.asm": "\n" + SCALE.replace("lr1 cr5", "lr1 cr1")})
    [verdict] = json.loads(ipu("equiv k.asm b.asm --case apart --json", 1).stdout)
    witness = verdict["witness"]
    assert (verdict["verdict"], witness["row"], witness["lane"]) == ("different", 33, 0)
    assert np.float32(witness["a"]["value"]) == X[2, 0] * X[0, 0]
    assert (witness["a"]["line"], witness["b"]["line"]) == (8, None)
