import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from generate import TREE_SITTER

from tests.conftest import ROOT
from tests.tools import tool


@pytest.fixture(scope="package")
def grammar(tmp_path_factory):
    """A copy of the Tree-sitter grammar, built by `make tree-sitter`."""
    root = tmp_path_factory.mktemp("grammar")
    folder = shutil.copytree(TREE_SITTER, root / TREE_SITTER.name)
    command = ["make", "-f", ROOT / "vscode-extension/extension.mk", "tree-sitter"]
    program = tool("tree-sitter", package="tree-sitter-cli")
    subprocess.run([*command, f"TREE_SITTER={program}"], cwd=root, check=True)
    return folder


@pytest.fixture
def neovim(tmp_path, grammar):
    """Runs a Lua script on a file, with the manual's set-up. Gives the JSON that it prints."""
    manual = (ROOT / "docs/editors.md").read_text(encoding="utf-8")
    lua = "".join(re.findall("```lua\n(.*?)```", manual, re.S))
    init = tmp_path / "init.lua"
    init.write_text(lua.replace("/path/to/ipu-tools", str(grammar.parent)), encoding="utf-8")
    environment = os.environ | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
        "XDG_STATE_HOME": str(tmp_path),
        "IPU_HISTORY": "",
    }

    def run(script, file):
        command = [tool("nvim"), "--clean", "--headless", "-n", "-u", init]
        result = subprocess.run(
            [*command, "-l", Path(__file__).with_name(script), file],
            env=environment,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run
