import re

import pytest

from ipu_debug.terminal.registry import COMMANDS
from tests.conftest import ROOT

PAGE = (ROOT / "docs/terminal-debugger.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def example(folder):
    [kernel], [project] = blocks("asm"), blocks("toml")
    (folder / "double.asm").write_text(kernel)
    (folder / "ipu.toml").write_text(project)
    for code in blocks("python"):
        exec(code, {})


@pytest.mark.parametrize("block", blocks("console"), ids=["wrong-lane", "going-back"])
def test_the_sessions_go_as_shown(debug, example, block):
    start, *turns = (turn.strip("\n").partition("\n") for turn in block.split("debug >>> "))
    session = debug(start[0].removeprefix("$ ipu debug "), *(turn[0] for turn in turns))
    replies = [re.sub(r"\n.*\.py:\d+", "", reply) for reply in session.replies]  # our own frames
    assert [session.opening, *replies] == [turn[2] for turn in (start, *turns)]


def test_the_remedy_works(debug, example, folder):
    (folder / "double.asm").write_text(blocks("asm")[0].replace("ACC.ADD", "ACC.ADD.FIRST"))
    assert "Every result is as expected." in debug("double.asm", "mismatch").last


def test_every_command_is_listed():
    for command in COMMANDS.values():
        names = ", ".join(f"`{name}`" for name in (command.usage, *command.aliases))
        assert f"| {names}" in PAGE.replace(r"\|", "|")
