import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.cli.kernels import VIA_SCRATCH
from tests.conftest import ROOT


def lines(found):
    return {(Path(e["file"]).name, e["line"]): e["cycles"] for e in found["lines"]}


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_a_bundle_counts_at_the_line_of_its_first_instruction(nested, profile, engine):
    found = profile(f"nested.asm --engine {engine}")
    counts = {1: 1, 3: 10, 6: 40, 8: 10, 9: 10, 10: 10, 11: 1, 12: 0}
    assert lines(found) == {("nested.asm", line): cycles for line, cycles in counts.items()}
    assert (found["cycles"], found["status"]) == (82, "passed")
    assert found["work"] == {"multiply": 40, "vector": 20, "scalar": 22, "empty": 0, "idle": 0}
    used = {name: cycles for name, cycles in found["slots"].items() if cycles}
    assert used == {"lr 1": 61, "load": 10, "mult": 40, "acc": 40, "acc_store": 10, "cond": 51}
    assert (found["stats"]["bytes_read"], found["stats"]["bytes_written"]) == (5120, 5120)
    assert [entry["line"] for entry in found["never_run"]] == [12, 13]


def test_loops_nest(nested, profile):
    keys = ("name", "line", "depth", "passes", "cycles", "multiplier_use")
    loops = [tuple(loop[key] for key in keys) for loop in profile("nested.asm")["loops"]]
    assert loops == [("row", 3, 0, 10, 80, 0.5), ("term", 6, 1, 40, 40, 1.0)]


def test_loops_that_share_a_label_have_their_own_passes(ipu, profile):
    source = (
        "top: INC lr1 1;;\nBLT lr1 cr2 top;;\nSET lr1 cr0; INC lr2 1;;\nBLT lr2 cr3 top;;\nBKPT;;"
    )
    ipu.write({"a.asm": source})
    loops = profile("a.asm --cr 2=5 --cr 3=3")["loops"]
    assert [(loop["passes"], loop["cycles"]) for loop in loops] == [(3, 36), (15, 30)]


def test_memory_has_the_regions_and_the_stores_outside_them(nested, profile):
    areas = profile("nested.asm")["memory"]["areas"]
    assert [tuple(area.values()) for area in areas] == [
        ("x", "input", 0, 5120, []),
        ("y", "output", 0x8000, 4096, [{"address": 0x8000, "bytes": 4096}]),
        ("", "unnamed", 0x9000, 1024, [{"address": 0x9000, "bytes": 1024}]),
    ]


def test_an_input_is_not_blamed_for_the_stores_beside_it(ipu, profile):
    ipu.write(VIA_SCRATCH)
    areas = profile("kernels/eltwise/copy/copy.asm")["memory"]["areas"]
    found = [(area["role"], bool(area["written"])) for area in areas]
    assert found == [("input", False), ("output", True), ("scratch", True)]


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_stores_are_mapped_to_the_byte(ipu, profile, engine):
    source = "xmem.store_aaq_result lr0 cr2;; xmem.store_aaq_result lr0 cr3;; bkpt;;"
    ipu.write({"a.asm": source, "x.raw": bytes(100), "z.raw": bytes(100)})
    set_up = f"--cr 2=100 --cr 3=300 --load x.raw@0 --load z.raw@427 --engine {engine}"
    areas = profile(f"a.asm --isa 2026.03 {set_up}")["memory"]["areas"]
    found = [(area["name"], [tuple(run.values()) for run in area["written"]]) for area in areas]
    assert found == [("x", []), ("", [(100, 128), (300, 127)]), ("z", [(427, 1)])]


@pytest.mark.parametrize("source", ["LDR_MULT_REG r0 lr0 cr2;; BKPT;;", "BKPT;;"])
def test_it_warns_when_no_case_sets_the_program_up(ipu, profile, source):
    ipu.write({"a.asm": source})
    [warning] = profile("a.asm")["warnings"]
    assert "no case sets up this program" in warning
    assert ipu("profile a.asm --html page.html").stderr.count("no case sets up") == 1
    assert "no case sets up" in Path("page.html").read_text("utf-8")
    assert profile("a.asm --cr 2=1")["warnings"] == []


def test_macros_and_included_files(ipu, profile):
    main = '{% from "lib.j2" import bump %}\n{{ bump() }}\n{{ bump() }}\nBKPT;;\n{{ bump() }}\n'
    ipu.write({"a.asm": main, "lib.j2": "{% macro bump() %}\nINC lr1 1;;\n{% endmacro %}"})
    found = profile("a.asm")
    assert lines(found) == {("a.asm", 4): 1, ("lib.j2", 2): 2}
    assert [(call["line"], call["cycles"]) for call in found["calls"]] == [(2, 1), (3, 1), (5, 0)]
    assert [(Path(e["file"]).name, e["line"]) for e in found["never_run"]] == [("a.asm", 5)]


