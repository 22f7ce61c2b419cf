"""How the tests wait for VS Code: for an effect, never for a time."""

import time
from contextlib import contextmanager, suppress

from playwright.sync_api import Error, expect

from tests.integration.vscode.code_server import SECONDS

_SHORTER_WAITS = (4, 8, 16)


class Waiter:
    """Owns the timeout of a page's actions, and that of `expect`."""

    def __init__(self, page):
        self._page = page
        self._set_timeout(SECONDS)

    def poll(self, check):
        """Look until `check` passes, for what `expect` cannot express."""
        deadline = time.monotonic() + self._seconds
        while time.monotonic() < deadline:
            with suppress(AssertionError, Error):
                return check()
            time.sleep(0.1)
        return check()

    def repeat(self, attempt):
        """Act again, as a user would, if VS Code has dropped an action.

        `attempt` acts and waits for the effect. It must be harmless to repeat.
        """
        for seconds in _SHORTER_WAITS:
            with suppress(AssertionError, Error), self._timeout(seconds):
                return attempt()
            self._page.mouse.move(0, 0)  # a tooltip may be in the way
        with self._timeout(SECONDS):
            return attempt()

    @contextmanager
    def _timeout(self, seconds):
        before = self._seconds
        self._set_timeout(seconds)
        try:
            yield
        finally:
            self._set_timeout(before)

    def _set_timeout(self, seconds):
        self._seconds = seconds
        self._page.set_default_timeout(seconds * 1000)
        expect.set_options(timeout=seconds * 1000)


def click(target):
    """Click in one event. A real click is lost if VS Code redraws between press and release."""
    target.locator("visible=true").first.dispatch_event("click")
