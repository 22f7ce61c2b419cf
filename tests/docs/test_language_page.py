"""The examples in docs/language.md. One that starts with a file's name is saved under it."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import ipu_lang
from ipu_cli import main
from tests.conftest import ROOT

PAGE = (ROOT / "docs" / "language.md").read_text("utf-8")
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)
SOURCES = [text for language, text in BLOCKS if language == "jinja"]
SESSIONS = [text for language, text in BLOCKS if language == "console"]


def name_of(source):
    match = re.match(r"\{?# (\S+\.(?:asm|j2))\b", source)
    return match[1] if match else "unnamed.asm"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for source in SOURCES:
        path = tmp_path / name_of(source)
        path.parent.mkdir(exist_ok=True)
        path.write_text(source, "utf-8")


def test_every_block_is_of_a_kind_that_is_checked():
    assert len(SOURCES) + len(SESSIONS) == len(BLOCKS) == PAGE.count("```") // 2


@pytest.mark.parametrize("source", [s for s in SOURCES if name_of(s).endswith(".asm")], ids=name_of)
def test_a_program_is_clean_unless_it_is_called_wrong(source):
    found = ipu_lang.check(source, path=Path(name_of(source)).absolute())
    assert bool(found) == (name_of(source) == "wrong.asm"), found


@pytest.mark.parametrize("session", SESSIONS, ids=lambda session: session.split()[2])
def test_a_command_prints_what_is_shown(session):
    command, *shown = session.splitlines()
    output = CliRunner().invoke(main, shlex.split(command)[2:]).output
    assert [line.rstrip() for line in output.splitlines()] == shown
