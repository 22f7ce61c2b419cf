"""What a user does in VS Code's window. Each action waits for its effect, never for a time."""

import re
import time

from playwright.sync_api import Error, expect

from tests.vscode.code_server import SECONDS

expect.set_options(timeout=SECONDS * 1000)

_EXTENTS = "all => all.map(e => e.getBoundingClientRect()).map(box => [box.top, box.bottom])"


class Workbench:
    def __init__(self, page, folder, screenshots):
        self.page, self.folder, self.screenshots = page, folder, screenshots
        self.keyboard = page.keyboard
        self.status = page.locator("#ipu-tools\\.ipu-tools\\.ipu\\.status")
        self.quick_input = page.locator(".quick-input-widget")
        self.hover = page.locator(".monaco-hover:visible")
        page.set_default_timeout(SECONDS * 1000)

    def find(self, selector, text=None):
        return self.page.locator(selector, has_text=text)

    def screenshot(self, name):
        self.page.screenshot(path=self.screenshots / f"{name}.png")

    def reset(self):
        """Undo whatever the last test left, even if it failed halfway."""
        self.keyboard.press("Escape")
        if self.find(".debug-toolbar").is_visible():
            self.stop_debugging()
        self.command("Remove All Breakpoints")
        while tabs := self.find(".tabs-container .tab").count():
            self.command("View: Revert and Close Editor")
            expect(self.find(".tabs-container .tab")).to_have_count(tabs - 1)
        self.command("Notifications: Clear All Notifications")
        if self.find(".part.panel").is_visible():
            self.command("View: Toggle Panel Visibility")
        if self.find(".part.sidebar").is_visible():
            self.command("View: Toggle Primary Side Bar Visibility")

    # ---- The command palette and other pickers

    def command(self, name):
        self._pick_from(f">{name}", re.compile(rf"^(\w+: )?{re.escape(name)}(\.\.\.)?$"))

    def open(self, name):
        self._pick_from(name, re.compile(rf"^{re.escape(name)}$"))
        expect(self.find(".editor-group-container.active .tab.active")).to_contain_text(name)
        expect(self.editor(name).locator(".view-line").first).to_be_visible()

    def choose(self, label, seconds=SECONDS):
        row = self.quick_input.locator(".monaco-list-row .label-name", has_text=label)
        row.first.click(timeout=seconds * 1000)

    def _pick_from(self, typed, label):
        # The list is made as the picker opens, and the picker closes if anything takes the focus.
        def attempt():
            self.keyboard.press("F1")
            self.quick_input.locator("input[type=text]").fill(typed, timeout=5000)
            self.choose(label, seconds=5)

        retried(attempt)

    # ---- Editors

    def editor(self, name):
        return self.find(f'.editor-instance .monaco-editor[data-uri*="/{name}"]').first

    def line(self, text, name="conv3.asm"):
        return self.editor(name).locator(".view-line", has_text=text).first

    def go_to(self, before, name="conv3.asm"):
        """Put the cursor in front of some text of the file as it is on disk."""
        line, column = self.position(before, name)
        self._pick_from(f":{line}:{column}", re.compile(rf"line {line}\b"))
        self.expect_cursor(line, column)

    def position(self, text, name="conv3.asm"):
        source = (self.folder / name).read_text(encoding="utf-8")
        lines = source[: source.index(text)].split("\n")
        return len(lines), len(lines[-1]) + 1

    def expect_cursor(self, line, column=r"\d+"):
        place = re.compile(rf"Ln {line}, Col {column}\b")
        expect(self.find("#status\\.editor\\.selection")).to_contain_text(place)

    def expect_marked(self, selector, text, name="conv3.asm"):
        """Wait until a decoration lies on a line with some text."""

        def attempt():
            lines = self.editor(name).locator(".view-line", has_text=text).evaluate_all(_EXTENTS)
            marks = self.editor(name).locator(selector).evaluate_all(_EXTENTS)
            found = any(top < sum(mark) / 2 < bottom for top, bottom in lines for mark in marks)
            assert found, f"no {selector} on a line with {text!r}"

        retried(attempt)

    def notification(self, text):
        return self.find(".notification-list-item", text)

    def context_menu(self, target, label):
        # A menu ignores the mouse for its first moments, but not the keyboard.
        target.click(button="right")
        item = self.page.get_by_role("menuitem", name=label)
        item.hover()
        expect(item).to_be_focused()
        self.keyboard.press("Enter")

    # ---- The debugger

    def toggle_breakpoint(self, text, name="conv3.asm"):
        self.go_to(text, name)
        self.keyboard.press("F9")
        self.expect_marked(".codicon-debug-breakpoint", text, name)

    def expect_stop(self, text, name="conv3.asm"):
        self.expect_marked(".debug-top-stack-frame-line", text, name)

    def debug_action(self, label):
        self.find(f'.debug-toolbar [aria-label^="{label}"]:not(.disabled)').click()

    def variable(self, name):
        named = self.page.locator(".name", has_text=re.compile(rf"\b{name}\b"))
        return self.find(".debug-variables .monaco-list-row").filter(has=named).first

    def expect_value(self, name, value):
        expect(self.variable(name).locator(".value")).to_have_text(re.compile(rf"^{value}\b"))

    def stop_debugging(self):
        self.debug_action("Stop")
        expect(self.find(".debug-toolbar")).to_be_hidden()


def retried(attempt):
    deadline = time.monotonic() + SECONDS
    while True:
        try:
            return attempt()
        except (AssertionError, Error):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
