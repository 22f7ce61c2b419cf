"""What a user does with the extension: its status, debugger, tests and walkthrough."""

import json
import re
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.integration.vscode.waiting import click
from tests.integration.vscode.window import Window

# VS Code drops a view's `purpose` when it shows the view a second time.
_VIEW = "iframe.webview[src*='extensionId=ipu-tools']"
_TAB = "iframe.webview[src*='extensionId=ipu-tools']:not([src*='purpose=webviewView'])"
_MEMORY = "iframe.webview[src*=hexeditor]"
_INSTALL_MILLISECONDS = 600_000


class Workbench(Window):
    def __init__(self, page, folder, screenshots):
        super().__init__(page, folder, screenshots)
        self.status = page.locator("#ipu-tools\\.ipu-tools\\.ipu\\.status")
        self.frames = page.locator(".debug-call-stack .stack-frame")
        self.console = page.locator(".repl")
        self.webview = page.frame_locator(_VIEW).frame_locator("#active-frame")
        self.memory = page.frame_locator(_MEMORY).frame_locator("#active-frame")
        self.report = page.frame_locator(_TAB).frame_locator("#active-frame")

    # ---- Installing

    def expect_installed(self):
        outcome = self.notification(re.compile("ipu-tools (is|could not be) installed"))
        outcome.wait_for(timeout=_INSTALL_MILLISECONDS)
        assert "could not" not in outcome.inner_text()

    def expect_origin(self, origin):
        """Wait until the status bar says where the running server was found."""
        expect(self.status).to_have_attribute("aria-label", re.compile(f"from {origin}"))

    def walkthrough(self, step, button):
        item = self.find(".getting-started-step", step)

        def attempt():
            if item.get_attribute("aria-expanded") != "true":
                item.locator(".step-title").click()
            click(item.locator(".monaco-button", has_text=button))

        self.repeat(attempt)

    # ---- The debugger

    @contextmanager
    def launch_configuration(self, **attributes):
        """Have a launch.json, for a while. F5 uses it from the start to the end of the block."""
        name, selected = "configured", self.find("#status\\.debug")
        configuration = {"type": "ipu", "request": "launch", "name": name, **attributes}
        text = json.dumps({"configurations": [configuration]})
        try:
            self.save(
                ".vscode/launch.json", text, until=lambda: expect(selected).to_contain_text(name)
            )
            yield
        finally:
            (self.folder / ".vscode/launch.json").unlink()
            expect(selected).not_to_contain_text(name)

    def set_breakpoint(self, text, name="conv3.asm"):
        glyph = "[class*=codicon-debug-breakpoint]"

        def attempt():  # a view that is still opening takes the focus
            self.go_to(text, name)
            if not self.is_marked(glyph, text, name):
                self.keyboard.press("F9")
            self.expect_marked(glyph, text, name)

        self.repeat(attempt)

    def debug_to(self, text, case="eight rows"):
        """Stop at a line of conv3.asm, and take the breakpoint away."""
        self.set_breakpoint(text)
        self.keyboard.press("F5")
        self.choose(case)
        self.expect_stop(text)
        self.command("Remove All Breakpoints")
        expect(self.find(".glyph-margin-widgets .codicon-debug-breakpoint")).to_have_count(0)

    def expect_stop(self, text, name="conv3.asm"):
        """The highlight comes first. Commands need the frame, which then moves the cursor."""
        lines = self.path(name).read_text(encoding="utf-8").splitlines()
        numbers = "|".join(str(number) for number, line in enumerate(lines, 1) if text in line)
        self.expect_marked(".debug-top-stack-frame-line", text, name)
        self.expect_cursor(f"({numbers})")
        expect(self.find(".debug-variables .monaco-list-row").first).to_be_visible()

    def debug_action(self, label):
        click(self.find(f'.debug-toolbar [aria-label^="{label}"]:not(.disabled)'))

    def variable(self, name):
        named = self.page.locator(".name", has_text=re.compile(rf"\b{name}\b"))
        return self.find(".debug-variables .monaco-list-row").filter(has=named).first

    def reveal_variable(self, scope, name):
        """Make a scope the only open one, and scroll to one of its variables."""
        view = self.find(".debug-variables")

        def attempt():
            self.row_action(self.find(".pane:has(.debug-variables) .pane-header"), "Collapse All")
            self.expand(view.locator(".monaco-list-row[aria-level='1']", has_text=scope))
            self.scroll_to(view, self.variable(name))

        self.repeat(attempt)
        return self.variable(name)

    def expect_hovered_value(self, text, value):
        shown = self.find(".debug-hover-widget .value:visible")
        self.go_to(text)
        self.command("Debug: Show Hover", until=lambda: expect(shown).to_have_text(value))
        self.keyboard.press("Escape")

    def expect_value(self, name, value):
        expect(self.variable(name).locator(".value")).to_have_text(re.compile(rf"^{value}\b"))

    def set_value(self, name, value):
        box = self.find(".debug-variables input")

        def attempt():  # the box goes if the view is refreshed, as it is soon after a stop
            self.context_menu(self.variable(name), "Set Value")
            box.fill(str(value))
            box.press("Enter")
            self.expect_value(name, value)

        self.repeat(attempt)

    def evaluate(self, expression, result):
        """Type into the Debug Console, and wait for the answer."""
        box = self.find(".repl-input-wrapper .monaco-editor.focused")
        self.command("Focus on Debug Console View", until=box.wait_for)
        self.keyboard.insert_text(expression)
        expect(box).to_contain_text(expression)
        self.keyboard.press("Enter")
        answer = self.console.locator(".monaco-list-row:has(.evaluation-result)", has_text=result)
        expect(answer).to_be_visible()
        return answer

    def stop_debugging(self):
        self.debug_action("Stop")
        expect(self.find(".debug-toolbar")).to_be_hidden()

    # ---- The Lanes panel, which replaces its cells each time that it draws

    def lane(self, expression):
        return self.webview.locator(f'[data-expression="{expression}"]')

    def expect_lane_tooltip(self, expression, text):
        def attempt():
            self.page.mouse.move(0, 0)
            self.lane(expression).hover()
            expect(self.webview.locator(".tooltip:visible")).to_contain_text(text)

        self.repeat(attempt)

    def double_click_lane(self, expression):
        self.lane(expression).dispatch_event("dblclick")

    # ---- The Testing view

    def show_tests(self):
        self.command("Testing: Focus on Test Explorer View")
        for program in ("conv3.asm", "scale.asm"):
            self.expand(self.test(program))

    def test(self, name):
        return self.find(".test-explorer .monaco-list-row", name)
