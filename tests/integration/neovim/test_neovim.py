import pytest

pytestmark = pytest.mark.tools

# Neovim counts bytes, so each comment moves what follows it by more than its characters.
KERNEL = """\
{% set count = "lr1" %}
{# 😀é #} top: INC {{ count }} 1;;
{# ∑😀 #} INC lr2 999; BNE {{ count }} cr2 top;;
{# é #} BKTP;;
"""


@pytest.mark.parametrize("name", ["kernel.asm", "kernel.asm.j2"])
def test_the_manuals_set_up_gives_the_right_columns(neovim, tmp_path, name):
    kernel = tmp_path / "café kernels" / name
    kernel.parent.mkdir()
    kernel.write_text(KERNEL, encoding="utf-8")
    assert neovim("report.lua", kernel) == {
        "underlined": ["999", "BKTP"],
        "at_cursor": "top: INC {{ count }} 1;;",
    }


def test_the_manuals_command_debugs_in_a_terminal_window(neovim, tmp_path):
    kernel = tmp_path / "café kernels" / "kernel.asm"
    kernel.parent.mkdir()
    kernel.write_text("INC lr1 5;;\nINC lr1 7;;\nBKPT;;\n", encoding="utf-8")
    assert "lr1 = 5" in neovim("debug.lua", kernel)
