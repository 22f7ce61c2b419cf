import re

import numpy as np
import pytest

pytestmark = pytest.mark.tools


def test_f9_and_f5_need_no_configuration(code, expect):
    code.open("count.asm")
    code.set_breakpoint("INC lr0 5", "count.asm")
    code.keyboard.press("F5")
    code.expect_stop("INC lr0 5", "count.asm")
    code.expect_value("lr0", 0)
    code.keyboard.press("F10")
    code.expect_stop("INC lr1 1", "count.asm")
    code.expect_value("lr0", 5)
    expect(code.line("INC lr0 5", "count.asm")).to_contain_text(re.compile(r"lr0\s=\s5"))
    code.screenshot("stopped")

    code.debug_action("Step Back")
    code.expect_stop("INC lr0 5", "count.asm")
    code.expect_value("lr0", 0)
    code.set_value("lr0", 100)
    code.debug_action("Step Over")
    code.expect_value("lr0", 105)
    code.stop_debugging()
    assert not (code.folder / ".vscode/launch.json").exists()


def test_stepping_through_a_macro(code, expect):
    code.debug_to("SET {{ tap }}")
    code.keyboard.press("F11")
    code.expect_stop("ADD {{ row }}")
    expect(code.frames).to_have_text([re.compile(r"multiply.*8:5"), re.compile("18:5")])
    code.expect_hovered_value("accumulate }}", "ACC.ADD.FIRST")

    code.debug_action("Step Out")
    expect(code.frames.last).to_contain_text("19:5")
    code.debug_action("Step Back")
    code.expect_stop("INC {{ tap }}")
    expect(code.line("INC {{ tap }}")).to_contain_text(re.compile(r"tap\s=\s0"))


def test_a_watchpoint_and_the_write_behind_a_value(code, expect):
    code.debug_to("SET {{ tap }}")
    code.expect_value("out", 0)
    code.context_menu(code.variable("out"), "Break on Value Change")
    expect(code.find(".debug-breakpoints .monaco-list-row", "lr2")).to_be_visible()
    code.debug_action("Continue")
    code.expect_value("out", 1)
    code.expect_stop("INC {{ out }}")
    code.screenshot("watchpoint")

    code.context_menu(code.variable("tap"), "Go to the Write")
    code.expect_stop("INC {{ tap }}")
    code.expect_value("tap", 2)


def test_the_lanes_panel(code, expect):
    code.debug_to("MULT.RC.VE")
    code.debug_action("Show Lanes")
    panel = code.webview
    expect(panel.locator(".legend")).to_contain_text("Cycle 3")
    code.debug_action("Step Into")
    changed = panel.locator("section:has(.lane.changed) h2")
    expect(changed).to_have_text([re.compile("^mult_res"), re.compile("^r_acc")])
    x, w = (np.load(code.folder / f"{name}.npy") for name in "xw")
    code.expect_lane_tooltip("r_acc[5]", f"r_acc[5] = {x[0, 5] * w[0]!s} (changed)")

    code.debug_action("Step Into")
    expect(panel.locator(".legend")).to_contain_text("Cycle 5")
    expect(changed).to_have_count(0)
    code.double_click_lane("r_acc[5]")
    code.expect_stop("MULT.RC.VE")
    expect(panel.locator(".legend")).to_contain_text("Cycle 3")
    code.stop_debugging()
    expect(panel.locator(".note")).to_be_visible()


def test_the_look_of_a_session_in_both_themes(code, expect):
    """docs/images/vscode.png is the last of these screenshots."""
    code.debug_to("INC {{ out }}")
    code.find(".pane-header.expanded", "Watch").click()
    code.debug_action("Show Lanes")
    code.set_breakpoint("MULT.RC.VE")
    for action, cycle in (("Continue", 16), ("Continue", 19), ("Step Into", 20)):
        code.debug_action(action)
        expect(code.webview.locator(".legend")).to_contain_text(f"Cycle {cycle}")
    expect(code.line("INC {{ tap }}")).to_contain_text(re.compile(r"tap\s=\s1"))
    lane = code.lane("r_acc[109]")

    def colour():
        found = lane.evaluate("lane => getComputedStyle(lane).backgroundColor")
        assert found  # a lane that has just been redrawn has none
        return found

    colours = set()
    for theme, kind in (("Light Modern", "light"), ("Dark Modern", "dark")):
        code.set_theme(theme)
        code.webview.locator(f"body.vscode-{kind}").wait_for()
        code.expect_lane_tooltip("r_acc[109]", "r_acc[109] = ")
        colours.add(code.poll(colour))
        code.screenshot(f"debugging-{kind}")
    assert len(colours) == 2


