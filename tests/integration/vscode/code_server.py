"""A real VS Code, served on loopback from a folder of its own."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, urlencode

from tests.tools import tool

SECONDS = 60
"""The longest wait for anything. It is meant for a machine that is busy with other work."""

QUIET = {
    "breadcrumbs.enabled": False,
    "chat.disableAIFeatures": True,
    "debug.openDebug": "openOnSessionStart",
    "debug.showInStatusBar": "always",
    "editor.minimap.enabled": False,
    "editor.scrollBeyondLastLine": False,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "files.hotExit": "off",
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    "terminal.integrated.gpuAcceleration": "off",
    "window.title": "${activeEditorShort}",
    "workbench.colorTheme": "Dark Modern",
    "workbench.editor.useModal": "off",
    "workbench.enableExperiments": False,
    "workbench.quickOpen.closeOnFocusLost": False,  # a stop of the debugger takes the focus
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
    "workbench.welcomePage.walkthroughs.openOnInstall": False,
}

TIDY_KEY = "F7"
TIDY = [
    "workbench.action.debug.stop",
    "workbench.debug.viewlet.action.removeAllBreakpoints",
    "testing.clearTestResults",
    "ipu.clearProfile",
    "notifications.clearAll",
    "workbench.action.closePanel",
    "workbench.action.closeSidebar",
    "workbench.action.revertAndCloseActiveEditor",
]


@contextmanager
def code_server(home, vsix, *, settings=None, trusted=True, extensions=()):
    """Yields a function from a folder and a file in it to the URL that opens them."""
    for scope, values in (("User", QUIET), ("Machine", settings or {})):
        (home / "data" / scope).mkdir(parents=True)
        (home / "data" / scope / "settings.json").write_text(json.dumps(values))
    binding = {"key": TIDY_KEY, "command": "runCommands", "args": {"commands": TIDY}}
    (home / "data/User/keybindings.json").write_text(json.dumps([binding]))
    for extension in extensions:
        shutil.copytree(extension, home / "extensions" / extension.name)
    (home / "config.yaml").write_text("auth: none\n")
    command = [
        *_program(),
        *("--config", home / "config.yaml", "--user-data-dir", home / "data"),
        *("--extensions-dir", home / "extensions", "--disable-telemetry", "--disable-update-check"),
    ]
    environment = _environment(home)
    subprocess.run([*command, "--install-extension", vsix], env=environment, check=True)
    command += ["--bind-addr", "127.0.0.1:0", "--disable-proxy"]
    command += ["--disable-workspace-trust"] if trusted else []
    log = home / "code-server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        host = _listening_at(log, process)
        yield lambda folder, name: _url(host, folder, name)
    finally:
        _end(process)


def _end(process):
    """As a crash would. The debug adapter has a group of its own, and must notice by itself."""
    import psutil

    started = psutil.Process(process.pid).children(recursive=True)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    deadline = time.monotonic() + SECONDS
    for child in started:
        # In a container, nothing may be there to reap an orphan.
        with suppress(psutil.NoSuchProcess):
            while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"left behind: {child.cmdline()}"
                time.sleep(0.1)


def _program():
    # conda-forge's launcher takes whichever Node is on PATH, and splits arguments at spaces.
    launcher = tool("code-server")
    prefix = launcher.parent.parent
    entry = prefix / "share/code-server/out/node/entry.js"
    return [prefix / "bin/node", entry] if entry.exists() else [launcher]


def _environment(home):
    """No marketplace, and no `ipu` on PATH: each test says where the extension finds it."""
    folders = [f for f in os.get_exec_path() if not Path(f, "ipu").exists()]
    inherited = {k: v for k, v in os.environ.items() if k not in ("IPU_ISA", "PYTHONPATH")}
    return inherited | {
        "EXTENSIONS_GALLERY": "{}",
        "PATH": os.pathsep.join(folders),
        "XDG_DATA_HOME": str(home / "xdg"),
    }


def _listening_at(log, process):
    deadline = time.monotonic() + SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if match := re.search(r"listening on http://(127\.0\.0\.1:\d+)/", log.read_text()):
            return match[1]
        time.sleep(0.1)
    raise AssertionError(f"code-server did not start:\n{log.read_text()}")


def _url(host, folder, name):
    payload = json.dumps([["openFile", f"vscode-remote://{host}{quote(str(folder / name))}"]])
    return f"http://{host}/?" + urlencode({"folder": folder, "payload": payload}, quote_via=quote)
