import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.integration.vscode.code_server import code_server
from tests.tools import tool

SCREENSHOTS = ROOT / "build/screenshots"

collect_ignore = ["kernels"]  # the workspace's cases, one of which is meant to fail

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="session")
def make():
    """Makes a target of the extension with the Python that runs the tests."""
    command = ["make", "-f", "vscode-extension/extension.mk", f"PYTHON={sys.executable}", "VENV="]
    return lambda target: subprocess.run([*command, target], cwd=ROOT, check=False).returncode


@pytest.fixture(scope="session")
def vsix(make):
    assert make("vsix") == 0
    return ROOT / "dist/ipu-tools.vsix"


@pytest.fixture(scope="session")
def expect():
    """Playwright's, imported late so that collecting these tests does not need it."""
    from playwright.sync_api import expect

    return expect


@pytest.fixture(scope="package")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=OFFLINE)


@pytest.fixture(scope="package")
def new_profile(vsix, browser, tmp_path_factory):
    """Starts a new installation of VS Code that has our extension, but not yet ipu-tools."""

    @contextmanager
    def started(**options):
        home = tmp_path_factory.mktemp("vscode") / "Zoë's home"
        with code_server(home, vsix, **options) as url:
            yield Profile(home, url, browser)

    return started


@pytest.fixture(scope="package")
def shared_profile(new_profile):
    with new_profile(extensions=[Path(__file__).with_name("memory_viewer")]) as profile:
        yield profile


@pytest.fixture(scope="package")
def shared_window(shared_profile):
    """Its server and debugger come from the extension's own Install."""
    with shared_profile.window() as code:
        code.status.filter(has_text="not installed").wait_for()
        code.command("Install ipu-tools")
        code.expect_installed()
        yield code


@pytest.fixture
def code(shared_window, request):
    """The shared window, with conv3.asm analysed. Its last state is saved as a screenshot."""
    shared_window.reset()
    shared_window.open("conv3.asm")
    shared_window.status.filter(has_text="IPU 2026.08 · 15 bundles").wait_for()
    shared_window.expect_origin("the extension's own environment")
    yield shared_window
    shared_window.screenshot(request.node.name)


class Profile:
    def __init__(self, home, url, browser):
        self.home, self._url, self._browser = home, url, browser

    @contextmanager
    def window(self, name="café kernels $1", prepare=lambda folder: None):
        """Open conv3.asm in a new copy of `kernels/`."""
        from tests.integration.vscode.workbench import Workbench

        folder = _workspace(self.home / name)
        prepare(folder)
        with self._browser.new_page(viewport={"width": 1440, "height": 920}) as page:
            code = Workbench(page, folder, SCREENSHOTS)
            page.goto(self._url(folder, "conv3.asm"))
            code.line("macro multiply").wait_for()
            try:
                yield code
            except BaseException:
                code.screenshot("failure")
                raise
        assert not (folder / "shadowed").exists()

    def installed(self, path):
        """Find a file of the packages that Install has put in the extension's environment."""
        (file,) = self.home.glob(
            f"data/User/globalStorage/*/environment/lib/*/site-packages/{path}"
        )
        return file


def _workspace(folder):
    shutil.copytree(Path(__file__).parent / "kernels", folder)
    x = np.sin(np.arange(128) / 9 + np.arange(10)[:, None]) * np.linspace(0.5, 2, 128)
    w = np.pad([0.5, -1.25, 0.25], (0, 125))
    y = np.maximum(sum(w[tap] * x[tap : tap + 8] for tap in range(3)), 0)
    for name, array in {"x": x, "w": w, "y": y}.items():
        np.save(folder / f"{name}.npy", array.astype(np.float32))
    # A workspace must never stand in for the installed package.
    (folder / "ipu_lang.py").write_text(f"open({str(folder / 'shadowed')!r}, 'w')\n")
    return folder
