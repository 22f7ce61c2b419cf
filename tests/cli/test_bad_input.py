import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ipu_lang
from ipu_cli import COMMANDS
from tests.cli.kernels import DOUBLE, PROJECT, X, case

BINARY = ipu_lang.assemble(DOUBLE).binary

full_disk = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")


def npy(array, **options):
    np.save(file := io.BytesIO(), array, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rnu double.asm", "did you mean `run`?"),
        ("run absent.asm", "does not exist"),
        ("run sub", "is a directory"),
        ("run double.asm extra", "is an unexpected argument"),
        ("run double.asm --isa 2025", "2026.08"),
        ("run double.asm --mode fp33", "did you mean `fp32`?"),
        ("run double.asm --cr 2", "not of the form N=VALUE"),
        ("run double.asm --cr 16=1", "numbered 0 to 15"),
        ("run double.asm --cr 2=many", "many"),
        ("run double.asm --cr 1=5", "cr1 is fixed at 1"),
        ("run double.asm --lr 0=0x1_0000_0000", "4294967295"),
        ("run double.asm --max-cycles 0", "max_cycles"),
        ("run double.asm --rtol nan", "0 or more"),
        ("run double.asm --rtol inf", "finite"),
        ("run double.asm --option nope=1", "no option `nope`"),
        ("run double.asm --load x.npy", "not of the form FILE@ADDRESS"),
        ("run double.asm --load x.npy@-4", "address"),
        ("run double.asm --load absent.npy@0x1000", "absent.npy: No such file"),
        ("run double.asm --load absent.npy@x", "absent.npy: No such file"),
        ("run double.asm --load x.npy@z", "no array `z` in `load`; give an address, or one of x"),
        ("run double.asm --load sub@0x1000", "sub: "),
        ("run double.asm --load x.npy@0x7fffff", "extend past the end of XMEM"),
        (
            "run double.asm --load x.npy@0x1000:int8",
            "element [1, 0] is 128.0, which is not a valid int8",
        ),
        ("run double.asm --load sub/x.csv@0x1000", "x.csv: its suffix means text"),
        ("run double.asm --dump y.txt@y", "y.txt: its suffix means text"),
        ("run double.asm --dump out@0", "not of the form"),
        ("run double.asm --dump out@0:3:int32", "not a whole number"),
        ("run double.asm --dump out@0:4:int33", "int32"),
        ("run double.asm --dump out@0:128:e4", "NX8"),
        ("run double.asm --dump out@0:0x1000000000", "extend past the end of XMEM"),
        ("run double.asm --dump out@z", "no array `z`"),
        ("run double.asm --dump absent/out@0:4", "No such file"),
        ("run double.asm --dump sub@0:4", "Is a directory"),
        ("run double.asm --dump double.asm@0:4", "would be overwritten"),
        ("run double.asm --dump x.npy@0:4", "`x.npy` is an input"),
        ("run double.asm --dump y.npy@y", "`y.npy` is an input"),
        ("run double.asm --dump ipu.toml@0:4", "is a source file"),
        ("run double.asm --dump out@0:4 --trace out", "two outputs"),
        ("run x.npy", "it is an array"),
        ("run ipu.toml", "`ipu test` runs them"),
        ("run double.asm --app absent:App", "no module `absent`"),
        ("run double.asm --app App", "MODULE:CLASS"),
        ("run double.asm --arg a=1", "name one with `app`"),
        ("run --cr 2=1 sub/script.py", "takes no case"),
        ("assemble double.asm -o double.asm", "would be overwritten"),
        ("assemble double.asm -o sub/script.py", "is a source file"),
        ("assemble double.asm -o sub", "is a directory"),
        ("assemble double.asm -o absent/out", "No such file"),
        ("assemble double.bin -o out", "it is machine code"),
        ("disassemble double.bin -o double.bin", "would be overwritten"),
        ("expand sub", "is a directory"),
        ("test absent", "does not exist"),
        ("test --junit absent/out", "No such file"),
        ("test --junit double.asm", "would be overwritten"),
        ("new double.asm/app", "Not a directory" if os.name == "posix" else "error: double.asm"),
    ],
)
def test_a_wrong_call(ipu, folder, line, message):
    ipu.write(PROJECT | {"double.bin": BINARY, "out": "earlier"})
    ipu.write({"sub/script.py": "", "sub/x.csv": "1,2\n"})
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert message in ipu(line, status=2).stderr
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("k.bin", BINARY[:-5], "truncated"),
        ("k.bin", b"", "empty"),
        ("k.bin", b"\xff" * 24, "--isa"),
        ("k.mem", b"0x12\nzz\n", "line 2"),
        ("k.asm", BINARY, "error["),
        ("k.asm", b"INC lr0;;", "k.asm:1:"),
    ],
    ids=["truncated", "empty", "no program", "mem", "binary as source", "source"],
)
@pytest.mark.parametrize("line", ["run {} --dump out@0:4", "disassemble {} -o out"])
def test_a_wrong_program(ipu, folder, line, name, content, message):
    ipu.write({name: content, "out": "earlier"})
    result = ipu(line.format(name), status=1)
    assert message in result.stderr
    assert (result.stdout, (folder / "out").read_text()) == ("", "earlier")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(X.astype(np.float64)), "it holds float64"),
        (npy(X.astype(np.complex64)), "not integers or floats"),
        (npy(np.array(["a"])), "not integers or floats"),
        (npy(X)[:-1], "truncated"),
        (npy(X)[:20], "header is damaged"),
        (npy(X).replace(b"(2, 128), }      ", b"(2, 99999999999)}"), "does not fit"),
        (npy(X[:0]), "empty"),
        (X.tobytes(), "not a NumPy array"),
        (pickle.dumps(X), "not a NumPy array"),
        (b"PK\3\4", ".npz"),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("name", ["x.npy", "y.npy"])
