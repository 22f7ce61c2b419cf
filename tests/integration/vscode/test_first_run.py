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
