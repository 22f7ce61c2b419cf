"""The programs that tests marked `tools` drive."""

import os
import shutil
from pathlib import Path

import pytest


def tool(name, package=None):
    """A program on PATH, or where `.ci/install-tools` puts it. Its absence is a failure."""
    folder = Path(os.environ.get("IPU_TOOLS_DIR") or Path.home() / ".cache/ipu-tools")
    found = shutil.which(name) or shutil.which(name, path=folder / (package or name) / "bin")
    if not found:
        pytest.fail(f"{name} is neither on PATH nor in {folder}; run .ci/install-tools")
    return Path(found)
