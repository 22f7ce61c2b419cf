"""Each folder of examples/ works when it is copied out of the repository."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT

FOLDERS = sorted(path.name for path in (ROOT / "examples").iterdir() if path.is_dir())


def python(*arguments, cwd, status=0, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def run_cases(folder, program, count):
    elsewhere = folder.parent
    missing = python("-m", "ipu_lang", "run", folder / program, cwd=elsewhere, status=1)
    assert "prepare.py" in missing
    python(folder / "prepare.py", cwd=elsewhere)
    assert f"{count} passed" in python("-m", "ipu_lang", "test", folder, cwd=elsewhere)


def run_graphs(folder):
    # The other scripts read no file, and tests/graph/test_examples.py runs them.
    assert "[12. 15. 18. 21.]" in python(folder / "custom_vertex.py", cwd=folder.parent)


def run_bazel_test_directly(folder):
    assert "def assemble_asm" in (folder / "asm_rules.bzl").read_text("utf-8")
    environment = {"PYTHONPATH": "src", "SQUARE_INST_BIN": "src/ipu_apps/square/square.asm"}
    assert "Ran 1 test" in python("test/test_square.py", cwd=folder, **environment)


def run_model(folder):
    assert "cycles" in python(folder / "minilm.py", cwd=folder.parent)


def run_bench(folder):
    assert "agree on all" in python(folder / "bench.py", cwd=folder.parent)


def run_library(folder):
    assert "16 passed" in python("-m", "ipu_lang", "test", "-j1", folder, cwd=folder.parent)


MARKS = {
    "library": [pytest.mark.tools],
    "models": [pytest.mark.tools, pytest.mark.models],
    "rtl": [pytest.mark.tools],
}
CHECKS = {
    "bazel": run_bazel_test_directly,
    "fully_connected": lambda folder: run_cases(folder, "fully_connected.asm", 3),
    "graphs": run_graphs,
    "kernels": lambda folder: run_cases(folder, "softmax.asm", 10),
    "library": run_library,
    "models": run_model,
    "rtl": run_bench,
}


@pytest.mark.parametrize("name", [pytest.param(n, marks=MARKS.get(n, ())) for n in FOLDERS])
@pytest.mark.slow
def test_a_copy_works(name, tmp_path):
    copy = tmp_path / "my copy"
    # As `cp -r` does, keep links as links.
    shutil.copytree(
        ROOT / "examples" / name, copy, symlinks=True, ignore=shutil.ignore_patterns("data")
    )
    CHECKS[name](copy)


@pytest.mark.parametrize(
    ("copy", "original"),
    [
        ("bazel/asm_rules.bzl", "asm_rules.bzl"),
        (
            "fully_connected/fully_connected.asm",
            "emulator/ipu_apps/fully_connected/fully_connected.asm",
        ),
    ],
)
def test_a_file_that_an_example_repeats_is_up_to_date(copy, original):
    assert (ROOT / "examples" / copy).read_bytes() == (ROOT / original).read_bytes()
