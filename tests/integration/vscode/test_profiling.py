import re
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT

pytestmark = pytest.mark.tools

TOTAL = "#ipu-tools\\.ipu-tools\\.ipu\\.profile"


def test_counts_stand_beside_lines_and_calls_until_an_edit(code, expect):
    code.command("Profile Program")
    code.choose("eight rows")
    expect(code.find(TOTAL)).to_contain_text(re.compile(r"106 cycles · \d+ suggestion"))
    code.expect_prefix("MULT.RC.VE", "24 23%")
    code.expect_prefix("ACC.ADD.FIRST", r"\(24 23%\)")
    code.expect_prefix("BKPT", "1 1%")
    expect(code.report.locator("h1")).to_contain_text("conv3.asm")
    code.screenshot("profile")
    link = code.report.locator("nav a").last

    def follow_link():  # the page is shown before VS Code has finished loading it
        link.click()
        expect(code.report.locator(link.get_attribute("href"))).to_be_in_viewport()

    code.repeat(follow_link)
    code.line("BKPT").click()
    code.expect_focus("conv3.asm")
    code.keyboard.type(" ")
    expect(code.find(TOTAL)).to_be_hidden()
    code.expect_prefix("MULT.RC.VE", "")


def test_a_program_without_a_case_or_advice_says_so(code, expect):
    with code.file("sum.asm", "ADD lr1 lr1 cr2; BKPT;;\n"):
        code.open("sum.asm")
        code.command("Profile Program")
        expect(code.notification("no case")).to_be_visible()
        expect(code.find(TOTAL)).to_contain_text("no advice")
        expect(code.report.locator(".warning")).to_contain_text("no case")
        code.screenshot("profile-no-case")


def test_precision_stands_beside_each_store(code, expect):
    folder = shutil.copytree(ROOT / "examples/kernels", code.folder / "examples")
    try:
        subprocess.run([sys.executable, folder / "prepare.py"], check=True)
        code.open("matmul_nx8.asm")
        code.command("Profile Precision")
        expect(code.report.locator("body")).to_contain_text("dB")
        code.go_to("ACTIVATE", "matmul_nx8.asm")
        code.expect_prefix("ACTIVATE", r"[\d.]+ dB", "matmul_nx8.asm")
        code.expect_suffix(r"\d dB", "matmul_nx8.asm")
        code.screenshot("profile-precision")
    finally:
        shutil.rmtree(folder)
