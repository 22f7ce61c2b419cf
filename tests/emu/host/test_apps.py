import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ipu_apps import fully_connected
from ipu_apps.base import IpuApp
from ipu_apps.fully_connected import KERNEL, FullyConnectedApp, parse_dtype
from ipu_emu.ipu_math import DType, fp32_to_fp8_bytes
from ipu_emu.ipu_state import IpuState
from ipu_lang import check


def python(*arguments, cwd, stdin="", **variables):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | variables,
        input=stdin,
        capture_output=True,
        text=True,
    )


def test_keywords_become_attributes():
    app = IpuApp(inst_path="absent.bin", output_path="", rows="7")
    assert vars(app) == {"inst_path": Path("absent.bin"), "output_path": None, "rows": "7"}
    assert IpuApp(inst_path="a", output_path="b").output_path == Path("b")


def test_each_run_has_a_new_state_unless_it_is_given_one(tmp_path):
    (path := tmp_path / "count.asm").write_text("INC lr1 1; BKPT;;")
    app, given = IpuApp(inst_path=path, elu_alpha=0.5), IpuState()
    for state, cycles in (app.run(), app.run()):
        assert (state.regfile.get_lr(1), state.elu_alpha, cycles) == (1, 0.5, 1)
    assert app.run(state=given, elu_alpha=0.0) == (given, 1)
    assert given.elu_alpha == 0.0


def test_names_of_types():
    for dtype in (DType.INT8, DType.FP8_E4M3, DType.FP8_E5M2):
        assert parse_dtype(dtype.name) is parse_dtype(dtype.name.lower()) is dtype
    for wrong in ("Int8", "E4", ""):
        with pytest.raises(ValueError, match="Invalid dtype"):
            parse_dtype(wrong)


def test_the_layer_s_constants():
    names = "SAMPLES_NUM INPUT_NEURONS OUTPUT_NEURONS"
    assert [getattr(fully_connected, name) for name in names.split()] == [10, 128, 64]
    bases = [getattr(fully_connected, f"{n}_BASE_ADDR") for n in ("INPUT", "WEIGHTS", "OUTPUT")]
    assert bases == [0, 0x20000, 0x40000]


@pytest.mark.parametrize("dtype", ["INT8", "fp8_e4m3", DType.FP8_E5M2])
def test_the_layer_agrees_with_numpy(tmp_path, dtype):
    paths = {f"{name}_path": tmp_path / name for name in ("inputs", "weights", "output")}
    app = FullyConnectedApp(dtype=dtype, **paths)
    rng = np.random.default_rng(0)
    inputs, weights = (rng.integers(-7, 8, (rows, 128), np.int8) for rows in (10, 64))
    for path, values in ((app.inputs_path, inputs), (app.weights_path, weights)):
        path.write_bytes(fp32_to_fp8_bytes(values, app.dtype) if app.dtype else values.tobytes())
    app.run()
    outputs = np.fromfile(app.output_path, "<f4" if app.dtype else "<i4").reshape(10, 64)
    np.testing.assert_array_equal(outputs, inputs.astype(int) @ weights.T)


def test_too_few_weights(tmp_path):
    (path := tmp_path / "data.bin").write_bytes(bytes(64 * 128 - 1))
    with pytest.raises(ValueError, match=r"data\.bin is too small"):
        FullyConnectedApp(inputs_path=path, weights_path=path).run()


def test_the_kernel_has_nothing_to_lint():
    assert check(KERNEL.read_text("utf-8"), path=KERNEL) == []


def test_the_runner_stops_at_each_sample(tmp_path):
    arguments = "-m", "ipu_apps.fully_connected", "--dtype", "FP8_E4M3", "--output", "out.bin"
    done = python(*arguments, cwd=tmp_path, stdin="c\n" * 10)
    assert done.stdout.count("IPU Debug - Break at PC=") == 10
    assert done.stdout.endswith("Finished in 1304 cycles\n")
    assert np.fromfile(tmp_path / "out.bin", "<f4").reshape(10, 64).any(axis=1).all()


def test_the_runner_names_a_missing_file(tmp_path):
    done = python("-m", "ipu_apps.fully_connected", cwd=tmp_path, FC_DATA_DIR=".")
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "inputs_int8.bin" in done.stderr


@pytest.mark.parametrize(
    ("files", "mine"),
    [
        ({}, []),
        ({"fully_connected/__init__.py": ""}, ["fully_connected"]),
        ({"__init__.py": ""}, []),
        ({"__init__.py": "from .base import IpuApp", "base.py": "class IpuApp: ..."}, ["base"]),
    ],
    ids=["namespace", "own-layer", "package", "package-with-base"],
)
@pytest.mark.parametrize("place", [0, pytest.param(99, id="after-ours")])
def test_a_user_s_own_ipu_apps_works_beside_ours_and_wins(tmp_path, files, mine, place):
    app = "from ipu_emu.emulator import run_test\nfrom ipu_apps.base import IpuApp\n"
    for name, text in {"my_app/__init__.py": app, **files}.items():
        (path := tmp_path / "src/ipu_apps" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    script = """if True:
        import sys
        sys.path.insert(int(sys.argv[2]), "src")
        from ipu_apps import my_app, base, fully_connected
        for module in (my_app, base, fully_connected):
            if module.__file__.startswith(sys.argv[1]):
                print(module.__name__.partition(".")[2])
    """
    done = python("-c", script, tmp_path, place, cwd=tmp_path)
    assert (done.stderr, done.stdout.split()) == ("", ["my_app", *mine])


@pytest.mark.slow
def test_pytest_finds_our_base_even_for_a_package_that_imports_it_first(tmp_path):
    (tmp_path / "ipu_apps").mkdir()
    (tmp_path / "ipu_apps/__init__.py").write_text("from ipu_apps.base import IpuApp")
    (tmp_path / "test_it.py").write_text("import ipu_apps\ndef test(): assert ipu_apps.IpuApp.run")
    assert "1 passed" in python("-m", "pytest", "-q", cwd=tmp_path).stdout
