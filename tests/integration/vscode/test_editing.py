import json
import re
import sys
import textwrap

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


def test_hover_describes_an_alias_and_an_instruction(code):
    code.go_to("tap }} 1")
    code.expect_hover(re.compile("lr1.*which weight multiplies it", re.S))
    code.screenshot("hover-alias")
    code.go_to("MULT.RC.VE")
    code.expect_hover("mask_shift")


def test_go_to_label(code):
    code.go_to("next_row;;")
    code.command("Go to Definition", until=lambda: code.expect_cursor(*code.position("next_row:")))


def test_hints_show_aliases_and_timing(code, expect):
    expect(code.line("LDR_CYCLIC_MULT_REG")).to_contain_text(re.compile(r"row\s}}\s?new.*X=cr2"))
    expect(code.line("BLT")).to_contain_text(re.compile(r"{{\sout\s}}\s{{\sROWS"))


def test_completion_offers_what_fits(code, expect):
    code.go_to("BKPT")
    code.keyboard.type("INC ")
    offered, alias = code.suggestions, re.compile("out|row|tap")
    code.command("Trigger Suggest", until=lambda: expect(offered.first).to_contain_text(alias))
    expect(offered.filter(has_text="ROWS").filter(has_text="cr5")).to_have_count(0)
    code.screenshot("completion")
    offered.filter(has_text="tap").click()
    expect(code.line("BKPT")).to_contain_text(re.compile(r"INC\s{{\stap\s}}"))


def test_rename_changes_every_use(code, expect):
    code.go_to("tap }} 1")
    box = code.find(".rename-box input:focus")
    code.command("Rename Symbol", until=lambda: expect(box).to_have_value("tap"))
    box.fill("weight")
    box.press("Enter")
    expect(code.editor("conv3.asm").locator(".view-line", has_text="{{ weight }}")).to_have_count(4)
    expect(code.line("which weight")).to_contain_text("set weight")


def test_a_quick_fix_removes_a_comma(code, expect):
    code.go_to(" cr15;\n    STR")
    code.keyboard.type(",")
    code.expect_marked(".squiggly-error", "relu,")
    code.expect_quick_fix("comma")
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


def test_the_expanded_view_outlasts_the_tab_of_its_source(code, expect):
    with code.file("gone.asm", "INC lr1 1;;\nBKPT;;\n"):
        code.open("gone.asm")
        code.command("Show Expanded Assembly")
        expect(code.line("INC lr1 1", "gone.expanded.asm")).to_be_visible()
        code.command("View: Close Editor")
        expect(code.editor("gone.asm")).to_have_count(0)
        for amount in (22, 133):
            (code.folder / "gone.asm").write_text(f"INC lr1 {amount};;\nBKPT;;\n")
            expect(code.line(f"INC lr1 {amount}", "gone.expanded.asm")).to_be_visible()


def test_the_lens_of_a_loop_opens_the_optimized_view(code, expect):
    view, lens = "conv3.optimized.asm", code.find(".codelens-decoration")
    expect(lens).to_contain_text(re.compile(r"13 bundles a pass; \d when optimized"))

    def click_lens():  # it is redrawn whenever the server refreshes it
        lens.locator("a").click()
        expect(code.line("next_row: 13", view)).to_be_visible()

    code.repeat(click_lens)
    code.go_to("ACTIVATE")
    code.expect_marked(".selected-text", "ACTIVATE", view)
    code.screenshot("optimized")
    code.line("MULT.RC.VE", view).click(position={"x": 60, "y": 5})
    code.expect_marked(".selected-text", "MULT.RC.VE")


def test_the_breadcrumb_shows_the_loop(code, expect):
    breadcrumbs = code.find(".breadcrumbs-control:visible")
    code.command("Toggle Breadcrumbs")
    try:
        code.go_to("ACTIVATE")
        expect(breadcrumbs).to_contain_text("next_row")
        code.screenshot("breadcrumb")
    finally:
        code.command("Toggle Breadcrumbs")
        expect(breadcrumbs).to_have_count(0)


def test_formatting_keeps_a_column_and_problems_are_in_the_authors_terms(code, expect):
    program = textwrap.dedent("""\
        {% from "library.asm.j2" import missing %}
        LD.MULT R0 LR0 CR2;;
        MULT.EE LR0 CR1 0 LR0 CR15.L CR15.L;    ACC.ADD.FIRST;;
        MULT.RC.VS LR0 0 LR0 CR15.L CR15.H;     ACC.SUB;;
        HALT;;
    """)
    with code.file("ten.asm", program):
        code.open("ten.asm")
        code.expect_marked(".squiggly-warning", "MULT.EE", "ten.asm")
        line, aligned = code.line("VS", "ten.asm"), re.compile(r"^\s{4}MULT.*H;\s{5}ACC")
        code.command("Format Document", until=lambda: expect(line).to_have_text(aligned))
        code.command("View: Focus Problems (Errors, Warnings, Infos)")
        problems = code.find(".markers-panel")
        expect(problems).to_contain_text("is both a `ds` and a `qf` operand")
        code.screenshot("columns")
        code.open("ten.asm")
        code.go_to("LD.MULT", "ten.asm")
        code.keyboard.insert_text("{{ missing() }}")
        expect(problems).to_contain_text("library.asm.j2 has no macro or variable `missing`")
        code.screenshot("jinja-error")


