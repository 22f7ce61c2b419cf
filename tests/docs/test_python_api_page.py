"""The examples of the pages about the Python API and about moving over."""

import re
import shlex

from click.testing import CliRunner

from ipu_as.cli import cli
from ipu_cli import main
from tests.conftest import ROOT


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_api_s_examples_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for number, code in enumerate(blocks("python-api.md", "python"), start=1):
        exec(compile(code, f"example {number}", "exec"), names)
    assert names["cycles"] == 21


def test_the_commands_for_moving_over_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernel.asm").write_text("INC lr1 1;; BKPT;;")
    (tmp_path / "ipu.toml").write_text(*blocks("migrating.md", "toml"))
    _installing, commands, _porting = blocks("migrating.md", "sh")
    for name, *arguments in map(shlex.split, commands.splitlines()):
        result = CliRunner().invoke({"ipu": main, "ipu-as": cli}[name], arguments)
        assert result.exit_code == 0, result.output
    assert "2026.08 (from ipu.toml)" in result.output


def test_the_bazel_rule_is_the_example_s():
    [rule] = blocks("migrating.md", "starlark")
    assert rule in (ROOT / "examples/bazel/BUILD.bazel").read_text("utf-8")
