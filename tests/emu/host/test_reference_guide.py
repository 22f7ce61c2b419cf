"""The code of the reference's application guide, cut from its text and run as it stands."""

import os
import subprocess
import sys

import pytest

from ipu_apps.fully_connected import FullyConnectedApp
from ipu_as.lark_tree import assemble_to_bin_file

DTYPES = ["INT8", "FP8_E4M3", "FP8_E5M2"]

# Each listing by its file, its first words, and the words that follow it.
LISTINGS = {
    "fully_connected.asm": ("set                 lr0 0", "Python Application Class"),
    "ipu_apps/my_app/__init__.py": ('"""My IPU application', "Key points:"),
    "ipu_apps/my_app/__main__.py": ('"""Debug runner for my_app', "Key points:"),
    "test_my_app.py": ('"""End-to-end regression tests', "Key points:"),
    "ipu_apps/fully_connected/__init__.py": ('"""Fully-connected layer test', "Interactive Debug"),
    "ipu_apps/fully_connected/__main__.py": ('"""Debug runner for the fully', "Key observations:"),
}


@pytest.fixture
def project(shared, tmp_path):
    [guide] = (shared / "seeds").glob("*_57edf9d61466d8ff.txt")
    text = guide.read_text("utf-8")
    for name, (first, following) in LISTINGS.items():
        start = text.index(first)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text[start : text.index(following, start)], "utf-8")
    assemble_to_bin_file((tmp_path / "fully_connected.asm").read_text(), tmp_path / "guide.bin")
    return tmp_path


def files_of(shared, dtype):
    """The inputs, the weights and the golden result."""
    folder = shared / "data/fully_connected" / dtype.lower()
    return [next(folder.glob(f"{name}_*.bin")) for name in ("inputs", "weights", "out")]


def python(project, *arguments, stdin="", **variables):
    done = subprocess.run(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=project,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        input=stdin,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def app_class(project, package, name):
    names = {}
    exec((project / "ipu_apps" / package / "__init__.py").read_text("utf-8"), names)
    return names[name]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("program", ["guide.bin", "fully_connected.asm"])
def test_the_layer_reproduces_the_golden_files(shared, project, program, dtype):
    inputs, weights, golden = files_of(shared, dtype)
    for harness in (app_class(project, "fully_connected", "FullyConnectedApp"), FullyConnectedApp):
        app = harness(
            inst_path=project / program,
            inputs_path=inputs,
            weights_path=weights,
            output_path=project / f"{harness.__module__}.out",
            dtype=dtype,
        )
        assert app.run()[1] == 1384
        assert app.output_path.read_bytes() == golden.read_bytes()


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_bundled_kernel_reproduces_the_golden_files(shared, tmp_path, dtype):
    inputs, weights, golden = files_of(shared, dtype)
    output = tmp_path / "out"
    FullyConnectedApp(
        inputs_path=inputs, weights_path=weights, output_path=output, dtype=dtype
    ).run()
    assert output.read_bytes() == golden.read_bytes()


def test_my_app_loads_ten_rows_and_sets_its_crs(project):
    data = bytes(range(128)) * 11
    (project / "in").write_bytes(data)
    app = app_class(project, "my_app", "MyApp")(
        inst_path=project / "guide.bin", inputs_path=project / "in", output_path=project / "out"
    )
    state, cycles = app.run()
    assert (cycles, state.xmem[: len(data)]) == (1384, data[:1280] + bytes(128))
    assert [state.regfile.get_cr(index) for index in range(3)] == [0, 0x20000, 0x40000]
    assert app.output_path.read_bytes() == bytes(2560)  # it loads no weights


def test_the_layer_s_runner_stops_ten_times(shared, project):
    output = python(
        project,
        *("ipu_apps.fully_connected", "--dtype", "FP8_E5M2", "--output", "out"),
        stdin="c\n" * 10,
        FC_INST_BIN="guide.bin",
        FC_DATA_DIR=shared / "data/fully_connected",
    )
    assert output.count("IPU Debug - Break at PC=11") == 10
    assert output.endswith("Finished in 1384 cycles\n")
    assert (project / "out").read_bytes() == files_of(shared, "FP8_E5M2")[2].read_bytes()


def test_my_app_s_runner_quits_at_the_end_of_input(shared, project):
    inputs = files_of(shared, "INT8")[0]
    output = python(project, "ipu_apps.my_app", "--input", inputs, MY_APP_INST_BIN="guide.bin")
    assert output.count("IPU Debug - Break") == 1
    assert output.endswith("Finished in 139 cycles\n")  # those before the first `break`


@pytest.mark.slow
def test_my_app_s_own_tests_pass(project):
    for case in ("case1", "case2"):
        (project / case).mkdir()
        (project / case / "inputs.bin").write_bytes(b"\1" * 1280)
        (project / case / f"golden_{case}.bin").write_bytes(bytes(2560))
    output = python(project, "pytest", "-q", MY_APP_INST_BIN="guide.bin", MY_APP_DATA_DIR=".")
    assert "2 passed" in output
