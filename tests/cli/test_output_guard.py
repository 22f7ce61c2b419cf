"""No command writes over a file that it reads, or that somebody wrote by hand."""

import os

import pytest
from click.testing import CliRunner

from ipu_as.cli import cli
from tests.cli.kernels import APP, DOUBLE, PROJECT, case
from tests.links import symlink

INCLUDING = PROJECT | {"double.asm": '{% include "lib.part" %}\n' + DOUBLE, "lib.part": "# mine\n"}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize("target", ["lib.part", "soft", "hard", "locked", "other.inc", "ipu.toml"])
@pytest.mark.parametrize(
    "line",
    [
        "assemble double.asm -o {}",
        "disassemble double.asm -o {}",
        "run double.asm --dump {}@0:4",
        "run double.asm --trace {}",
        "profile double.asm --html {}",
        "debug double.asm --dump {}@0:4",
    ],
)
def test_an_output_is_refused(ipu, folder, line, target):
    ipu.write(INCLUDING | {"locked": "mine", "other.inc": "mine"})
    (folder / "locked").chmod(0o444)
    if target == "soft":
        symlink(folder / "soft", "lib.part")
    os.link(folder / "lib.part", folder / "hard")
    if line.startswith("disassemble") and target == "other.inc":
        ipu(line.format(target))  # it writes assembly
        return
    before = contents(folder)
    result = ipu(line.format(target), status=2)
    assert "overwritten" in result.stderr
    assert not result.stdout
    assert contents(folder) == before


def test_ipu_as_keeps_an_include(ipu, folder):
    ipu.write(INCLUDING)
    result = CliRunner().invoke(cli, ["assemble", "--input", "double.asm", "--output", "lib.part"])
    assert (result.exit_code, (folder / "lib.part").read_text()) == (2, "# mine\n")


def test_the_debugger_keeps_an_include_and_saves_over_what_it_restored(ipu, folder):
    ipu.write(INCLUDING)
    typed = "save lib.part\nsnapshot lib.part\nsave s.json\nrestore s.json\nsave s.json\nquit\n"
    output = ipu("debug double.asm", typed=typed).output
    assert (output.count("is an input"), output.count("saved to s.json")) == (2, 2)
    assert (folder / "lib.part").read_text() == "# mine\n"


def test_what_a_harness_opens_is_an_input(ipu):
    ipu.write({"double.asm": DOUBLE, "x.npy": PROJECT["x.npy"], "guarded_app.py": APP})
    line = "run double.asm --app guarded_app:App --arg inputs_path=x.npy --dump x.npy@0:4"
    assert "`x.npy` is an input" in ipu(line, status=2).stderr


@pytest.mark.parametrize(
    ("golden", "reason"),
    [
        ("golden.py", "not a golden data file"),
        ("new.asm", "not a golden data file"),
        ("NOTES", "not a golden data file"),
        ("../outside.bin", "outside the project"),
        ("link.bin", "outside the project"),
        ("locked.bin", "read-only"),
    ],
)
def test_update_writes_only_goldens_of_the_project(ipu, folder, golden, reason):
    files = PROJECT | {"golden.py": "x = 1\n", "NOTES": "my notes\n", "locked.bin": b"\1" * 8}
    files["ipu.toml"] = case(expect=f'{{ file = "{golden}", address = 0x8000 }}')
    ipu.write({f"p/{name}": data for name, data in files.items()} | {"outside.bin": b"\1" * 8})
    (folder / "p/locked.bin").chmod(0o444)
    if golden == "link.bin":
        symlink(folder / "p/link.bin", "../outside.bin")
    before = contents(folder)
    assert reason in ipu("test p --update", status=1).stdout
    assert contents(folder) == before


@pytest.mark.parametrize("target", ["lib.part", "y.npy", "z.bin"])
def test_junit_keeps_the_files_of_every_case(ipu, folder, target):
    other = case("other").replace("x.npy", "z.bin")
    ipu.write(INCLUDING | {"z.bin": b"\1" * 8, "ipu.toml": case() + other})
    before = contents(folder)
    assert "is an input" in ipu(f"test -k small --junit {target}", status=2).stderr
    assert contents(folder) == before


def test_update_keeps_the_input_of_a_deselected_case(ipu, folder):
    other = case("other").replace("x.npy", "y.npy")
    ipu.write(PROJECT | {"y.npy": PROJECT["x.npy"], "ipu.toml": case() + other})
    before = contents(folder)
    assert "`y.npy` is an input" in ipu("test -k small --update", status=1).stdout
    assert contents(folder) == before


def test_update_keeps_what_a_harness_reads(ipu, folder):
    toml = """[[case]]
program = "double.asm"
app = "reading_app:App"
args = { inputs_path = "x.npy" }
expect = [{ file = "x.npy", address = 0x8000 }]
"""
    ipu.write(PROJECT | {"reading_app.py": APP, "ipu.toml": toml})
    before = contents(folder)
    assert "`x.npy` is an input" in ipu("test --update", status=1).stdout
    assert contents(folder) == before
