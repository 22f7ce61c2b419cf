"""What a user does in VS Code's window. Each action waits for its effect, never for a time."""

import re
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Error, expect

from tests.integration.vscode.code_server import SECONDS, TIDY_KEY

expect.set_options(timeout=SECONDS * 1000)

# VS Code drops a view's `purpose` when it shows the view a second time.
_VIEW = "iframe.webview[src*='extensionId=ipu-tools']"
_TAB = "iframe.webview[src*='extensionId=ipu-tools']:not([src*='purpose=webviewView'])"
_EXTENTS = "all => all.map(e => e.getBoundingClientRect()).map(box => [box.top, box.bottom])"
_DECORATIONS = """(element, side) => [...element.querySelectorAll('span')]
    .map(span => getComputedStyle(span, side).content).filter(c => c != 'none').join('')"""


class Workbench:
    def __init__(self, page, folder, screenshots):
        self.page, self.folder, self.screenshots = page, folder, screenshots
        self.keyboard = page.keyboard
        self.status = page.locator("#ipu-tools\\.ipu-tools\\.ipu\\.status")
        self.quick_input = page.locator(".quick-input-widget")
        self.choices = self.quick_input.locator(".monaco-list-row .label-name")
        self.hover = page.locator(".monaco-hover:visible")
        self.frames = page.locator(".debug-call-stack .stack-frame")
        self.webview = page.frame_locator(_VIEW).frame_locator("#active-frame")
        self.report = page.frame_locator(_TAB).frame_locator("#active-frame")
        page.set_default_timeout(SECONDS * 1000)

    def find(self, selector, text=None):
        return self.page.locator(selector, has_text=text)

    def set_theme(self, name):
        self.command("Preferences: Color Theme")
        self.choose(name)
        self.find(f".monaco-workbench[class*='{name.lower().replace(' ', '_')}']").wait_for()

    def screenshot(self, name):
        self.page.screenshot(path=self.screenshots / f"{name}.png")

    def reset(self):
        """Undo whatever the last test left, even if it failed halfway."""
        self.keyboard.press("Escape")
        tabs = self.find(".tabs-container .tab")
        while count := tabs.count():
            tabs.first.click()  # a key would not get out of a webview
            self.keyboard.press(TIDY_KEY)
            expect(tabs).to_have_count(count - 1)
        self.page.mouse.move(0, 0)
        expect(self.find(".debug-toolbar")).to_be_hidden()

    @contextmanager
    def file(self, name, text):
        """Add a file to the workspace, for a while."""
        (self.folder / name).write_text(text, encoding="utf-8")
        try:
            yield
        finally:
            (self.folder / name).unlink()

    # ---- The command palette and other pickers

    def command(self, name):
        self._pick_from(f">{name}", re.compile(rf"^(\w+: )?{re.escape(name)}(\.\.\.)?$"))

    def open(self, name):
        """Open a file of the workspace by its name, or another by its absolute path."""
        typed, name = name, Path(name).name
        self._pick_from(typed, re.compile(rf"^{re.escape(name)}$"))
        expect(self.find(".editor-group-container.active .tab.active")).to_contain_text(name)
        expect(self.editor(name).locator(".view-line").first).to_be_visible()

    def choose(self, label, seconds=SECONDS):
        self.choices.filter(has_text=label).first.click(timeout=seconds * 1000)

    def answer(self, question, text):
        expect(self.quick_input.locator(".quick-input-message")).to_contain_text(question)
        self.quick_input.locator("input[type=text]").fill(text)
        self.keyboard.press("Enter")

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
        file = Path(name) if Path(name).is_absolute() else next(self.folder.rglob(name))
        source = file.read_text(encoding="utf-8")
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

    def expect_prefix(self, text, prefix):
        """Wait for what a decoration has put in front of a line."""

        def attempt():
            found = self.line(text).evaluate(_DECORATIONS, "::before")
            assert found.replace('"', "").split() == prefix.split()

        retried(attempt)

    def expect_suffix(self, pattern, name):
        """Wait for what a decoration has put after any line in view."""

        def attempt():
            assert re.search(pattern, self.editor(name).evaluate(_DECORATIONS, "::after"))

        retried(attempt)

    def walkthrough(self, step, button):
        item = self.find(".getting-started-step", step)
        item.locator(".step-title").click()
        item.locator(".monaco-button", has_text=button).click()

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
        self.expect_marked(".codicon-debug-breakpoint", text, Path(name).name)

    def debug_to(self, text, case="eight rows"):
        """Stop at a line of conv3.asm, and take the breakpoint away."""
        self.toggle_breakpoint(text)
        self.keyboard.press("F5")
        self.choose(case)
        self.expect_stop(text)
        self.command("Remove All Breakpoints")
        expect(self.find(".glyph-margin-widgets .codicon-debug-breakpoint")).to_have_count(0)

    def expect_stop(self, text, name="conv3.asm"):
        self.expect_marked(".debug-top-stack-frame-line", text, name)

    def debug_action(self, label):
        self.find(f'.debug-toolbar [aria-label^="{label}"]:not(.disabled)').click()

    def variable(self, name):
        named = self.page.locator(".name", has_text=re.compile(rf"\b{name}\b"))
        return self.find(".debug-variables .monaco-list-row").filter(has=named).first

    def expect_hovered_value(self, text, value):
        self.go_to(text)
        self.command("Debug: Show Hover")
        expect(self.find(".debug-hover-widget .value:visible")).to_have_text(value)
        self.keyboard.press("Escape")

    def expect_value(self, name, value):
        expect(self.variable(name).locator(".value")).to_have_text(re.compile(rf"^{value}\b"))

    def set_value(self, name, value):
        self.context_menu(self.variable(name), "Set Value")
        self.find(".debug-variables input").fill(str(value))
        self.keyboard.press("Enter")
        self.expect_value(name, value)

    def stop_debugging(self):
        self.debug_action("Stop")
        expect(self.find(".debug-toolbar")).to_be_hidden()

    # ---- The Testing view

    def show_tests(self):
        self.command("Testing: Focus on Test Explorer View")
        for program in ("conv3.asm", "scale.asm"):
            if self.test(program).get_attribute("aria-expanded") != "true":
                self.test(program).locator(".monaco-tl-twistie").click()
            expect(self.test(program)).to_have_attribute("aria-expanded", "true")

    def test(self, name):
        return self.find(".test-explorer .monaco-list-row", name)


def retried(attempt):
    deadline = time.monotonic() + SECONDS
    while True:
        try:
            return attempt()
        except (AssertionError, Error):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
