import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.tools import tool

HERE = Path(__file__).parent
MANUAL = HERE.parents[2] / "docs/editors.md"

# Neovim counts bytes, so each comment moves what follows it by more than its characters.
KERNEL = """\
{% set count = "lr1" %}
{# 😀é #} top: INC {{ count }} 1;;
{# ∑😀 #} INC lr2 999; BNE {{ count }} cr2 top;;
{# é #} BKTP;;
"""


@pytest.mark.tools
@pytest.mark.parametrize("name", ["kernel.asm", "kernel.asm.j2"])
def test_the_manuals_set_up_gives_the_right_columns(tmp_path, name):
    (lua,) = re.findall("```lua\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.S)
    (tmp_path / "init.lua").write_text(lua, encoding="utf-8")
    kernel = tmp_path / "café kernels" / name
    kernel.parent.mkdir()
    kernel.write_text(KERNEL, encoding="utf-8")
    environment = os.environ | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
        "XDG_STATE_HOME": str(tmp_path),
    }
    command = [tool("nvim"), "--clean", "--headless", "-n", "-u", tmp_path / "init.lua"]
    result = subprocess.run(
        [*command, "-l", HERE / "report.lua", kernel],
        env=environment,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == {
        "underlined": ["999", "BKTP"],
        "at_cursor": "top: INC {{ count }} 1;;",
    }
