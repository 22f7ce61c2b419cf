"""What a user does in any VS Code window: pickers, editors, notifications and menus."""

import re
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.integration.vscode.code_server import TIDY_KEY
from tests.integration.vscode.waiting import Waiter, click

_EXTENTS = "all => all.map(e => e.getBoundingClientRect()).map(box => [box.top, box.bottom])"
_DECORATIONS = """(element, side) => [...element.querySelectorAll('span')]
    .map(span => getComputedStyle(span, side).content).filter(c => c != 'none').join('')"""


class Window:
    click = staticmethod(click)

    def __init__(self, page, folder, screenshots):
        self.page, self.folder, self.screenshots = page, folder, screenshots
        self.keyboard = page.keyboard
        waiter = Waiter(page)
        self.poll, self.repeat = waiter.poll, waiter.repeat
        self.quick_input = page.locator(".quick-input-widget")
        self.choices = self.quick_input.locator(".monaco-list-row .label-name:visible")
        self.suggestions = page.locator(".suggest-widget.visible .monaco-list-row")
        self._input = self.quick_input.locator("input[type=text]")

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
        tabs = self.find(".tabs-container .tab")

        def close_one():
            self._close_picker()
            self.keyboard.press("Escape")
            if count := tabs.count():
                tabs.first.click()  # a key would not get out of a webview
                self.keyboard.press(TIDY_KEY)
                expect(tabs).not_to_have_count(count)

        while tabs.count():
            self.repeat(close_one)
        self.page.mouse.move(0, 0)
        expect(self.find(".debug-toolbar")).to_be_hidden()

    def path(self, name):
        """Find a file of the workspace by its name, or another by its absolute path."""
        return Path(name) if Path(name).is_absolute() else next(self.folder.rglob(name))

    @contextmanager
    def file(self, name, content):
        """Add a file to the workspace, for a while."""
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            yield
        finally:
            (self.folder / name).unlink()

    def save(self, name, text, *, until):
        """Write a file that VS Code watches. A watcher that is still starting misses a change."""

        def attempt():
            (self.folder / name).write_text(text, encoding="utf-8")
            until()

        self.repeat(attempt)

    # ---- The command palette and other pickers

    def command(self, name, *, until=lambda: None):
        """Run a command, and again if the effect that `until` waits for does not come.

        VS Code cancels a request to the language server on many events, some of them timers.
        """
        label = re.compile(rf"^([\w ]+: )?{re.escape(name)}(\.\.\.)?$")
        self._pick(f">{name}", label, until)

    def open(self, name):
        file = self.path(name)  # a search by name would miss a new file
        label = re.compile(rf"^{re.escape(file.name)}$")
        self._pick(str(file), label, lambda: self.expect_focus(name))

    def choose(self, label):
        click(self.choices.filter(has_text=label))

    def answer(self, question, text):
        expect(self.quick_input.locator(".quick-input-message")).to_contain_text(question)
        self._input.fill(text)
        self._input.press("Enter")

    def _pick(self, typed, label, until):
        # The list is made as the picker opens, so it lacks a command or a file that comes later.
        def attempt():
            self._close_picker()
            self.keyboard.press("F1")
            self._input.fill(typed)
            self.choose(label)
            until()

        self.repeat(attempt)

    def _close_picker(self):
        if self._input.is_visible():
            self._input.press("Escape")

    # ---- Editors

    def editor(self, name):
        return self.find(f'.editor-instance .monaco-editor[data-uri*="/{Path(name).name}"]').first

    def line(self, text, name="conv3.asm"):
        return self.editor(name).locator(".view-line", has_text=text).first

    def editor_action(self, label):
        click(self.find(f'.editor-actions a[aria-label^="{label}"]'))

    def expect_focus(self, name):
        expect(self.editor(name)).to_have_class(re.compile(r"\bfocused\b"))
        expect(self.editor(name).locator(".view-line").first).to_be_visible()

    def go_to(self, before, name="conv3.asm"):
        """Put the cursor in front of some text of the file as it is on disk."""
        line, column = self.position(before, name)

        def arrived():
            self.expect_cursor(line, column)
            self.expect_focus(name)

        self._pick(f":{line}:{column}", re.compile(rf"line {line}\b"), arrived)

    def position(self, text, name="conv3.asm"):
        source = self.path(name).read_text(encoding="utf-8")
        lines = source[: source.index(text)].split("\n")
        return len(lines), len(lines[-1]) + 1

    def expect_cursor(self, line, column=r"\d+"):
        place = re.compile(rf"Ln {line}, Col {column}\b")
        expect(self.find("#status\\.editor\\.selection")).to_contain_text(place)

    def is_marked(self, selector, text, name):
        """Whether a decoration lies on a line with some text."""
        lines = self.editor(name).locator(".view-line", has_text=text).evaluate_all(_EXTENTS)
        marks = self.editor(name).locator(selector).evaluate_all(_EXTENTS)
        return any(top < sum(mark) / 2 < bottom for top, bottom in lines for mark in marks)

    def expect_marked(self, selector, text, name="conv3.asm"):
        def check():
            assert self.is_marked(selector, text, name), f"no {selector} on a line with {text!r}"

        self.poll(check)

    def expect_prefix(self, text, pattern, name="conv3.asm"):
        """Wait for what a decoration has put in front of a line."""

        def check():
            found = self.line(text, name).evaluate(_DECORATIONS, "::before")
            words = " ".join(found.replace('"', "").split())
            assert re.fullmatch(pattern, words)

        self.poll(check)

    def expect_suffix(self, pattern, name):
        """Wait for what a decoration has put after any line in view."""

        def check():
            assert re.search(pattern, self.editor(name).evaluate(_DECORATIONS, "::after"))

        self.poll(check)

    def expect_hover(self, text):
        hover = self.find(".monaco-editor .monaco-hover:visible")
        self.command("Show or Focus Hover", until=lambda: expect(hover).to_contain_text(text))

    def expect_quick_fix(self, title):
        """Open the fixes at the cursor, so that Enter applies this one.

        After one Quick Fix, VS Code holds its next automatic request back for half a second. That
        one cancels a Quick Fix in flight, which then says "No code actions available".
        """
        first = self.find(".action-widget .monaco-list-row.focused")
        self.command("Quick Fix", until=lambda: expect(first).to_contain_text(title))

    # ---- Trees, which have elements only for the rows in view

    def expand(self, row, expanded=True):
        state = str(expanded).lower()

        def attempt():
            if row.get_attribute("aria-expanded") != state:
                click(row.locator(".monaco-tl-twistie"))
            expect(row).to_have_attribute("aria-expanded", state)

        self.repeat(attempt)

    def scroll_to(self, tree, row):
        def check():
            if not row.count():
                tree.hover()
                self.page.mouse.wheel(0, 120)
            assert row.count()

        self.poll(check)

    def row_action(self, row, label):
        """Use a button that a row shows under the mouse."""

        def attempt():
            row.hover()
            click(row.locator(f'a[aria-label^="{label}"]'))

        self.repeat(attempt)

    # ---- Notifications and menus

    def notification(self, text):
        return self.find(".notification-list-item:visible", text)

    def answer_notification(self, text, button):
        def attempt():
            if not self.notification(text).count():  # a toast hides itself after some seconds
                self.command("Show Notifications")
            click(self.notification(text).get_by_role("button", name=button))

        self.repeat(attempt)
        if self.find(".notifications-center.visible").count():
            self.command("Hide Notifications")

    def context_menu(self, target, label):
        """A menu lacks the item if its view is about to be refreshed."""
        item = self.page.get_by_role("menuitem", name=label)

        def attempt():
            if self.page.get_by_role("menu").count():
                self.keyboard.press("Escape")
            target.click(button="right")
            item.hover()
            expect(item).to_be_focused()

        self.repeat(attempt)
        self.keyboard.press("Enter")  # a menu ignores the mouse for its first moments
