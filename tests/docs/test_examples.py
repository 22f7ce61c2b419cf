"""The example kernels give NumPy's results, and no lint or run-time check objects to them."""

import re
import shutil
import subprocess
import sys

import pytest

from ipu_emu import cases
from ipu_lang.project import cases_under
from tests.conftest import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    folder = shutil.copytree(EXAMPLES / "kernels", tmp_path_factory.mktemp("example") / "kernels")
    subprocess.run([sys.executable, folder / "prepare.py"], check=True)
    return folder


@pytest.mark.parametrize("engine", ["native", pytest.param("interpreter", marks=pytest.mark.slow)])
def test_each_kernel_gives_what_numpy_does(kernels, engine):
    outcomes = [cases.run_case(cases.build(case), engine) for case in cases_under(kernels)]
    assert [[v.passed for v in outcome.verdicts] for outcome in outcomes] == [[True]] * 10


@pytest.mark.slow
def test_the_manual_shows_the_precision_of_the_layernorm(kernels):
    section = (ROOT / "docs/profiling.md").read_text("utf-8").partition("## Precision")[2]
    line, *shown = re.search(r"```console\n\$ ipu (.*?)```", section, re.DOTALL)[1].splitlines()
    command = [sys.executable, "-m", "ipu_lang", *line.split()]
    printed = subprocess.check_output(command, cwd=kernels, text=True).splitlines()
    assert set(shown) - set(printed) == {"..."}


@pytest.mark.slow
def test_the_run_time_checks_are_quiet(kernels):
    command = [sys.executable, "-m", "ipu_lang", "test", kernels, "--check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "10 passed" in done.stdout, done.stdout
