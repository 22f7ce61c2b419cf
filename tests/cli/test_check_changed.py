"""`ipu check --changed`, with the files that the pre-commit hook gives it."""

import json
import re
from pathlib import Path

import pytest

from tests.conftest import ROOT

WRONG = "INC lr99 1;;\nBKPT;;\n"
FILES = {
    "ipu.toml": 'include = ["lib"]\n',
    "lib/inner.inc": "INC lr1 1;;\n",
    "lib/outer.j2": '{% include "inner.inc" %}\n',
    "a/first.asm": '{% include "outer.j2" %}\n' + WRONG,
    "a/second.asm.j2": '{% include "inner.inc" %}\n' + WRONG,
    "b/kernel.toml": (ROOT / "tests/fixtures/0.1.0/project/copy/kernel.toml").read_text("utf-8"),
    "b/copy.asm": WRONG,
    "site/page.j2": "<p>{{ not assembly }}</p>\n",
}


@pytest.mark.parametrize(
    ("changed", "programs"),
    [
        ("lib/inner.inc", {"first.asm", "second.asm.j2"}),
        ("lib/outer.j2", {"first.asm"}),
        ("a/first.asm", {"first.asm"}),
        ("b/kernel.toml", {"copy.asm"}),
        ("ipu.toml", {"first.asm", "second.asm.j2", "copy.asm"}),
        ("site/page.j2", set()),
    ],
)
def test_a_change_checks_the_programs_that_it_affects(ipu, changed, programs):
    hooks = (ROOT / ".pre-commit-hooks.yaml").read_text("utf-8")
    entry, files = re.search(r"entry: ipu (check.*)\n.*\n +files: (.*)", hooks).groups()
    assert re.search(files, changed)
    ipu.write(FILES)
    found = json.loads(ipu(f"{entry} --json {changed}", status=int(bool(programs))).stdout)
    assert {Path(d["file"]).name for d in found if "lr99" in d["message"]} == programs
