import re

import pytest

pytestmark = pytest.mark.tools

EXPANDED = "conv3.expanded.asm"


def test_a_mistake_in_a_macro_is_underlined_until_it_is_fixed(code, expect):
    code.go_to("INC {{ tap }}")
    code.keyboard.type("X")
    code.expect_marked(".squiggly-error", "XINC")
    code.command("View: Focus Problems (Errors, Warnings, Infos)")
    expect(code.find(".markers-panel .monaco-list-row", "XINC")).to_contain_text("Ln 11, Col 5")
    code.screenshot("mistake")
    code.open("conv3.asm")
    code.keyboard.press("Backspace")
    expect(code.find(".squiggly-error")).to_have_count(0)


def test_hover_describes_an_alias_and_an_instruction(code, expect):
    code.go_to("tap }} 1")
    code.command("Show or Focus Hover")
    expect(code.hover).to_contain_text(re.compile("lr1.*which weight multiplies it", re.S))
    code.screenshot("hover-alias")
    code.go_to("MULT.RC.VE")
    code.command("Show or Focus Hover")
    expect(code.hover).to_contain_text("mask_shift")


def test_go_to_label(code):
    code.go_to("next_row;;")
    code.command("Go to Definition")
    code.expect_cursor(*code.position("next_row:"))


def test_hints_show_aliases_and_timing(code, expect):
    expect(code.line("LDR_CYCLIC_MULT_REG")).to_contain_text(re.compile(r"REG.*lr0.*new"))
    expect(code.find(".codelens-decoration")).to_contain_text("13 bundles")


def test_completion_offers_what_fits(code, expect):
    code.go_to("BKPT")
    code.keyboard.type("INC ")
    code.command("Trigger Suggest")
    offered = code.find(".suggest-widget .monaco-list-row")
    expect(offered.first).to_contain_text(re.compile("out|row|tap"))
    expect(offered.filter(has_text="ROWS").filter(has_text="cr5")).to_have_count(0)
    code.screenshot("completion")
    offered.filter(has_text="tap").click()
    expect(code.line("BKPT")).to_contain_text(re.compile(r"INC\s{{\stap\s}}"))


def test_rename_changes_every_use(code, expect):
    code.go_to("tap }} 1")
    code.keyboard.press("F2")
    box = code.find(".rename-box input")
    expect(box).to_have_value("tap")
    box.fill("weight")
    box.press("Enter")
    expect(code.editor("conv3.asm").locator(".view-line", has_text="{{ weight }}")).to_have_count(4)
    expect(code.line("which weight")).to_contain_text("set weight")


def test_a_quick_fix_removes_a_comma(code, expect):
    code.go_to(" cr15;\n    STR")
    code.keyboard.type(",")
    code.expect_marked(".squiggly-error", "relu,")
    code.command("Quick Fix")
    expect(code.find(".action-widget .monaco-list-row.focused")).to_contain_text("comma")
    code.screenshot("quick-fix")
    code.keyboard.press("Enter")
    expect(code.line("ACTIVATE")).not_to_contain_text(",")
    expect(code.find(".squiggly-error")).to_have_count(0)


def test_the_expanded_view_follows(code, expect):
    code.command("Show Expanded Assembly")
    expect(code.line("BKPT", EXPANDED)).to_contain_text("14")
    code.go_to("ACTIVATE")
    code.expect_marked(".selected-text", "ACTIVATE", EXPANDED)
    code.go_to('{{ multiply("ACC.ADD.FIRST")')
    code.expect_marked(".selected-text", "ADD lr0 lr2 lr1", EXPANDED)
    code.screenshot("expanded")

    code.go_to("1;;\n    BLT")
    code.keyboard.type("4")
    code.line("INC lr2 41", EXPANDED).click()
    code.expect_marked(".selected-text", "41;;")
    code.line("MULT.RC.VE", EXPANDED).click()
    code.expect_marked(".selected-text", "MULT.RC.VE")


def test_the_status_bar_changes_the_revision(code, expect):
    expect(code.status).to_have_text("IPU 2026.08 · 15 bundles")
    code.status.click()
    code.choose("2026.10")
    expect(code.line("ipu:")).to_contain_text("isa=2026.10")
    expect(code.status).to_contain_text("IPU 2026.10")
    code.expect_marked(".squiggly-error", "BKPT")


def test_free_registers_are_shown_in_a_notification(code, expect):
    code.command("Show Free Registers")
    expect(code.notification("Free LRs")).to_contain_text("Free LRs: lr3, lr4")


def test_a_label_indents_and_comments_toggle(code, expect):
    code.go_to("\n    SET {{ tap }}")
    code.keyboard.type("\nDEC {{ row }} 1;;")
    expect(code.line("DEC")).to_have_text(re.compile(r"^\s{4}DEC\s{{\srow\s}}[^}]*$"))
    code.command("Toggle Line Comment")
    expect(code.line("DEC")).to_have_text(re.compile(r"^\s{4}#\sDEC"))


def test_a_snippet_in_an_asm_j2_file(code, expect):
    name = "library.asm.j2"
    code.open(name)
    expect(code.status).to_contain_text("0 bundles")
    code.command("Snippets: Insert Snippet")
    code.choose("alias")
    code.keyboard.type("count")
    expect(code.line("set count", name)).to_contain_text('"lr0"')


def test_settings_take_effect_at_once(code, expect):
    settings = code.folder / ".vscode/settings.json"
    expect(code.line("ROWS }}")).to_contain_text("cr5")
    try:
        settings.write_text('{"ipu.inlayHints.aliases": false}')
        expect(code.line("ROWS }}")).not_to_contain_text("cr5")
        settings.write_text('{"ipu.python": "nowhere"}')
        expect(code.notification("nowhere")).to_contain_text("there is no such program")
        expect(code.status).to_contain_text("not installed")
    finally:
        settings.write_text("{}")
    expect(code.status).to_contain_text("15 bundles")
    expect(code.line("ROWS }}")).to_contain_text("cr5")
