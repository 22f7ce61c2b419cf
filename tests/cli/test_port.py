"""`ipu port`: results, the files that it writes, and those that it leaves alone."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.porting import write_real_programs
from tests.cli import random_kernels
from tests.conftest import ROOT

FIXTURES = ROOT / "tests/fixtures"
SQUARE = """\
    LDR_CYCLIC_MULT_REG lr0 cr2 lr0;;  # café
    MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST;;
    ACTIVATE.QUANTIZE identity cr15; STR_POST_AAQ_REG lr0 cr3;;
    BKPT;;
"""
STALE_LANES = SQUARE.replace(
    "BKPT", "ACTIVATE.QUANTIZE identity cr4; STR_POST_AAQ_REG lr0 cr5;; BKPT"
)
HARNESS = """
import numpy as np
from ipu_apps.base import IpuApp

class App(IpuApp):
    def setup(self, state):
        state.wide_vector_debug = True
        state.xmem.write_address(0, np.arange(128, dtype="f4"))
        state.regfile.set_cr(3, 1)
        state.regfile.set_cr(15, 20)

    def teardown(self, state):
        pass
"""


def case(program="k.asm", more="", mode="fp32", cr="3 = 1"):
    return f'[[case]]\nprogram = "{program}"\nmode = "{mode}"\ncr = {{ {cr} }}\n{more}\n'


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def port(ipu, arguments=".", status=0):
    results = json.loads(ipu(f"port {arguments} --to 2026.10 --json", status).stdout)
    return {Path(result["file"]).name: result for result in results}


def test_kernels_in_every_style_port_as_checked_and_only_once(ipu, folder):
    shutil.copytree(FIXTURES / "porting", folder, dirs_exist_ok=True)
    assert {result["result"] for result in port(ipu).values()} == {"checked"}
    for name in contents(FIXTURES / "ported"):
        assert (folder / name).read_text("utf-8") == (FIXTURES / "ported" / name).read_text("utf-8")
    once = contents(folder)
    assert {result["result"] for result in port(ipu).values()} == {"up-to-date"}
    assert contents(folder) == once
    ipu("run branches.asm -D reduce=true")


def test_diff_prints_a_patch_and_writes_nothing(ipu, folder):
    ipu.write({"k.asm": SQUARE, "ipu.toml": case(cr="3 = 1, 15 = 16")})
    before = contents(folder)
    result = ipu("port k.asm --to 2026.10 --diff")
    assert result.stdout.startswith("--- k.asm") and "+    HALT;;" in result.stdout
    assert "+cr = { 3 = 1, 15 = 0x1010 }" in result.stdout
    assert "checked" in result.stderr and contents(folder) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_keeps_its_encoding_and_line_ends(ipu, folder, encoding):
    ipu.write({"k.asm": SQUARE, "saved.asm": SQUARE.replace("\n", "\r\n").encode(encoding)})
    port(ipu)
    clean = (folder / "k.asm").read_text("utf-8")
    assert (folder / "saved.asm").read_bytes() == clean.replace("\n", "\r\n").encode(encoding)


def test_a_kernel_that_differs_needs_work_and_is_written_only_with_partial(ipu, folder):
    ipu.write({"k.asm": STALE_LANES, "ipu.toml": case(cr="3 = 1, 4 = 16, 5 = 2")})
    before = contents(folder)
    result = port(ipu, status=1)["k.asm"]
    (found,) = result["notes"]
    assert (result["result"], found["line"]) == ("needs-work", 4)
    assert "row 2, lane 16" in found["message"] and "now stored as 0" in found["message"]
    assert contents(folder) == before
    assert port(ipu, ". --partial", status=1)["k.asm"]["written"]
    assert "HALT" in (folder / "k.asm").read_text("utf-8")


@pytest.mark.parametrize(("lanes", "result"), [(16, "checked"), (17, "needs-work")])
def test_padding_outside_the_declared_outputs_may_differ(ipu, lanes, result):
    expect = 'expect = [{ file = "y.npy", address = 1024, format = "fp32" }]'
    toml = case(more=expect, cr="3 = 1, 4 = 16, 5 = 2")
    ipu.write({"k.asm": STALE_LANES, "ipu.toml": toml, "y.npy": np.zeros(lanes, "f4")})
    assert port(ipu, status=None)["k.asm"]["result"] == result


def test_relu_becomes_exact_if_a_case_has_a_nan(ipu, folder):
    toml = case(more='load = [{ file = "x.npy", address = 0 }]')
    nans = np.full(128, np.nan, "f4")
    ipu.write({"k.asm": SQUARE.replace("identity", "relu"), "ipu.toml": toml, "x.npy": nans})
    assert port(ipu)["k.asm"]["result"] == "checked"
    assert "ACTIVATE.EXACT relu" in (folder / "k.asm").read_text("utf-8")


def test_a_missed_change_of_timing_is_never_checked(ipu, monkeypatch):
    monkeypatch.setattr("ipu_lang.porting.retiming.changed_reads", lambda *_: {})
    kernel = SQUARE.replace("ACC.ADD.FIRST", "INC lr1 1; AGG.SUM lr1 cr15")
    ipu.write({"k.asm": kernel, "ipu.toml": case()})
    assert port(ipu, status=1)["k.asm"]["cases"][0]["verdict"] == "different"


def test_an_8_bit_case_becomes_an_nx8_case_that_runs(ipu):
    kernel = SQUARE.replace("identity", "silu").replace("VS lr0", "VE lr0 cr4")
    ipu.write({"k.asm": kernel, "ipu.toml": case(mode="int8", cr="3 = 4, 4 = -3")})
    result = port(ipu)["k.asm"]
    assert result["result"] == "unchecked" and "int8" in result["reason"]
    assert "nx8" in ipu("run k.asm").output


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (case(mode="int32"), "no mode has 32-bit integers"),
        (case(more="options.quantize_output = true"), "has no `quantize_output`"),
        (case(mode="int8", cr="15 = 0x1080"), "cannot have its 16 groups"),
        (case(more="define = { scale = 0.5 }"), "the define `scale`"),
    ],
)
def test_a_case_with_no_successor_needs_work(ipu, toml, message):
    ipu.write({"k.asm": SQUARE, "ipu.toml": toml})
    assert message in ipu("port . --to 2026.10", status=1).stderr


@pytest.mark.parametrize(
    ("toml", "reason"),
    [
        ("", "it has no case"),
        (case(cr="3 = 99999"), "did not finish before the port"),
        (case(more='load = [{ file = "gone.npy", address = 0 }]'), "cannot run"),
    ],
)
def test_what_cannot_be_compared_is_unchecked(ipu, toml, reason):
    ipu.write({"k.asm": SQUARE, "ipu.toml": toml})
    result = port(ipu)["k.asm"]
    assert result["result"] == "unchecked" and reason in result["reason"] and result["written"]


def test_without_a_case_the_report_says_what_the_crs_must_hold(ipu):
    ipu.write({"k.asm": "SET lr1 cr7;;" + SQUARE.replace("cr15", "cr7")})
    output = ipu("port k.asm --to 2026.10").stdout
    assert "cr15.L: for the old cr7, a DS" in output and "cr15.H: the QF" in output


@pytest.mark.parametrize("writes_cr0", [False, True])
def test_the_new_crs_of_a_harness_are_printed(ipu, writes_cr0):
    harness = HARNESS.replace(
        "set_cr(3", "set_cr(0, 0); state.regfile.set_cr(3" if writes_cr0 else "set_cr(3"
    )
    ipu.write(
        {"k.asm": SQUARE, "h.py": harness, "ipu.toml": '[[case]]\nprogram = "k.asm"\napp = "h:App"'}
    )
    result = ipu("port k.asm --to 2026.10")
    assert result.stdout.startswith("checked") and "must set cr15 = 0x1014" in result.stdout
    assert ("the harness must change" in result.stderr) == writes_cr0
    ipu("run k.asm", status=int(writes_cr0))


def test_the_project_keeps_its_revision_until_the_last_program_is_ported(ipu, folder):
    toml = 'isa = "2026.08"\n' + case("a.asm") + case("b.asm")
    ipu.write({"a.asm": SQUARE, "b.asm": SQUARE, "ipu.toml": toml})
    for name, revision in (("a.asm", "2026.08"), ("b.asm", "2026.10")):
        port(ipu, name)
        assert revision in (folder / "ipu.toml").read_text("utf-8")
        ipu("check")


def test_a_shared_file_is_ported_with_all_its_includers_or_not_at_all(ipu, folder):
    program = '{% include "body.inc" %}\n'
    ipu.write({"a.asm": program, "b.asm": program, "body.inc": SQUARE})
    before = contents(folder)
    assert "b.asm includes this file too" in ipu("port a.asm --to 2026.10", status=1).stderr
    ipu.write({"b.asm": program + "MISTAKE;;"})
    ipu("port . --to 2026.10", status=1)
    ipu.write({"b.asm": program})
    assert contents(folder) == before
    assert set(port(ipu)) == {"a.asm", "b.asm", "body.inc"}
    ipu("check")


@pytest.mark.parametrize("error", [OSError(5, "Input/output error"), KeyboardInterrupt()])
def test_a_failed_write_leaves_every_file_as_it_was(ipu, folder, monkeypatch, error):
    ipu.write({"a.asm": SQUARE, "b.asm": SQUARE, "ipu.toml": case("a.asm", cr="3 = 1, 15 = 8")})
    before, replace, calls = contents(folder), Path.replace, []

    def fail_second(path, target):
        calls.append(target)
        if len(calls) == 2:
            raise error
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", fail_second)
    assert ipu("port . --to 2026.10", status=None).exit_code in (2, 130)
    assert contents(folder) == before


@pytest.mark.parametrize(("old", "new"), [("2026.03", "2026.10"), ("2026.10", "2026.08")])
def test_a_pair_of_revisions_without_rules_is_refused(ipu, old, new):
    ipu.write({"k.asm": f"# ipu: isa={old}\n"})
    message = ipu(f"port k.asm --to {new}", status=2).stderr
    assert f"no rules to port from {old} to {new}" in message and "2026.08 to 2026.10" in message


def test_a_file_that_does_not_assemble_is_left_alone(ipu):
    ipu.write(
        {"k.asm": SQUARE.replace("cr3", "cr33"), "named.asm": "# ipu: isa=2026.10\n" + SQUARE}
    )
    results = port(ipu, status=1)
    assert "does not assemble for 2026.08" in results["k.asm"]["notes"][0]["message"]
    assert "name its old revision" in results["named.asm"]["notes"][0]["message"]


def test_the_migration_page_shows_a_real_port(ipu, folder):
    page = (ROOT / "docs/migrating.md").read_text("utf-8")
    lines = page.partition("```diff\n")[2].partition("```")[0].splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    ipu.write({"k.asm": old, "ipu.toml": case(cr="3 = 64, 4 = 3")})
    assert port(ipu)["k.asm"]["result"] == "checked"
    assert (folder / "k.asm").read_text("utf-8") == new


@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 80), marks=pytest.mark.slow)])
def test_random_kernels_are_checked_or_refused_before_they_run(ipu, seeds):
    results = []
    for seed in seeds:
        kernel = random_kernels.random_kernel(random.Random(seed))
        ipu.write({"k.asm": kernel, "ipu.toml": random_kernels.CASE})
        results.append(result := port(ipu, status=None)["k.asm"])
        assert result["cases"][0]["verdict"] != "different", seed
        assert not any("after the port" in note["message"] for note in result["notes"]), seed
    assert sum(result["result"] == "checked" for result in results) >= 0.9 * len(seeds)


@pytest.mark.slow
def test_real_programs_port_with_no_more_cycles(ipu, folder, shared):
    modes = write_real_programs(shared / "data/real-programs.jsonl", folder)
    results = port(ipu)
    assert results.keys() == modes.keys()
    for name, result in results.items():
        assert result["result"] == ("checked" if modes[name] == "fp32" else "unchecked")
        before, after = result["cases"][0]["cycles"] or (0, 0)
        assert after <= before
        ipu(f"assemble {name} -o out.bin")


@pytest.mark.slow
def test_the_fp32_examples_still_pass_their_cases(ipu, folder):
    shutil.copytree(ROOT / "examples/kernels", folder, dirs_exist_ok=True)
    subprocess.run([sys.executable, "prepare.py"], check=True)
    results = port(ipu)
    assert results["softmax.asm"]["result"] == results["maxpool.asm"]["result"] == "checked"
    verdicts = {each["case"]: each["verdict"] for each in results["matmul.asm"]["cases"]}
    assert verdicts["fp32"] in ("proved", "tested")
    ipu("test --case fp32")
