"""What docs/extending.md says to add is all that it takes."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.conftest import ROOT

MINIMUM = """\
    LDR_CYCLIC_MULT_REG lr0 cr0 lr0;;
    LDR_CYCLIC_MULT_REG lr0 cr1 lr0; MULT.RC.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FIRST;;
    MULT.RC.VE lr0 cr1 0 lr0 cr15; ACC.MIN; STR_ACC_REG lr0 cr2; BKPT;;
"""


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(ROOT / "ipu_lang", folder / "ipu_lang")
    page = (ROOT / "docs/extending.md").read_text("utf-8")
    instruction, revision, lint = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    with (package / "isa/revisions/r2026_08.py").open("a") as table:
        table.write(instruction)
    (package / "isa/revisions/r2099_01.py").write_text(revision)
    isa = package / "isa/__init__.py"
    isa.write_text(re.sub(r"(DETECTION_ORDER = .*)\)", r'\1, "2099.01")', isa.read_text()))
    (package / "lints/rules/empty_bundle.py").write_text(lint)
    index = package / "lints/__init__.py"
    registered = "from ipu_lang.lints.rules import empty_bundle\n_CHECKED = (empty_bundle,"
    index.write_text(index.read_text().replace("_CHECKED = (", registered))
    return folder


@pytest.fixture
def ipu(extended, tmp_path):
    def ipu(source, *arguments, stream="stdout"):
        (tmp_path / "k.asm").write_text(source)
        command = [sys.executable, "-m", "ipu_lang", *arguments]
        environment = {**os.environ, "PYTHONPATH": str(extended)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return getattr(done, stream)

    return ipu


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_the_instruction_runs_and_is_checked(ipu, tmp_path, engine):
    rows = np.random.default_rng(0).integers(-128, 128, (2, 128), np.int8)
    rows.tofile(tmp_path / "in")
    options = f"--load in@0 --cr 2=8 --dump out@1024:512 --check --engine {engine}"
    ipu(MINIMUM, "run", "k.asm", *options.split())
    assert np.fromfile(tmp_path / "out", np.int32).tolist() == rows.min(axis=0).tolist()


def test_the_tools_know_the_instruction(ipu):
    ipu(MINIMUM, "assemble", "k.asm", "-o", "k.bin")
    assert "ACC.MIN" in ipu("", "disassemble", "k.bin")
    assert "the lesser of the accumulator" in ipu("", "explain", "ACC.MIN")
    unseeded = MINIMUM.replace("ACC.ADD.FIRST", "ACC.MIN")
    found = json.loads(ipu(unseeded, "check", "k.asm", "--json"))
    assert "unseeded-accumulator" in [d["code"] for d in found]


def test_the_lint_is_reported_and_explained(ipu):
    [found] = json.loads(ipu("NOP;; BKPT;;", "check", "k.asm", "--json"))
    assert (found["code"], found["severity"], found["column"]) == ("empty-bundle", "hint", 1)
    assert "delay slots" in ipu("", "explain", "empty-bundle")


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_the_revision_is_detected_and_runs(ipu, engine):
    source = "SET lr1 cr1; SET lr2 lr1;; STOP;;"
    result = json.loads(ipu(source, "run", "k.asm", "--engine", engine, "--json"))
    assert (result["isa"], result["lr"][2]) == ("2099.01", 1)


def test_a_binary_that_two_revisions_read_differently_gets_a_warning(ipu):
    for source, differs in (("SET lr2 lr1;; STOP;;", True), ("INC lr2 1;; STOP;;", False)):
        ipu(source, "assemble", "k.asm", "-o", "k.bin")
        warning = ipu("", "run", "k.bin", stream="stderr")
        assert ("warning: this machine code is read as revision 2026.10" in warning) == differs
        assert "warning" not in ipu("", "run", "k.bin", "--isa", "2099.01", stream="stderr")
