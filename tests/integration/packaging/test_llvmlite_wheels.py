"""llvmlite is required only where it has wheels."""

import os
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from tests.conftest import ROOT


@pytest.mark.parametrize(
    ("implementation", "system", "machine", "python", "chosen"),
    [
        ("cpython", "linux", "x86_64", "3.11", "0.50.0"),
        ("cpython", "linux", "aarch64", "3.14", "0.50.0"),
        ("cpython", "linux", "ppc64le", "3.11", None),
        ("pypy", "linux", "x86_64", "3.11", None),
        ("cpython", "darwin", "arm64", "3.14", "0.50.0"),
        ("cpython", "darwin", "x86_64", "3.13", "0.45.1"),
        ("cpython", "darwin", "x86_64", "3.14", None),
        ("cpython", "win32", "AMD64", "3.11", "0.50.0"),
        ("cpython", "win32", "ARM64", "3.11", None),
        ("cpython", "win32", "ARM64", "3.12", "0.50.0"),
    ],
)
def test_the_markers_choose_a_release_with_a_wheel(implementation, system, machine, python, chosen):
    environment = {
        "implementation_name": implementation,
        "sys_platform": system,
        "platform_machine": machine,
        "python_version": python,
    }
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    allowed = [
        version
        for required in map(Requirement, project["dependencies"])
        if required.name == "llvmlite" and required.marker.evaluate(environment)
        for version in required.specifier.filter(["0.45.1", "0.46.0", "0.50.0"])
    ]
    assert max(allowed, default=None) == chosen


@pytest.mark.tools
@pytest.mark.release
def test_the_wheel_for_musl_and_win32_does_not_require_llvmlite(tmp_path):
    command = [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT]
    subprocess.run(command, env=os.environ | {"IPU_WHEEL": "interpreter"}, check=True)
    [wheel] = tmp_path.iterdir()
    _, version, _, tags = parse_wheel_filename(wheel.name)
    assert {"musllinux_1_1_x86_64", "win32"} <= {tag.platform for tag in tags}
    metadata = zipfile.Path(wheel, f"ipu_tools-{version}.dist-info/METADATA").read_text("utf-8")
    assert "Requires-Dist: numpy" in metadata
    assert "Requires-Dist: llvmlite" not in metadata
