"""The example library, and with its kernels the rules of stages and tables."""

import json
import shutil
import subprocess
import sys
import tomllib

import jsonschema
import pytest

from ipu_emu.cases import build, run_case
from ipu_lang.project import cases_for
from ipu_lang.project.kernel_toml.keys import kernel_schema
from tests.conftest import ROOT

STAGED = "kernels/reduce/sum_of_squares"
SCALE = "kernels/eltwise/scale"


@pytest.fixture
def change(folder):
    """Copy the library to the test's folder, and give a function that edits one of its files."""
    shutil.copytree(ROOT / "examples/library", folder, dirs_exist_ok=True)

    def change(name, old, new):
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new, 1))

    return change


def result(ipu, kernel):
    [found] = json.loads(ipu(f"test {kernel} --json --case default", status=None).stdout)
    return found["status"], found["message"]


@pytest.mark.tools
def test_the_library_passes_until_its_kernels_are_broken(ipu, change):
    def pytest_summary():
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[-1]

    assert "16 passed" in ipu("test -j1 --check --scramble").stdout
    assert "16 passed" in pytest_summary()
    change("src/ipu_kernels/asm_lib/rows.asm.j2", "identity", "reciprocal")
    assert "\n16 failed in" in ipu("test -j1", status=1).stdout
    assert "16 failed" in pytest_summary()


def test_without_pytorch_only_the_goldens_are_unchecked(ipu, change, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "12 passed, 4 unchecked" in ipu("test -j1").stdout
    ipu("check --strict")


def test_the_schema_accepts_the_library_and_the_manual_names_its_keys():
    validator = jsonschema.Draft7Validator(schema := kernel_schema())
    validator.check_schema(schema)
    for file in (ROOT / "examples/library").rglob("kernel.toml"):
        validator.validate(tomllib.loads(file.read_text()))
    assert not validator.is_valid({"kernel": {"formats": ["e9"]}})

    def keys(node):
        if isinstance(node, dict):
            yield from node.get("properties", ())
        for child in node.values() if isinstance(node, dict) else node:
            yield from keys(child) if isinstance(child, dict | list) else ()

    manual = (ROOT / "docs/kernel-toml.md").read_text(encoding="utf-8")
    assert [k for k in keys(schema) if f"`{k}`" not in manual and f"[{k}" not in manual] == []


def test_stages_share_a_machine_and_their_tensors_keep_their_numbers(change, folder):
    change(
        f"{STAGED}/stages.py",
        '"stage2": {"squares": {}',
        '"stage2": {"squares": {"overhead_rows": 2}',
    )
    change(
        f"{STAGED}/stages.py",
        "def run(ctx):",
        "def run(ctx):\n    assert ctx.placement.region('y') == (4, 1)",
    )
    outcome = run_case(build(cases_for(folder / STAGED / "sum.asm")[0]))
    first, second = (stage.case for stage in outcome.stages)
    assert (outcome.status, outcome.cycles, outcome.counters["xmem_writes"]) == ("passed", 35, 5)
    assert (first.cr[2], first.cr[3], first.tables) == (0, 1, {0: (0, 4), 1: (5, 6)})
    assert (second.cr[2], second.cr[3], second.tables) == (1, 2, {1: (5, 6), 2: (4, 1)})


def test_every_command_follows_the_stages(ipu, change):
    program = f"{STAGED}/sum.asm"
    assert "square.asm, sum.asm" in ipu(f"run {program} --trace t.jsonl").stdout
    assert ipu(f"run {program} -O").stdout.endswith("passed\n")
    profile = ipu(f"profile {program}").stdout
    assert "square.asm" in profile and "sum.asm" in profile
    session = ipu(f"debug {program}", typed="continue\n" * 4).stdout
    assert session.count("The run ended") == 2 and "differ" not in session and "passed" in session


def test_a_stage_is_compared_from_the_state_that_it_starts_in(ipu, change, folder):
    plain, fast = f"{STAGED}/sum.asm", f"{STAGED}/fast.asm"
    assert ipu(f"optimize {plain} -o {fast}").stdout.count("proved") == 2
    assert ipu(f"equiv {plain} {fast} --case default").stdout.startswith("proved")
    assert "no stage" in ipu(f"equiv {fast} {fast} --case default", status=1).stdout
    shutil.copy(folder / plain, folder / fast)
    change(fast, "ACC.ADD;", "ACC.ADD.FIRST;")
    for pair in (f"{plain} {fast}", f"{fast} {plain}"):
        assert ipu(f"equiv {pair} --case default", status=1).stdout.startswith("different")


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("def run(ctx):", "def run(ctx):\n    return", "error", "ran no stage"),
        ('"sum.asm"', '"sun.asm"', "error", "did you mean `sum.asm`?"),
        ('"sum.asm"', '"../../eltwise/add/add.asm"', "error", "outside the kernel's family"),
        ('"squares": "CR2"', '"squares": "CR0"', "error", "since an earlier stage"),
        ('"rows": "CR4"', '"rows": "LR4"', "error", "stages.py:5"),
        ('"form": "CR5"})', '"form": "CR15"}, ds=1)', "error", "binds CR15 too"),
        ('"form": "CR5"})', '"form": "CR5"}, max_cycles=3)', "failed", "Exceeded 3 cycles"),
        ('"x": {}', '"x": {"overhead": 1}', "error", "unknown key `overhead`"),
    ],
)
def test_a_wrong_stage_is_reported(ipu, change, old, new, status, message):
    change(f"{STAGED}/stages.py", old, new)
    found, text = result(ipu, STAGED)
    assert found == status and message in text


