"""Pages of the manual, followed from top to bottom as a reader would."""

import doctest
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ipu_cli import COMMANDS
from tests.cli.kernels import PROJECT
from tests.conftest import ROOT

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PROMPT = re.compile(r"^debug >>> (.*\n)", re.MULTILINE)
KERNEL = Path("scale.asm")


@pytest.mark.slow
@pytest.mark.parametrize("page", ["tutorial.md", "testing.md"])
def test_the_commands_on_a_page_print_what_it_shows(ipu, monkeypatch, page):
    blocks = BLOCK.findall((ROOT / "docs" / page).read_text("utf-8"))
    assert len(blocks) > 8
    for language, text in blocks:
        if language == "console":
            for command in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                follow(ipu, monkeypatch, *command.split("\n", 1))
        elif language == "diff":
            apply(text)
        elif name := re.match(r"# (\w+\.\w+)\n", text):
            Path(name[1]).write_text(text)
        elif language == "asm":
            assert text in KERNEL.read_text()


@pytest.mark.parametrize("line", ["run double.asm", "test", "check"])
def test_the_keys_of_json_are_those_in_the_manual(ipu, line):
    ipu.write(PROJECT | {"endless.asm": "INC lr0 1;;"})
    printed = json.loads(ipu(f"{line} --json").stdout)
    manual = (ROOT / "docs/commands.md").read_text("utf-8")
    section = manual.split(f"### ipu {line.split()[0]} --json")[1].split("\n#")[0]
    keys = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", section, re.MULTILINE)))
    assert set(keys) == set(printed[0] if isinstance(printed, list) else printed)


def test_the_list_of_commands_cuts_no_summary_short(ipu):
    listed = ipu("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in listed] == list(COMMANDS)
    assert not [line for line in listed if line.endswith("...")]


def follow(ipu, monkeypatch, line, shown):
    program, *arguments = shlex.split(line)
    if program == "cd":
        monkeypatch.chdir(*arguments)
        return
    if program == "ipu":
        typed = "".join(PROMPT.findall(shown))
        output = ipu(shlex.join(arguments), int(shown.startswith("error")), typed).output
        shown = PROMPT.sub("", shown)
    else:
        python = {"python": [sys.executable], "pytest": [sys.executable, "-m", "pytest"]}[program]
        output = subprocess.check_output([*python, *arguments], text=True)
    output = output.replace("debug >>> ", "").replace("\\", "/")
    pattern = shown.replace("...\n", "...")  # which may then stand for no line at all
    assert doctest.OutputChecker().check_output(pattern, output, doctest.ELLIPSIS), (line, output)


def apply(diff):
    lines = diff.splitlines()
    old, new = ("".join(f"{line[1:]}\n" for line in lines if line[:1] != sign) for sign in "+-")
    text = KERNEL.read_text()
    assert text.count(old) == 1
    KERNEL.write_text(text.replace(old, new))
