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

collect_ignore = ["kernels"]  # the cases of the tour, one of which is meant to fail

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
    from tests.integration.vscode.workbench import expect

    return expect


@pytest.fixture(scope="package")
def launch(vsix, tmp_path_factory):
    """Opens conv3.asm in a new installation of VS Code that has only our extension."""
    from playwright.sync_api import sync_playwright

    from tests.integration.vscode.workbench import Workbench

    @contextmanager
    def launched(prepare=lambda folder: None, **options):
        home = tmp_path_factory.mktemp("vscode") / "Zoë's home"
        folder = _workspace(home / "café kernels $1")
        prepare(folder)
        with (
            code_server(home, vsix, **options) as url,
            browser.new_page(viewport={"width": 1440, "height": 920}) as page,
        ):
            workbench = Workbench(page, folder, SCREENSHOTS)
            page.goto(url(folder, "conv3.asm"))
            workbench.line("macro multiply").wait_for()
            try:
                yield workbench
            except BaseException:
                workbench.screenshot("failure")
                raise
        assert not (folder / "shadowed").exists()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=OFFLINE)
        yield launched


@pytest.fixture(scope="package")
def shared_window(launch):
    with launch(settings={"ipu.python": sys.executable}) as workbench:
        yield workbench


@pytest.fixture
def code(shared_window, request):
    """The tour's window, with conv3.asm analysed. Its last state is saved as a screenshot."""
    shared_window.reset()
    shared_window.open("conv3.asm")
    shared_window.status.filter(has_text="bundles").wait_for()
    yield shared_window
    shared_window.screenshot(request.node.name)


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
