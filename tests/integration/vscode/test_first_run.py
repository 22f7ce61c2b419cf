import re
import venv

import pytest

pytestmark = pytest.mark.tools


def with_empty_environment(folder):
    """A .venv without ipu-tools, whose Python leaves a trace whenever it starts."""
    venv.create(folder / ".venv", symlinks=True)
    (packages,) = folder.glob(".venv/lib/python*/site-packages")
    (packages / "trace.pth").write_text(f"import os; open({str(folder / 'started')!a}, 'w')\n")


def test_from_an_untrusted_workspace_without_a_server_to_the_debugger(launch, expect):
    with launch(with_empty_environment, trusted=False) as code:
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
        code.page.get_by_role("button", name=re.compile(r"^Trust\b")).first.click()
        offer = code.notification("ipu-tools was not found")
        expect(offer).to_contain_text(
            re.compile(r"\.venv/bin/python\): ipu-tools is not installed")
        )
        assert (code.folder / "started").exists()

        code.open("conv3.asm")
        code.status.filter(has_text="not installed").click()
        expect(offer).to_be_visible()
        code.screenshot("offer")
        offer.get_by_role("button", name="Install").click()
        expect(code.notification("Installing ipu-tools")).to_be_visible()
        expect(code.status).to_contain_text("IPU 2026.08", timeout=300_000)

        code.debug_to("ACTIVATE")
        code.expect_value("tap", 3)
        code.go_to("BKPT")
        code.keyboard.insert_text("X")
        code.expect_marked(".squiggly-error", "XBKPT")


def test_from_the_walkthrough_to_a_profile_of_a_new_project(launch, expect):
    with launch(settings={"ipu.python": "nowhere"}) as code:
        code.notification("ipu-tools was not found").wait_for()
        for name in ("New Project", "Run Program", "Change Revision", "Show Expanded Assembly"):
            code.command("Clear All Notifications")
            code.command(name)
            error = code.notification("nowhere): there is no such program")
            expect(error.get_by_role("button", name="Install")).to_be_visible()
        code.command("Clear All Notifications")
        (code.folder.parent / "data/Machine/settings.json").write_text("{}")

        code.command("Getting Started")
        code.walkthrough("Install ipu-tools", "Install")
        expect(code.notification("ipu-tools is installed")).to_be_visible(timeout=300_000)
        expect(code.find(".getting-started-step .complete")).to_have_count(1)
        code.screenshot("walkthrough")

        code.walkthrough("Create a project", "New Project")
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
    expect(code.find(".xterm-rows")).to_contain_text("first")
    code.keyboard.type("ipu test\n")
    expect(code.find(".xterm-rows")).to_contain_text(re.compile(r"\d\spassed"))
    code.screenshot("terminal")

    code.open(kernel)
    code.toggle_breakpoint("ACC.ADD.FIRST", kernel)
    code.open("test_zoe_s_first.py")
    code.keyboard.press("F5")
    code.expect_stop("ACC.ADD.FIRST", kernel)
    code.screenshot("python-f5")
    code.stop_debugging()

    code.command("Getting Started")
    code.walkthrough("Profile it", "Profile Program")
    code.choose("arrays")
    expect(code.report.locator("h1")).to_contain_text(kernel)
