"""Python programs as debuggees, and sources that are not those of the running code."""

import re

import pytest

import ipu_lang

pytestmark = pytest.mark.tools

TEST = """\
def test_count():
    import harness
"""


def test_an_edit_offers_a_restart_which_survives_an_error(code, expect):
    with code.file("edited.asm", "INC lr0 5;;\nINC lr1 1;;\nBKPT;;\n"):
        code.open("edited.asm")
        code.set_breakpoint("INC lr1", "edited.asm")
        code.keyboard.press("F5")
        code.expect_stop("INC lr1", "edited.asm")
        code.go_to("5;;", "edited.asm")
        code.keyboard.insert_text("x")
        expect(code.notification("edited.asm has changed")).to_be_visible()
        code.screenshot("edited")
        code.answer_notification("edited.asm has changed", "Restart")
        expect(code.notification("Cannot restart")).to_contain_text("edited.asm:1")
        code.expect_stop("INC lr1", "edited.asm")
        code.screenshot("restart-failed")
        code.go_to("x5", "edited.asm")
        code.keyboard.press("Delete")
        code.keyboard.insert_text("1")
        code.debug_action("Restart")
        code.expect_value("lr0", 15)
        code.stop_debugging()


def test_a_source_that_differs_from_the_binary_is_reported(code, expect):
    source = "INC lr1 1;;\nINC lr1 2;;\nBKPT;;\n"
    with (
        code.file("stale.bin", ipu_lang.assemble(source).binary),
        code.file("stale.asm", source.replace("2", "3")),
        code.launch_configuration(program="stale.bin"),
    ):
        code.open("stale.asm")
        code.set_breakpoint("INC lr1 3", "stale.asm")
        code.keyboard.press("F5")
        warning = "stale.asm does not assemble to the machine code"
        expect(code.notification(warning)).to_be_visible()
        expect(code.console).to_contain_text(re.compile(rf"{warning}.*stale\.bin.*ran, not", re.S))
        expect(code.find(".debug-toolbar")).to_be_hidden()
        code.screenshot("stale-binary")
        (code.folder / "stale.bin").write_bytes(ipu_lang.assemble(source.replace("2", "3")).binary)
        code.answer_notification(warning, "Restart")
        code.expect_stop("INC lr1 3", "stale.asm")
        code.stop_debugging()


def test_a_script_gets_its_pythonpath_and_a_list_of_args(code, expect, tmp_path):
    (tmp_path / "sizes.py").write_text("ROWS = 4\n")
    script = "import sys, sizes\nprint(sizes.ROWS, 'rows of', sys.argv[1:])\n"
    attributes = {"args": ["--name", "a b"], "env": {"PYTHONPATH": str(tmp_path)}}
    with code.file("main.py", script), code.launch_configuration(script="main.py", **attributes):
        code.keyboard.press("F5")
        expect(code.console).to_contain_text("4 rows of ['--name', 'a b']")
        expect(code.find(".debug-toolbar")).to_be_hidden()


def test_the_stack_names_the_running_pytest_test(code, expect):
    with code.file("test_count.py", TEST):
        code.open("count.asm")
        code.set_breakpoint("BKPT", "count.asm")
        code.open("test_count.py")
        code.keyboard.press("F5")
        code.expect_stop("BKPT", "count.asm")
        expect(code.frames.last).to_contain_text("test_count.py::test_count")
        code.screenshot("pytest-stack")
        code.debug_action("Continue")
        expect(code.console).to_contain_text("1 passed")
        expect(code.find(".debug-toolbar")).to_be_hidden()
