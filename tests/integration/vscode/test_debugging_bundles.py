"""Stops inside a bundle, in an optimized loop and at the wrong result of a failed test."""

import re

import pytest

from tests.debug.dap.test_instructions import SHADOW
from tests.debug.dap.test_optimized import PLAIN

pytestmark = pytest.mark.tools


def test_a_macro_later_in_its_bundle_and_a_lane_that_was_never_written(code, expect):
    with code.file("shadow.asm", SHADOW):
        code.open("shadow.asm")
        code.set_breakpoint("INC lr5", "shadow.asm")
        code.keyboard.press("F5")
        code.expect_stop("INC lr5", "shadow.asm")
        code.debug_action("Step Into")
        code.expect_stop("LDR_CYCLIC", "shadow.asm")
        expect(code.frames).to_have_text([re.compile("load"), re.compile("6:16")])
        expect(code.line("LDR_CYCLIC", "shadow.asm")).to_contain_text(re.compile(r"row\s=\s7"))
        code.debug_action("Show Lanes")
        code.double_click_lane("r_acc[5]")
        expect(code.webview.locator(".answer")).to_contain_text("No bundle has written r_acc[5]")
        code.screenshot("macro-in-bundle")
        code.command("Go to the Write")
        code.answer("last wrote", "row")
        expect(code.notification("wrote row last")).to_contain_text("from 0 to 7")
        code.stop_debugging()


def test_the_other_instructions_of_a_bundle_are_step_in_targets(code, expect):
    with code.file("targets.asm", SHADOW):
        code.open("targets.asm")
        code.set_breakpoint("INC lr5", "targets.asm")
        code.keyboard.press("F5")
        code.expect_stop("INC lr5", "targets.asm")
        code.command("Step Into Target")
        expect(code.choices).to_have_text(["LDR_CYCLIC_MULT_REG (load, line 3)"])
        code.screenshot("step-in-targets")
        code.choose("LDR_CYCLIC_MULT_REG")
        code.expect_stop("LDR_CYCLIC", "targets.asm")
        code.evaluate("100 * cycle + row", "107")
        code.stop_debugging()


def test_a_failed_test_leads_to_its_first_wrong_result(code, expect):
    code.show_tests()
    code.row_action(code.test("wrong weights"), "Debug Test")
    code.expect_stop("STR_POST_AAQ_REG")
    expect(code.find(".exception-widget")).to_contain_text("elements differ")
    code.screenshot("debug-test")
    code.stop_debugging()

    code.show_tests()
    code.row_action(code.test("wrong weights"), "Run Test")
    button = code.page.get_by_text("Debug the First Wrong Result").first

    def peek():  # the message is redrawn as the run ends
        if not button.is_visible():
            code.editor("conv3.asm").locator(".test-error-content-widget").first.click()
        expect(button).to_be_visible()

    code.repeat(peek)
    code.screenshot("failed-test")
    code.click(button)
    code.expect_stop("STR_POST_AAQ_REG")
    code.stop_debugging()


def test_an_optimized_loop(code, expect):
    settings = {"optimize": True, "mode": "fp32", "cr": {"2": 5, "3": 64}}
    with code.file("plain.asm", PLAIN), code.launch_configuration(program="plain.asm", **settings):
        code.open("plain.asm")
        code.set_breakpoint("STR_ACC_REG", "plain.asm")
        code.keyboard.press("F5")
        code.expect_stop("STR_ACC_REG", "plain.asm")
        expect(code.frames.first).to_contain_text("pass n")
        code.expect_value("out", 1)
        expect(code.variable("row")).to_contain_text("optimized out")
        code.screenshot("optimized-stop")
        code.stop_debugging()
