import shlex
from typing import NamedTuple

import numpy as np
import pytest
from click.testing import CliRunner

from ipu_cli import main
from tests.debug.terminal import kernels

PROMPT = "debug >>> "


class Transcript(NamedTuple):
    opening: str
    replies: list[str]
    """One for each command."""
    closing: str
    """What follows the end of input."""
    errors: str

    @property
    def last(self):
        return self.replies[-1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPU_HISTORY", str(tmp_path / "history"))
    for name in ("count", "copy", "breaks", "endless", "faulty"):
        (tmp_path / f"{name}.asm").write_text(getattr(kernels, name.upper()))
    (tmp_path / "ipu.toml").write_text(kernels.PROJECT)
    np.save(tmp_path / "x.npy", np.arange(384, dtype=np.float32).reshape(3, 128))
    return tmp_path


@pytest.fixture
def debug():
    """`ipu debug` in this process, as one for every call would take minutes."""

    def run(arguments, *commands, status=0):
        typed = "".join(f"{command}\n" for command in commands)
        words = ["debug", *shlex.split(arguments)]
        result = CliRunner().invoke(main, words, typed, catch_exceptions=False)
        assert result.exit_code == status, result.output
        opening, *replies = (part.strip("\n") for part in result.stdout.split(PROMPT))
        closing = "".join(replies[len(commands) :])
        return Transcript(opening, replies[: len(commands)], closing, result.stderr)

    return run
