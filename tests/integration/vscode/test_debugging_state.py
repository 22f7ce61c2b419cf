"""Masks, long arrays and memory, as VS Code asks for them."""

import pytest

pytestmark = pytest.mark.tools


def test_the_mask_register_shows_its_eight_masks(code):
    code.debug_to("ACTIVATE")
    code.expand(code.reveal_variable("Vector registers", "r_mask"))
    for number in range(8):
        code.scroll_to(code.find(".debug-variables"), code.variable(f"mask {number}"))
        code.expect_value(f"mask {number}", "all lanes")


def test_an_array_opens_to_its_last_element(code, expect):
    def reveal(name):
        row = code.console.locator(".monaco-list-row", has_text=name)
        code.scroll_to(code.console.locator(".repl-tree"), row)
        return row

    code.debug_to("ACTIVATE")
    code.evaluate("xmem[0x9000 + 1402] = 77", "77")
    code.expand(code.evaluate("xmem[0x9000:][:1403]", "[0, 0, 0"))
    code.expand(reveal("[1400..1402]"))
    expect(reveal("[1402]")).to_contain_text("77")


def test_the_memory_view_follows_a_step(code, expect):
    value = code.memory.locator("output")
    code.debug_to("MULT.RC.VE")
    code.evaluate("r_cyclic[0] = 3", "3.0")
    code.row_action(code.reveal_variable("Vector registers", "r_acc"), "View Binary Data")
    expect(value).to_have_text("0")
    code.debug_action("Step Into")
    expect(value).to_have_text("1.5")