def test_a_wrong_array_is_blamed_on_its_entry(ipu, name, content, message):
    ipu.write(PROJECT | {name: content})
    error = ipu("run double.asm", status=1).stderr
    assert error.startswith(f"error[data]: {name}: ")
    assert message in error
    assert "--> ipu.toml:" in error


def test_byte_order_and_memory_order_make_no_difference(ipu):
    ipu.write(PROJECT | {"x.npy": X.astype(">f4"), "y.npy": np.asfortranarray(2 * X)})
    assert ipu("run double.asm").stdout.endswith("passed\n")


def test_nothing_is_unpickled(ipu, folder):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("unpickled",)

    ipu.write(PROJECT | {"x.npy": npy(np.array([MakesAFolder()]), allow_pickle=True)})
    assert "never loaded" in ipu("run double.asm", status=1).stderr
    assert not (folder / "unpickled").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_as_people_save_them(ipu, encoding, newline):
    texts = {"double.asm": DOUBLE, "ipu.toml": case()}
    saved = {n: f"# café\n{t}".replace("\n", newline).encode(encoding) for n, t in texts.items()}
    ipu.write(PROJECT | saved)
    assert ipu("run double.asm").stdout.endswith("passed\n")


@full_disk
@pytest.mark.parametrize(
    "line",
    [
        "assemble double.asm -o /dev/full",
        "run double.asm --dump /dev/full@0:4",
        "run halt.asm --trace /dev/full",
        "test --junit /dev/full",
    ],
)
def test_a_full_disk(ipu, line):
    ipu.write(PROJECT | {"halt.asm": "HALT;;"})
    assert ipu(line, status=2).stderr == "error: /dev/full: No space left on device\n"


@full_disk
@pytest.mark.parametrize("line", ["expand double.asm", "--help"])
def test_a_full_disk_behind_stdout(ipu, line):
    ipu.write(PROJECT)
    with Path("/dev/full").open("w") as full:
        result = ipu.process(line, status=2, stdout=full)
    assert result.stderr == "error: output: No space left on device\n"


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_write_that_fails_half_way_leaves_the_earlier_output(ipu, folder):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    ipu.write({"double.asm": DOUBLE, "out.bin": "earlier"})
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = ipu.process("assemble double.asm -o out.bin", 2, preexec_fn=limit, env=environment)
    assert result.stderr == "error: out.bin: File too large\n"
    assert (folder / "out.bin").read_text() == "earlier"
    assert sorted(path.name for path in folder.iterdir()) == ["double.asm", "out.bin"]
    result = ipu.process("new app", 2, preexec_fn=limit, env=environment)
    assert result.stderr.endswith(": File too large\n")
    assert not list((folder / "app").iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_link_that_leads_to_itself(ipu, folder):
    ipu.write({"double.asm": DOUBLE})
    (folder / "loop").symlink_to("loop")
    assert ipu("new loop", status=2).stderr == "error: loop: File exists\n"
    ipu("assemble double.asm -o loop")
    assert (folder / "loop").read_bytes() == BINARY


def test_a_reader_that_leaves_early_gets_no_complaint(ipu):
    ipu.write({"long.asm": "{{ 'INC lr0 1;;\n' * 500 }}"})
    with ipu.start("expand long.asm", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(ipu, name):
    assert ipu(f"{name} --help").stdout.startswith(f"Usage: ipu {name}")