def test_a_fault_ends_the_hook_past_its_handlers(ipu, change):
    hook = (
        "def run(ctx):\n    try:\n        first(ctx)\n    except Exception:\n        pass\n"
        "    raise ValueError\ndef first(ctx):"
    )
    change(f"{STAGED}/stages.py", "def run(ctx):", hook)
    change(f"{STAGED}/square.asm", "INC lr1 1", "DEC lr1 1")
    found, text = result(ipu, STAGED)
    assert found == "failed" and "xmem-range" in text and "square.asm" in text


def test_the_editor_copes_with_arguments_that_the_hook_computes(ipu, change):
    change(f"{STAGED}/stages.py", 'abi={"x": "CR2", ', 'params={"step": len("a")}, abi={**X, ')
    change(f"{STAGED}/stages.py", "def run(ctx):", 'X = {"x": "CR2"}\ndef run(ctx):')
    change(f"{STAGED}/square.asm", "INC lr1 1", "INC lr1 {{ step }}")
    ipu(f"check {STAGED}")
    assert result(ipu, STAGED)[0] == "passed"


@pytest.mark.parametrize(
    ("file", "old", "new", "status", "message"),
    [
        ("scale.asm", "SET lr1 cr0", "NOP", "failed", "xmem-range"),
        ("scale.asm", "lr1 {{ cr.x }}", "lr1 cr0", "error", "bound to no tensor"),
        ("scale.asm", "SET lr0 cr0", "SET lr0 {{ cr.x }}.L", "error", "table number of `x`"),
        ("kernel.toml", 'y = "CR3"', 'y = "CR0"', "passed", ""),
        ("kernel.toml", 'x = "CR2"', 'x = "CR1"', "passed", ""),
        ("kernel.toml", "[kernel]", "[kernel]\nkeeps_mask = true", "failed", "differ"),
        ("kernel.toml", "x = {}", "x = { whole_run = true, jump_back = 1 }", "error", "excludes"),
        ("kernel.toml", "x = {}", "t = {}\n[scratch.t]\nshape = [1]", "error", "bound to no CR"),
    ],
)
def test_the_rules_of_tables(ipu, change, file, old, new, status, message):
    if "scratch" in new:
        change(f"{SCALE}/kernel.toml", "y = {}\n", "")
    change(f"{SCALE}/{file}", old, new)
    found, text = result(ipu, SCALE)
    assert found == status and message in text


def test_a_file_that_binds_an_lr_keeps_plain_rows_and_its_overhead(change, folder):
    change(f"{SCALE}/kernel.toml", "x = {}", 'x = { overhead_rows = "rows - 3" }')
    with_tables = cases_for(folder / SCALE / "scale.asm")[0]
    assert (with_tables.cr[3], with_tables.tables) == (1, {0: (0, 5), 1: (5, 4)})
    change(f"{SCALE}/kernel.toml", 'rows = "CR4"', 'rows = "LR4"')
    plain = cases_for(folder / SCALE / "scale.asm")[0]
    assert (plain.cr[3], plain.tables, plain.scramble) == (5, None, False)