def test_tab_moves_between_operands_and_the_signature_follows(code, expect):
    active = code.find(".parameter-hints-widget .parameter.active")
    focused = code.find(".suggest-widget.visible .monaco-list-row.focused")
    code.go_to("\n    BKPT")
    code.keyboard.press("Enter")
    for typed, operand in (("BNE", "reg1"), ("lr1", "reg2"), ("cr5", "label")):
        code.keyboard.type(typed)
        expect(focused).to_contain_text(typed)
        code.keyboard.press("Tab")
        expect(active).to_have_text(operand)
    code.screenshot("signature")
    code.keyboard.type("next_row;;")
    expect(code.line("BNE")).to_contain_text(re.compile(r"BNE\slr1\scr5\snext_row;;"))


def test_each_bad_call_is_marked_and_the_fixes_apply(code, expect):
    def fix(at, title):
        code.go_to(at, "calls.asm")
        code.expect_quick_fix(title)
        code.screenshot("fix-" + re.sub(r"\W+", "-", title.lower()))
        code.keyboard.press("Enter")

    library = "{% macro step(reg, by=1) %}INC {{ reg }} {{ by }}; SET {{ p }} cr0;;{% endmacro %}"
    program = textwrap.dedent("""\
        {% set p = "lr1" %}
        {% import "calls.inc" as lib %}
            SET cr0 lr2;;
            {{ lib.step("cr3") }}
            {{ lib.step("lr2") }}
            {{ lib.step("cr4") }}
            INC cr5 1;;
            BLT lr2 cr2 again;;
            BKPT;;
    """)
    with code.file("calls.inc", library), code.file("calls.asm", program):
        code.open("calls.asm")
        code.expect_marked(".squiggly-warning", 'step("lr2")', "calls.asm")
        refusal = code.notification(re.compile("Cannot format.*does not assemble"))
        code.command("Format Document", until=refusal.wait_for)
        code.screenshot("format-refused")
        fix('{{ lib.step("lr2', "Add `with context`")
        expect(code.find(".squiggly-warning")).to_have_count(0)
        for call in ('step("cr3")', 'step("cr4")'):
            code.expect_marked(".squiggly-error", call, "calls.asm")
        code.go_to('step("cr4', "calls.asm")
        code.expect_hover(re.compile(r"found `cr4`.*step\(reg, by=1\)", re.S))
        code.screenshot("bad-call")
        code.keyboard.press("Escape")
        fix("cr0 lr2", "Swap")
        expect(code.line("SET lr2 cr0", "calls.asm")).to_be_visible()
        fix("cr5", "Replace with `lr5`")
        expect(code.line("INC lr5 1", "calls.asm")).to_be_visible()
        fix("again", "Add the label `again` at line 4")
        expect(code.line("again:", "calls.asm")).to_be_visible()


def test_the_revision_of_an_imported_file_is_changed_in_its_program(code, expect):
    library = "{% macro step() %}INC lr1 1;;{% endmacro %}"
    program = '{% from "part.asm.j2" import step %}\n{{ step() }}\n'
    with code.file("part.asm.j2", library), code.file("whole.asm", program):
        code.open("part.asm.j2")
        expect(code.status).to_have_text("IPU 2026.08 · 1 bundle")
        code.status.click()
        code.choose("2026.10")
        code.choose("Only name the revision")
        expect(code.line("ipu:", "whole.asm")).to_contain_text("isa=2026.10")
        code.open("part.asm.j2")
        expect(code.status).to_contain_text("IPU 2026.10")


def test_the_status_bar_changes_the_revision(code, expect):
    expect(code.status).to_have_text("IPU 2026.08 · 15 bundles")
    code.status.click()
    code.choose("2026.10")
    code.choose("Only name the revision")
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
    expect(code.line("{% set", name)).to_be_visible()
    code.expect_focus(name)
    code.keyboard.type("count")
    expect(code.line("set count", name)).to_contain_text('"lr0"')


def test_settings_take_effect_at_once(code, expect):
    def configure(settings, until):
        code.save(".vscode/settings.json", json.dumps(settings), until=until)

    line = code.line("ROWS }}")
    warning = code.notification(re.compile("own environment.*nowhere.*there is no such program"))
    expect(line).to_contain_text("cr5")
    try:
        configure(
            {"ipu.inlayHints.aliasSummary": False}, lambda: expect(line).not_to_contain_text("cr5")
        )
        configure({"ipu.python": "nowhere"}, warning.wait_for)
        configure({"ipu.python": sys.executable}, lambda: code.expect_origin("the ipu.python"))
    finally:
        configure({}, lambda: code.expect_origin("the extension's own environment"))
    expect(code.status).to_contain_text("15 bundles")
    expect(line).to_contain_text("cr5")
