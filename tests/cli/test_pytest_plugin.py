import subprocess
import sys

import numpy as np
import pytest

from tests.cli.kernels import DOUBLE, LIBRARY, PROJECT, X
from tests.cli.test_test import MIXED


def test_pytest_collects_the_cases(ipu):
    ipu.write(MIXED | {"typo/ipu.toml": "is = 1"})
    arguments = ["-m", "pytest", "-rA"]
    output = subprocess.run([sys.executable, *arguments], capture_output=True, text=True).stdout
    assert "2 failed, 1 passed, 1 skipped, 1 error" in output
    assert "PASSED ipu.toml::double.asm-small" in output
    assert "row 65 lane 3 (0x820c): got 262.0, expected -1.0" in output
    assert "did you mean `isa`?" in output


def test_the_plugin_is_cheap_to_import():
    code = "import sys, ipu_cli.pytest_plugin; print({'numpy', 'ipu_lang'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_kernel_runs_on_arrays_at_addresses(ipu, folder, run_kernel):
    ipu.write({"double.asm": DOUBLE})
    run = run_kernel(folder / "double.asm", {0: X}, mode="fp32", cr={2: 8}, define={"rows": 1})
    assert np.array_equal(run.read(0x1000, [128], np.float32), 2 * X[0])
    assert (run.cycles, run.state.regfile.get_lr(1)) == (5, 1)


def test_arrays_of_a_case_go_by_name(ipu, folder, run_kernel):
    ipu.write(PROJECT | LIBRARY)
    assert np.array_equal(run_kernel(folder / "double.asm", {"x": -X}).read("y"), -2 * X)
    x = np.arange(100) % 8
    run = run_kernel(folder / "kernels/eltwise/copy/copy.asm", {"x": x}, format="e4")
    assert np.array_equal(run.read("y"), x)


def test_a_fault_a_finding_or_a_mistake_fails_the_test(ipu, folder, run_kernel):
    ipu.write(PROJECT)
    with pytest.raises(pytest.fail.Exception, match=r"--> double\.asm:2:5"):
        run_kernel(folder / "double.asm", cr={2: 1 << 20})
    with pytest.raises(pytest.fail.Exception, match="overwritten-input"):
        run_kernel(folder / "double.asm", cr={2: 0}, check=True)
    with pytest.raises(pytest.fail.Exception, match="it holds float64"):
        run_kernel(folder / "double.asm", {"x": np.zeros(4)})