def test_idle_cycles_belong_to_no_line(ipu, profile):
    ipu.write({"a.asm": "INC lr1 1;;\nNOP;;\n"})
    found = profile("a.asm")
    assert found["cycles"] == 1024
    assert found["work"] == {"multiply": 0, "vector": 0, "scalar": 1, "empty": 1, "idle": 1022}
    assert sum(lines(found).values()) == 2


def test_a_filler_does_not_use_its_slot(ipu, profile):
    ipu.write({"a.asm": "set lr1 5;;\nbkpt;;\n"})
    slots = profile("a.asm --isa 2026.03")["slots"]
    assert {name: cycles for name, cycles in slots.items() if cycles} == {"lr 1": 1, "cond": 1}


@pytest.mark.parametrize(
    "line",
    [
        "dense_03.asm",
        "matmul_08.asm",
        "norm_10.asm --mode fp32 --cr 4=3 --cr 15=0x1080 --cr 14=0x1080",
    ],
)
def test_totals_are_those_of_a_run(ipu, profile, line):
    name = line.split()[0]
    ipu.write({name: (ROOT / "tests/lang/lints/kernels" / name).read_text()})
    found, run = profile(line), json.loads(ipu(f"run {line} --json").stdout)
    assert found["cycles"] == run["cycles"] == sum(lines(found).values())
    for counter in ("mult_active_cycles", "acc_active_cycles", "xmem_reads", "xmem_writes"):
        assert found["stats"][counter] == run["stats"][counter] > 0


def test_a_suggested_merge_saves_what_it_says(ipu, profile):
    source = "top: INC lr1 1;;\nINC lr2 1;;\nBLT lr2 cr2 top;;\nBKPT;;\n"
    ipu.write({"a.asm": source, "merged.asm": source.replace(";;", ";", 1)})
    before, after = profile("a.asm --cr 2=7"), profile("merged.asm --cr 2=7")
    assert (before["merges"], after["merges"]) == ([0], [])
    assert before["cycles"] - after["cycles"] == before["bundles"][0]["cycles"] == 7


def test_machine_code_has_a_line_for_each_bundle(nested, ipu, profile):
    from ipu_lang import assemble

    ipu.write({"a.bin": assemble(Path("nested.asm").read_text()).binary})
    found = profile("a.bin --cr 2=10 --cr 3=4")
    assert lines(found) == {
        ("a.bin", line): cycles for line, cycles in enumerate([1, 10, 40, 10, 10, 10, 1, 0], 1)
    }
    assert [loop["name"] for loop in found["loops"]] == ["bundle_1", "bundle_2"]


HARNESS = """\
import ipu_emu, ipu_lang
from ipu_apps.base import IpuApp

class App(IpuApp):
    def setup(self, state):
        print("setting up")
        state.regfile.set_cr(2, self.count)

    def run(self, **options):
        ipu_emu.run(ipu_lang.assemble("INC lr3 1;;BKPT;;"))
        super().run(**options)
        return super().run(**options)
"""


def test_the_runs_of_a_harness_add_up_by_program(ipu, profile):
    ipu.write({"a.asm": "top: INC lr1 1;;\nBLT lr1 cr2 top;;\nBKPT;;\n", "app.py": HARNESS})
    found = profile("a.asm --app app:App --arg count=5")
    assert lines(found) == {("a.asm", 1): 10, ("a.asm", 2): 10, ("a.asm", 3): 2}
    assert [other["cycles"] for other in found["other_programs"]] == [2]


def test_a_fault_leaves_the_profile_up_to_it(nested, ipu):
    result = ipu("profile nested.asm --max-cycles 9 --json", status=1)
    found = json.loads(result.stdout)
    assert (found["cycles"], found["fault"]["kind"]) == (9, "cycle-limit")
    assert "error[cycle-limit]" in result.stderr


def test_a_wrong_result_fails_and_is_counted_once(nested, ipu):
    result = ipu("profile nested.asm --cr 3=5 --json", status=1)
    assert json.loads(result.stdout)["cycles"] == 92
    assert "error[mismatch]" in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_ends_an_endless_run_with_its_profile(ipu):
    harness = (
        "import threading\nfrom ipu_apps.base import IpuApp\n"
        "class App(IpuApp):\n"
        "    def setup(self, state):\n"
        "        def tell():\n"
        "            while not state.regfile.get_lr(1): pass\n"
        "            print('running', flush=True)\n"
        "        threading.Thread(target=tell).start()\n"
    )
    ipu.write({"a.asm": "top: INC lr1 1; B top;;\n", "app.py": harness})
    line = "profile a.asm --app app:App --engine interpreter --json"
    with ipu.start(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "running\n"
        process.send_signal(signal.SIGINT)
        found = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, found["status"]) == (130, "interrupted")
    assert found["cycles"] == found["loops"][0]["passes"] > 0
