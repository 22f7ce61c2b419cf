import json
import re
import shutil
import sys

import pytest

from tests.conftest import ROOT

pytestmark = pytest.mark.tools


def test_the_testing_view_runs_every_case(code, expect):
    code.show_tests()
    code.command("Test: Run All Tests")
    expect(code.test("eight rows")).to_have_attribute("aria-label", re.compile("Passed"))
    expect(code.test("wrong weights")).to_have_attribute("aria-label", re.compile("Failed"))
    expect(code.test("default")).to_have_attribute("aria-label", re.compile("Skipped"))
    code.open("conv3.asm")
    code.expect_marked(".test-error-content-widget", "STR_POST")
    expect(code.find(".test-error-content-widget")).to_contain_text("951 of 1024 elements differ")
    code.screenshot("testing")


def test_the_testing_view_debugs_a_case(code, expect):
    code.set_breakpoint("ACTIVATE")
    code.show_tests()
    code.row_action(code.test("wrong weights"), "Debug Test")
    code.expect_stop("ACTIVATE")
    code.expect_value("tap", 3)
    expect(code.line("LDR_MULT_REG")).to_contain_text(re.compile(r"W\s=\s0"))  # 16 in the other


def test_a_mistake_in_ipu_toml_shows_wherever_it_matters(code, expect):
    text = (code.folder / "ipu.toml").read_text(encoding="utf-8")
    code.show_tests()
    try:
        code.save("ipu.toml", text.replace("load", "lode", 1), until=code.test("lode").wait_for)
        expect(code.test("lode")).to_contain_text("ipu.toml:6:1")
        code.open("conv3.asm")
        code.keyboard.press("F5")
        expect(code.notification("lode")).to_contain_text("unknown key")
        code.open("ipu.toml")
        code.expect_marked(".squiggly-error", "lode", "ipu.toml")
    finally:
        code.save("ipu.toml", text, until=code.test("conv3.asm").wait_for)


def test_the_testing_view_judges_a_library_through_its_hooks(shared_profile, expect):
    def library(folder):
        shutil.rmtree(folder / "kernels")
        (folder / "ipu.toml").unlink()
        shutil.copytree(ROOT / "examples/library", folder, dirs_exist_ok=True)
        # Some of its goldens need PyTorch, which the extension's own environment lacks.
        (folder / ".vscode/settings.json").write_text(json.dumps({"ipu.python": sys.executable}))

    with shared_profile.window("library", library) as code:
        count = code.find(".result-summary")
        code.status.filter(has_text="bundles").wait_for()
        code.command("Testing: Focus on Test Explorer View")
        expect(code.test("square.asm")).to_be_visible()
        code.command("Test: Run All Tests")
        expect(count).to_contain_text("16/16", timeout=300_000)
        expect(code.find(".result-summary .codicon-modifier-spin")).to_have_count(0)
        stage = code.folder / "kernels/reduce/sum_of_squares/sum.asm"
        stage.write_text(stage.read_text().replace("ACC.ADD;", "ACC.SUB;"))
        code.command("Test: Run All Tests")
        expect(count).to_contain_text("14/16", timeout=300_000)
        code.screenshot("library")
