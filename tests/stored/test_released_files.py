"""Files that each release wrote. Never write them again: every later release must read them."""

import io
import json
import pickle
import shutil
import subprocess
import sys
import zipfile

import pytest
from click.testing import CliRunner

import ipu_lang
from ipu_cli import main
from tests.conftest import ROOT
from tests.stored.observe import observe

FIXTURES = ROOT / "tests/fixtures"
RELEASES = sorted(file.parent.name for file in FIXTURES.glob("*/pickles.json"))
EXPECTED = {
    f"{release}/{name}": seen
    for release in RELEASES
    for name, seen in json.loads((FIXTURES / release / "pickles.json").read_text("utf-8")).items()
}
CASES = {"sum03": "int8", "sum08": "fp32", "sum10": "rows"}

LOAD_AND_OBSERVE = """
import json, pickle, sys
value = pickle.load(sys.stdin.buffer)
from tests.stored.observe import observe
print(json.dumps(observe(value)))
"""


def stored(name):
    release, member = name.split("/")
    with zipfile.ZipFile(FIXTURES / release / "pickles.zip") as archive:
        data = archive.read(member)
    if sys.platform == "win32" and b"PosixPath" in data:
        pytest.skip("it was written on Linux, whose paths Windows cannot unpickle")
    return data


@pytest.fixture(params=RELEASES)
def folder(request):
    return FIXTURES / request.param


@pytest.fixture
def ipu(folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "files")
    monkeypatch.chdir(tmp_path / "files/project")
    monkeypatch.setenv("IPU_HISTORY", str(tmp_path / "history"))

    def run(command, typed=""):
        result = CliRunner().invoke(main, command.split(), typed, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run


@pytest.mark.parametrize("name", EXPECTED)
def test_a_pickle_opens_whole_and_runs_to_the_same_result(name):
    assert observe(pickle.loads(stored(name))) == EXPECTED[name]


# Each starts in another package, or needs names in modules that still exist.
FIRST_IMPORTS = [
    f"0.1.0/{name}"
    for name in ("sum10-program", "sum03-faulted", "sum08-linted", "values", "sharded")
]


@pytest.mark.parametrize(
    "name",
    [n if n in FIRST_IMPORTS else pytest.param(n, marks=pytest.mark.slow) for n in EXPECTED],
)
def test_a_pickle_opens_in_a_process_that_has_imported_nothing(name):
    command = [sys.executable, "-c", LOAD_AND_OBSERVE]
    child = subprocess.run(command, input=stored(name), capture_output=True, cwd=ROOT)
    assert child.returncode == 0, child.stderr.decode()
    assert json.loads(child.stdout) == EXPECTED[name]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_loaded_pickle_can_be_pickled_again_without_tables_or_analyses(name):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    again = Recorder(io.BytesIO(pickle.dumps(pickle.loads(stored(name))))).load()
    assert observe(again) == EXPECTED[name]
    internal = ("ipu_lang.isa.", "ipu_lang.flow", "ipu_lang.pickles")
    assert [module for module in named if module.startswith(internal)] == []


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_listing_has_the_entries_that_assembling_gives(folder, name):
    loaded = pickle.loads(stored(f"{folder.name}/{name}-linted")).machine.program.listing
    assembled = ipu_lang.load_program(folder / f"project/{name}.asm").listing
    assert loaded.bundles == assembled.bundles


def test_the_cases_of_an_ipu_toml_pass(ipu):
    assert "3 passed" in ipu("test ipu.toml")


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("suffix", [".bin", ".mem"])
def test_machine_code_is_read_and_written_as_before(ipu, folder, tmp_path, name, suffix):
    file = folder / f"{name}{suffix}"
    assert ipu_lang.load_program(file) == ipu_lang.load_program(f"{name}.asm")
    ipu(f"assemble {name}.asm -o ../../again{suffix}")
    assert (tmp_path / f"again{suffix}").read_bytes() == file.read_bytes()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("command", ["save", "snapshot"])
def test_the_debugger_restores_its_files(ipu, folder, tmp_path, name, command):
    file = f"{name}.{command}.json"
    typed = f"restore ../{file}\n{command} ../../again.json\n"
    assert "Restored" in ipu(f"debug {name}.asm --case {CASES[name]}", typed)
    again = json.loads((tmp_path / "again.json").read_text("utf-8"))
    assert again == json.loads((folder / file).read_text("utf-8"))
