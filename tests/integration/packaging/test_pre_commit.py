import subprocess
import sys

import pytest

from tests.conftest import ROOT


@pytest.mark.tools
@pytest.mark.release
def test_the_hooks_check_and_format(tmp_path):
    (tmp_path / "wrong.asm").write_text("INC lr99 1; BKPT;;\n")
    (untidy := tmp_path / "untidy.asm").write_text("inc   lr1 1;bkpt;;\n")
    (tmp_path / "main.asm").write_text('{% include "step.inc" %}\nBKPT;;\n')
    (tmp_path / "step.inc").write_text("INC lr98 1;;\n")
    for command in (["init"], ["add", "."]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    command = [sys.executable, "-m", "pre_commit", "try-repo", ROOT]
    command += ["--files", "wrong.asm", "untidy.asm", "step.inc"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "wrong.asm:1:5" in done.stdout, done.stdout + done.stderr
    assert "step.inc:1:5" in done.stdout
    assert untidy.read_text().strip() == "INC lr1 1; BKPT;;"
