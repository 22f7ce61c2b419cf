"""Stops inside a bundle, files that change during a run, tiles and failed tests."""

import json
import re

import pytest

from tests.conftest import ROOT
from tests.debug.dap.test_instructions import SHADOW
from tests.debug.dap.test_optimized import PLAIN
from tests.debug.dap.test_tiles import MATMUL, SCRIPT, VERTEX

pytestmark = pytest.mark.tools


def launch_json(code, **attributes):
    configuration = {"type": "ipu", "request": "launch", "name": "configured", **attributes}
    return code.file(".vscode/launch.json", json.dumps({"configurations": [configuration]}))


def start_configured(code, expect):
    expect(code.find("#status\\.debug")).to_contain_text("configured")
    code.keyboard.press("F5")


def test_a_macro_later_in_its_bundle_and_a_lane_that_was_never_written(code, expect):
    with code.file("shadow.asm", SHADOW):
        code.open("shadow.asm")
        code.toggle_breakpoint("INC lr5", "shadow.asm")
        code.keyboard.press("F5")
        code.expect_stop("INC lr5", "shadow.asm")
        code.debug_action("Step Into")
        code.expect_stop("LDR_CYCLIC", "shadow.asm")
        expect(code.frames).to_have_text([re.compile("load"), re.compile("6:16")])
        expect(code.line("LDR_CYCLIC", "shadow.asm")).to_contain_text(re.compile(r"row\s=\s7"))
        code.debug_action("Show Lanes")
        code.webview.locator('[data-expression="r_acc[5]"]').dblclick()
        expect(code.webview.locator(".answer")).to_contain_text("No bundle has written r_acc[5]")
        code.screenshot("macro-in-bundle")
        code.command("Go to the Write")
        code.answer("last wrote", "row")
        expect(code.notification("wrote row last")).to_contain_text("from 0 to 7")
        code.stop_debugging()


def test_an_edit_offers_a_restart_which_survives_an_error(code, expect):
    with code.file("edited.asm", "INC lr0 5;;\nINC lr1 1;;\nBKPT;;\n"):
        code.open("edited.asm")
        code.toggle_breakpoint("INC lr1", "edited.asm")
        code.keyboard.press("F5")
        code.expect_stop("INC lr1", "edited.asm")
        code.go_to("5;;", "edited.asm")
        code.keyboard.insert_text("x")
        warning = code.notification("edited.asm has changed")
        expect(warning).to_be_visible()
        code.screenshot("edited")
        warning.get_by_role("button", name="Restart").click()
        expect(code.notification("Cannot restart")).to_contain_text("edited.asm:1")
        code.screenshot("restart-failed")
        code.go_to("x5", "edited.asm")
        code.keyboard.press("Delete")
        code.keyboard.insert_text("1")
        code.debug_action("Restart")
        code.expect_value("lr0", 15)
        code.stop_debugging()


def test_lanes_and_the_console_follow_the_selected_tile(code, expect):
    script = SCRIPT.replace("scale.asm", "vertex.asm")
    with (
        code.file("vertex.asm", VERTEX),
        code.file("net.py", script),
        launch_json(code, script="net.py", args=["0"]),
    ):
        code.open("vertex.asm")
        code.toggle_breakpoint("BKPT", "vertex.asm")
        start_configured(code, expect)
        code.expect_stop("BKPT", "vertex.asm")
        code.debug_action("Show Lanes")
        expect(code.webview.locator(".legend")).to_contain_text("Tile 0")
        code.debug_action("Continue")
        expect(code.webview.locator(".legend")).to_contain_text("Tile 2")
        expect(code.find(".debug-call-stack .thread", "tile 0")).to_have_count(0)
        code.find(".debug-call-stack .thread", "tile 5").click()
        expect(code.webview.locator(".legend")).to_contain_text("Tile 5")
        code.screenshot("tiles")
        code.page.get_by_role("tab", name="Debug Console").click()
        code.find(".repl-input-wrapper .view-lines").click()
        code.keyboard.insert_text("tile_index + 0")
        code.keyboard.press("Enter")
        expect(code.find(".repl")).to_contain_text("2 (on tile 5)")
        code.stop_debugging()


@pytest.mark.parametrize(
    ("layer", "shape", "step"),
    [
        ("encoder_layer(64, 2, 128)", (12, 64), "attention"),
        ("residual_block(64)", (1, 64, 6, 6), "products"),
    ],
)
def test_a_breakpoint_in_a_shipped_2026_10_kernel(code, expect, layer, shape, step):
    script = f"""\
import sys
sys.path.insert(0, {str(ROOT)!r})
from tests.graph.staged.test_layers import *
with IpuDevice(num_tiles=1, isa="2026.10"):
    {layer}(normal(*{shape}))
"""
    with code.file("layer.py", script), launch_json(code, script="layer.py"):
        code.open(str(MATMUL))
        code.toggle_breakpoint("LD.MULT r0", str(MATMUL))
        start_configured(code, expect)
        code.expect_stop("LD.MULT r0", "matmul.asm")
        expect(code.find(".debug-call-stack")).to_contain_text(step)
        code.screenshot(f"staged-{step}")
        code.stop_debugging()


def test_a_failed_test_leads_to_its_first_wrong_result(code, expect):
    code.show_tests()
    code.test("wrong weights").hover()
    code.test("wrong weights").locator('[aria-label^="Debug Test"]').click()
    code.expect_stop("STR_POST_AAQ_REG")
    expect(code.find(".exception-widget")).to_contain_text("elements differ")
    code.screenshot("debug-test")
    code.stop_debugging()

    code.show_tests()
    code.test("wrong weights").hover()
    code.test("wrong weights").locator('[aria-label^="Run Test"]').click()
    code.editor("conv3.asm").get_by_text("elements differ").first.click()
    button = code.page.get_by_text("Debug the First Wrong Result").first
    expect(button).to_be_visible()
    code.screenshot("failed-test")
    button.click()
    code.expect_stop("STR_POST_AAQ_REG")
    code.stop_debugging()


def test_an_optimized_loop(code, expect):
    settings = {"optimize": True, "mode": "fp32", "cr": {"2": 5, "3": 64}}
    with code.file("plain.asm", PLAIN), launch_json(code, program="plain.asm", **settings):
        code.open("plain.asm")
        code.toggle_breakpoint("STR_ACC_REG", "plain.asm")
        start_configured(code, expect)
        code.expect_stop("STR_ACC_REG", "plain.asm")
        code.command("View: Show Run and Debug")
        expect(code.frames.first).to_contain_text("pass n")
        code.expect_value("out", 1)
        expect(code.variable("row")).to_contain_text("optimized out")
        code.screenshot("optimized")
        code.stop_debugging()
