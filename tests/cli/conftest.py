import shlex
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from ipu_cli import main

COMMAND = [sys.executable, "-m", "ipu_lang"]


class Ipu:
    """The `ipu` command in a test's folder. A process for every call would take minutes."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, line, status=0, typed=None):
        """`status` is the exit status to insist on, or None for any."""
        result = CliRunner().invoke(main, shlex.split(line), typed, catch_exceptions=False)
        assert status in (None, result.exit_code), result.output
        return result

    def process(self, line, status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        result = subprocess.run(COMMAND + shlex.split(line), text=True, timeout=120, **options)
        assert result.returncode == status, (result.stdout, result.stderr)
        assert "Traceback" not in result.stderr
        return result

    def start(self, line, **options):
        return subprocess.Popen(COMMAND + shlex.split(line), **options)

    def write(self, files):
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, np.ndarray):
                np.save(path, content)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def ipu(folder):
    return Ipu(folder)
