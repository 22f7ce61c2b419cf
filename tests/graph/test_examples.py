"""The examples assert their own results. They are run as their readers would run them."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import ipu_lang
from ipu_cli import main
from tests.conftest import ROOT

MANUAL = (ROOT / "docs/graphs.md").read_text("utf-8")

EXPECTED = {
    "tiles.py": ["(3, 4, 5) on (1, 2, 5)", "negated: [-1.  2. -3.] on (0, 2, 5)"],
    "custom_vertex.py": ["[[ 0.  3.  6.  9.]\n [12. 15. 18. 21.]]"],
    "bounded_relu.py": [
        "BoundedRelu, n=128: all 128 elements agree (exact)",
        "BoundedRelu: n is 300, outside [0, 256]",
        "images: 1, steps: 2",
    ],
    "digits.py": ["a batch of 450: the same predictions as NumPy", "images: 1", "\n   3  "],
    "under_jax.py": ["under jax.jit: [-1.  2. -3.] on (0, 2, 5)"],
}
NEED_EXTRAS = ("digits.py", "under_jax.py")


def ipu_run(*arguments, status=0):
    result = CliRunner().invoke(main, ["run", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.name, marks=[pytest.mark.tools] * (path.name in NEED_EXTRAS))
        for path in sorted(ROOT.glob("examples/graphs/*.py"))
    ],
)
@pytest.mark.slow
def test_an_example_runs_and_is_profiled(path):
    output = ipu_run(path)
    for text in EXPECTED[path.name]:
        assert text in output
    assert re.search(r"\ntile +launches .*\n( +\d.*\n)+[\d,]+ cycles in all\n$", output)


def test_the_manual_runs_and_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    run_blocks(MANUAL.partition("\n## Dask")[0], tmp_path, monkeypatch, capsys)


@pytest.mark.tools
def test_the_last_sections_of_the_manual_run_and_print_what_they_show(
    tmp_path, monkeypatch, capsys
):
    run_blocks(MANUAL, tmp_path, monkeypatch, capsys)


def run_blocks(page, folder, monkeypatch, capsys):
    """A `text` block is what the Python before it prints. An `asm` block is the file last named."""
    monkeypatch.chdir(folder)
    names, printed = {"__name__": "__main__"}, ""
    for block in re.finditer(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        language, code = block.groups()
        if language == "text":
            assert printed == code
        elif language == "asm":
            name = re.findall(r"`(\w+\.asm)`", page[: block.start()])[-1]
            Path(name).write_text(code, "utf-8")
            assert not ipu_lang.check(code)
        elif language == "python":
            exec(code, names)
            printed = capsys.readouterr().out
    assert "graph" in names


SCRIPT = """\
import sys
import numpy as np
from ipu_graph.operators import ReLU
ReLU(tiles=(int(sys.argv[1]),))(np.ones(3, np.float32))
sys.exit(int(sys.argv[2]))
"""


@pytest.mark.slow
def test_ipu_run_keeps_a_scripts_status_and_shows_its_mistakes(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    assert "5 cycles in all" in ipu_run("--engine", "interpreter", script, 2, 0)
    ipu_run("--trace", tmp_path / "trace.json", script, 2, 0)
    assert {e["tid"] for e in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]} == {
        2
    }
    ipu_run(script, 2, 7, status=7)
    assert re.search(r"no tile 99.*\n.*script\.py:4", ipu_run(script, 99, 0, status=1))
    assert "check=True" in ipu_run("--check", script, 2, 0, status=2)
