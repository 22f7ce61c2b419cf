"""`--check`, through the real commands."""

import json
import subprocess
import sys

import pytest

from ipu_lang.lints.runtime_checks import RUN_TIME_CHECKS
from tests.annotated import clean

IN_PLACE = clean(RUN_TIME_CHECKS["overwritten-input"].example)
CASE = '[[case]]\nprogram = "k.asm"\nname = "one"\nload = [{ file = "x.raw", address = 0 }]\n'


@pytest.fixture
def ipu(tmp_path):
    def ipu(source, *args, toml=CASE):
        for name, text in {"k.asm": source, "ipu.toml": toml, "x.raw": "\1" * 128}.items():
            (tmp_path / name).write_text(text)
        command = [sys.executable, "-m", "ipu_lang", *args]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return ipu


@pytest.mark.slow
@pytest.mark.parametrize("topic", RUN_TIME_CHECKS.values(), ids=list(RUN_TIME_CHECKS))
def test_the_examples_of_each_page(ipu, topic):
    wrong = ipu(clean(topic.example), "run", "k.asm", "--check", "--json")
    assert [finding["code"] for finding in json.loads(wrong.stdout)["findings"]] == [topic.code]
    assert wrong.returncode == 1 and f"error[{topic.code}]" in wrong.stderr
    assert ipu(clean(topic.corrected), "run", "k.asm", "--check").returncode == 0


def test_a_case_turns_it_on_and_the_project_switches_a_check_off(ipu):
    assert ipu(IN_PLACE, "run", "k.asm").returncode == 0
    checked = CASE + "check = true\n"
    assert ipu(IN_PLACE, "run", "k.asm", toml=checked).returncode == 1
    ignoring = checked + '[lint]\nignore = ["overwritten-input"]\n'
    assert "no findings" in ipu(IN_PLACE, "run", "k.asm", toml=ignoring).stdout


def test_a_finding_fails_a_test_at_its_line(ipu):
    [result] = json.loads(ipu(IN_PLACE, "test", "--check", "--json").stdout)
    assert (
        result["status"] == "failed" and "STR_ACC_REG" in IN_PLACE.split("\n")[result["line"] - 1]
    )
