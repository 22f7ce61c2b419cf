"""Installed outside the checkout, the package runs the example, the server and the adapter."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.debug.dap.client import Adapter
from tests.graph.onnx.small_models import perceptron
from tests.lsp.client import Client

pytestmark = pytest.mark.tools


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed_files():
    listed = "import importlib.metadata as m; print(*m.files('ipu-tools'), sep='\\n')"
    return run("python", "-c", listed).splitlines()


def built(kind, folder):
    run(sys.executable, "-m", "build", f"--{kind}", "--outdir", folder, ROOT)
    [archive] = folder.iterdir()
    return archive


@pytest.fixture(
    scope="module",
    params=["wheel", *(pytest.param(way, marks=pytest.mark.release) for way in ("sdist", "git"))],
)
def scripts(request, tmp_path_factory):
    """The commands of a new environment, which has only the package and what that declares."""
    folder = tmp_path_factory.mktemp(request.param)
    from_git = request.param == "git"
    source = f"git+{ROOT.as_uri()}" if from_git else built(request.param, folder / "dist")
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    python = shutil.which("python", path=scripts)
    run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", source)
    return scripts


@pytest.fixture(autouse=True)
def _only_what_is_installed(scripts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", f"{scripts}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(sys, "executable", shutil.which("python", path=scripts))
    assert str(scripts.parent) in run("python", "-c", "import ipu_emu; print(ipu_emu.__file__)")


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_the_example_runs(tmp_path, engine):
    shutil.copytree(ROOT / "examples/fully_connected", tmp_path / "examples/fully_connected")
    run("python", "examples/fully_connected/prepare.py")
    results = json.loads(run("ipu", "test", "examples", "--json", "--engine", engine))
    assert [result["status"] for result in results] == ["passed"] * 3


def test_the_files_that_are_not_python_are_there(tmp_path):
    run("ipu", "new", "scale")
    [kernel] = tmp_path.glob("scale/**/*.asm")
    run("ipu", "profile", kernel, "--html", "profile.html")
    assert "scale.asm" in (tmp_path / "profile.html").read_text("utf-8")
    run("ipu-as", "assemble", "--input", kernel, "--output", "scale.bin", "--format", "bin")
    assert "BKPT" in run("ipu", "disassemble", "scale.bin")
    bundled = next(Path(sys.executable).parents[1].glob("**/fully_connected.asm"))
    run("ipu", "check", "--strict", bundled)


def test_the_grammar_is_installed_and_the_documentation_generators_are_not():
    files = installed_files()
    assert "ipu_lang/syntax/grammar.lark" in files
    packages = {file.partition("/")[0] for file in files if file.endswith(".py")}
    assert packages == {
        f"ipu_{name}"
        for name in ["apps", "as", "cli", "debug", "emu", "graph", "isa", "lang", "lsp"]
    }
    assert [file for file in files if file.endswith("page.py")] == []


def test_every_file_of_the_packages_is_installed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    tracked = run("git", "ls-tree", "-r", "--name-only", "HEAD", *packages, cwd=ROOT).splitlines()
    assert {name.removeprefix("emulator/") for name in tracked} - set(installed_files()) == set()


def test_a_model_asks_for_its_extra(tmp_path):
    (tmp_path / "net.onnx").write_bytes(perceptron().SerializeToString())
    done = subprocess.run(["ipu", "model", "net.onnx"], capture_output=True, text=True)
    assert done.returncode == 2
    assert 'pip install "ipu-tools[onnx]"' in done.stderr and "Traceback" not in done.stderr


def test_the_server_reports_a_mistake():
    with Client() as client:
        [found] = client.edit("untitled:kernel", "INC lr99 1; BKPT;;\n")
    assert "lr99" in found["message"]


def test_the_adapter_steps(tmp_path):
    program = tmp_path / "count.asm"
    program.write_text("INC lr1 7;;\nBKPT;;\n")
    with Adapter() as adapter:
        adapter.start(program=str(program), stopOnEntry=True)
        adapter.stop()
        adapter.move("next")
        assert (adapter.line(), adapter.number("lr1")) == (2, 7)
