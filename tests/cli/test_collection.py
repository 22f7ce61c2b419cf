"""Which cases `ipu test` and pytest collect, and that those are the ones that run."""

import json
import subprocess
import sys

import pytest

from ipu_cli.commands import test as test_command
from ipu_lang.project.recognition import is_ours
from tests.cli.kernels import COPY, COPY_TOML, DOUBLE, PROJECT, case

HUGGING_FACE = '[general]\nname = "relu"\n[kernel.relu]\nbackend = "cuda"\nsrc = ["relu.cu"]\n'
JUPYTER = '[kernel]\ndisplay_name = "Python 3"\nargv = ["python"]\nformats = ["ipynb"]\n'
X86 = ";; The entry point\n;;;;;;;;\nstart:\n    mov ax, 1 ;; one\n"


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("saved", [case("good"), "[[case", "define = { rows = 0 }"])
def test_saving_the_configuration_changes_no_collected_case(ipu, monkeypatch, jobs, saved):
    wrong = case("bad", '{ file = "x.npy", address = 0x8000 }')
    ipu.write(PROJECT | {"ipu.toml": wrong + case("good")})
    collect = test_command.collect

    def collect_then_save(paths):
        suite = collect(paths)
        ipu.write({"ipu.toml": saved})
        return suite

    monkeypatch.setattr(test_command, "collect", collect_then_save)
    results = json.loads(ipu(f"test --json -j{jobs}", 1).stdout)
    assert [(r["name"], r["status"]) for r in results] == [("bad", "failed"), ("good", "passed")]


@pytest.mark.parametrize(
    ("name", "text", "assembly", "expected"),
    [
        ("kernel.toml", HUGGING_FACE, "", False),
        ("kernel.toml", JUPYTER, "", False),
        ("kernel.toml", "{{ not toml", X86, False),
        ("kernel.toml", b"\xff\x00\xfe", "", False),
        ("ipu.toml", "[ipu]\ncount = 4\n", "", False),
        ("ipu.toml", '[[case]]\nname = "theirs"\n', "", False),
        ("ipu.toml", "not toml", X86, False),
        ("kernel.toml", COPY_TOML + "[[", "", True),
        ("kernel.toml", COPY_TOML.encode("utf-16"), "", True),
        ("kernel.toml", "", COPY, True),
        ("ipu.toml", case().replace("[[case]]", "[case"), "", True),
        ("ipu.toml", "isa = 2026.08", "", True),
        ("ipu.toml", "not toml", DOUBLE, True),
    ],
)
def test_our_files_are_told_from_those_of_other_tools(ipu, folder, name, text, assembly, expected):
    ipu.write({name: text, "k.asm": assembly})
    assert is_ours(folder / name) == expected


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-rA", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_foreign_files_leave_a_pytest_run_alone(ipu):
    foreign = {"a/kernel.toml": HUGGING_FACE, "b/kernel.toml": "[[", "ipu.toml": "[ipu]\nn = 4"}
    ipu.write(foreign | {"test_theirs.py": "def test_theirs(): pass"})
    result = run_pytest()
    assert result.returncode == 0
    assert "= 1 passed in" in result.stdout


def test_only_ids_that_clash_get_their_folder(ipu):
    programs = ("a/k.asm", "b/k.asm", "k.asm", "c/double.asm")
    cases = "".join(case().replace("double.asm", program) for program in programs)
    ipu.write(PROJECT | dict.fromkeys(programs, DOUBLE) | {"ipu.toml": cases})
    ids = ["a/k.asm-small", "b/k.asm-small", "k.asm-small", "double.asm-small"]
    assert "4 passed" in run_pytest(*(f"ipu.toml::{name}" for name in ids)).stdout
