import re
import venv

import pytest

pytestmark = pytest.mark.tools


def with_empty_environment(folder):
    """A .venv without ipu-tools, whose Python leaves a trace whenever it starts."""
    venv.create(folder / ".venv", symlinks=True)
    (packages,) = folder.glob(".venv/lib/python*/site-packages")
    (packages / "trace.pth").write_text(f"import os; open({str(folder / 'started')!a}, 'w')\n")


def test_from_an_untrusted_workspace_without_a_server_to_the_debugger(new_profile, expect):
    with (
        new_profile(trusted=False) as profile,
        profile.window(prepare=with_empty_environment) as code,
    ):
        expect(code.status).to_contain_text("restricted")
        words = code.line("ACTIVATE").locator("span > span")
        plain = re.compile(r"\bmtk1\b")
        for word in ("ACTIVATE.QUANTIZE", "relu", "cr15"):
            expect(words.filter(has_text=word).first).not_to_have_class(plain)
        code.command("Profile Program")
        expect(code.notification("do not run in Restricted Mode")).to_be_visible()
        code.screenshot("untrusted")
        assert not (code.folder / "started").exists()

        code.status.click()
        code.click(code.page.get_by_role("button", name=re.compile(r"^Trust\b")))
        offer = code.notification("ipu-tools was not found")
        expect(offer).to_contain_text(
            re.compile(r"\.venv/bin/python\): ipu-tools is not installed")
        )
        assert (code.folder / "started").exists()

        code.click(code.find(".modal-editor-header .codicon-close"))
        code.open("conv3.asm")
        code.status.filter(has_text="not installed").click()
        expect(offer).to_be_visible()
        code.screenshot("offer")
        code.answer_notification("ipu-tools was not found", "Install")
        expect(code.notification("Installing ipu-tools")).to_be_visible()
        code.expect_installed()
        expect(code.status).to_contain_text("IPU 2026.08")

        code.debug_to("ACTIVATE")
        code.expect_value("tap", 3)
        code.go_to("BKPT")
        code.keyboard.insert_text("X")
        code.expect_marked(".squiggly-error", "XBKPT")


def test_from_the_walkthrough_to_a_profile_of_a_new_project(new_profile, expect):
    with new_profile(settings={"ipu.python": "nowhere"}) as profile, profile.window() as code:
        expect(code.status).to_contain_text("not installed")
        error = code.notification("nowhere): there is no such program")
        for name in ("New Project", "Run Program", "Change Revision", "Show Expanded Assembly"):
            code.command("Clear All Notifications")
            expect(error).to_have_count(0)
            code.command(name, until=error.get_by_role("button", name="Install").first.wait_for)
        code.command("Clear All Notifications")
        code.save(
            "../data/Machine/settings.json", "{}", until=code.notification("not found").wait_for
        )

        code.command("Getting Started")
        code.walkthrough("Install ipu-tools", "Install")
        code.expect_installed()
        expect(code.find(".tab.active")).not_to_contain_text("Setup VS Code")
        expect(code.find(".getting-started-step .complete")).to_have_count(1)
        code.screenshot("walkthrough")

        code.walkthrough("Create a project", "New Project")
        expect(code.choices.filter(has_text=code.folder.name)).to_be_visible()
        code.quick_input.get_by_role("button", name="Select", exact=True).click()
        code.answer("The name of the project", code.folder.name)
        with code.page.context.expect_page() as opened:
            code.answer("is not empty", "Zoë's first")
        project = type(code)(opened.value, code.folder.parent / "Zoë's first", code.screenshots)
        try:
            use_new_project(project, expect)
        finally:
            project.screenshot("new-project")


def use_new_project(code, expect):
    kernel = "zoe_s_first.asm"
    expect(code.status).to_contain_text("IPU 2026.08")
    code.command("Create New Terminal")
    expect(code.find(".xterm.focus .xterm-rows")).to_contain_text("first")
    code.keyboard.type("ipu test\n")
    expect(code.find(".xterm-rows")).to_contain_text(re.compile(r"\d\spassed"))
    code.screenshot("terminal")

    code.open(kernel)
    code.set_breakpoint("ACC.ADD.FIRST", kernel)
    code.open("test_zoe_s_first.py")
    code.keyboard.press("F5")
    code.expect_stop("ACC.ADD.FIRST", kernel)
    code.screenshot("python-f5")
    code.stop_debugging()

    code.command("Getting Started")
    code.walkthrough("Profile it", "Profile Program")
    code.choose("arrays")
    expect(code.report.locator("h1")).to_contain_text(kernel)
