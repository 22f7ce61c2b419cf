"""Change Revision offers the port as one edit with a preview."""

import pytest

pytestmark = pytest.mark.tools

KERNEL = """\
# ipu: isa=2026.08
    LDR_CYCLIC_MULT_REG lr0 cr2 lr0;;
    MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST;;
    ACTIVATE.QUANTIZE identity cr15;;
    STR_POST_AAQ_REG lr0 cr3;;
    BKPT;;
"""


def test_the_port_is_previewed_and_then_applied(code, expect):
    with code.file("old.asm", KERNEL):
        code.open("old.asm")
        expect(code.status).to_have_text("IPU 2026.08 · 5 bundles")
        code.status.click()
        code.choose("2026.10")
        code.choose("Port to 2026.10")
        preview = code.find(".bulk-edit-panel")
        expect(preview).to_contain_text("LD.MULT.CYCLIC")
        expect(code.line("BKPT", "old.asm")).to_be_visible()
        code.screenshot("port-preview")
        preview.get_by_role("button", name="Apply").click()
        expect(code.status).to_have_text("IPU 2026.10 · 4 bundles")
        expect(code.line("ACTIVATE", "old.asm")).to_contain_text("cr15.H cr3 lr0")