def test_the_disassembly_view(code, expect):
    code.debug_to("ACTIVATE")
    code.context_menu(code.frames.first, "Open Disassembly View")
    expect(code.find(".disassembly-view")).to_contain_text("STR_POST_AAQ_REG lr2 cr4")


def test_going_to_a_cycle_and_to_the_first_wrong_result(code, expect):
    code.debug_to("SET {{ out }}", case="wrong weights")
    code.command("Go to the First Wrong Result")
    code.expect_stop("STR_POST_AAQ_REG")
    code.command("Go to Cycle")
    code.answer("cycle", "42")
    code.expect_value("out", 3)


def test_run_prints_the_verdict_of_the_chosen_case(code, expect):
    code.editor_action("Run Program")
    expect(code.choices).to_have_count(2)
    code.screenshot("cases")
    code.choose("wrong weights")
    expect(code.console).to_contain_text("951 of 1024 elements differ")


def test_a_program_with_a_mistake_does_not_start(code, expect):
    dialog = code.find(".monaco-dialog-box")
    with code.file("broken.asm", "BKTP;;\n"):
        code.open("broken.asm")
        code.keyboard.press("F5")
        expect(dialog).to_contain_text(re.compile(r"broken\.asm:1:1.*BKTP"))
        code.screenshot("refused")
        dialog.get_by_role("button", name="Cancel").click()


def test_a_fault_stops_at_its_bundle(code, expect):
    with code.file("fault.asm", "DEC lr1 1;;\nLDR_MULT_REG r0 lr1 cr0;;\nBKPT;;\n"):
        code.open("fault.asm")
        code.command("Profile Program")
        expect(code.notification("a failed run")).to_contain_text("out of bounds")
        code.keyboard.press("F5")
        code.expect_stop("LDR_MULT_REG", "fault.asm")
        expect(code.find(".exception-widget")).to_contain_text("xmem-range")


def test_launch_json_overrides_a_case(code):
    with code.launch_configuration(
        program="${file}", case="${command:pickCase}", lr={"1": 6}, stopOnEntry=True
    ):
        code.keyboard.press("F5")
        code.choose("eight rows")
        code.expect_stop("SET {{ out }}")
        code.expect_value("tap", 6)
        code.stop_debugging()

        code.open("count.asm")  # it has no case to pick
        code.keyboard.press("F5")
        code.expect_stop("SET lr0", "count.asm")
        code.stop_debugging()


def test_a_python_script_stops_in_its_kernel(code, expect):
    code.open("count.asm")
    code.set_breakpoint("BKPT", "count.asm")
    code.open("harness.py")
    code.command("Debug the Kernels of This Python File")
    code.expect_stop("BKPT", "count.asm")
    code.debug_action("Continue")
    expect(code.console).to_contain_text("it took 5 cycles")


def test_a_library_kernel_needs_no_set_up(code, expect):
    name = "scale.asm"
    code.open(name)
    expect(code.status).to_have_text("IPU 2026.10 · 7 bundles")
    expect(code.line("LD.MULT.CYCLIC", name)).to_contain_text("=CR2")
    expect(code.find(".squiggly-error, .squiggly-warning")).to_have_count(0)
    code.go_to("gain }}", name)
    formats = code.suggestions.filter(has_text="formats")
    code.command("Trigger Suggest", until=lambda: expect(formats).to_contain_text("CR6"))
    code.keyboard.press("Escape")
    definition = code.position('gain = "CR5"', "kernel.toml")
    code.command("Go to Definition", until=lambda: code.expect_cursor(*definition))

    code.open(name)
    code.set_breakpoint("HALT", name)
    code.keyboard.press("F5")
    code.expect_stop("HALT", name)
    code.expect_value("lr1", 4)
    code.debug_action("Show Lanes")
    expect(code.webview.locator('[data-register="r_acc"] .lane.negative').first).to_be_visible()
    code.screenshot("library-kernel")
    code.debug_action("Continue")
    expect(code.console).to_contain_text("ran, not checked")
